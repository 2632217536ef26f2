from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from harmony_assets.method.settings import StatisticsSettings
from harmony_assets.weak_spots import search
from harmony_assets.weak_spots.describe import SpotFinder
from tests.weak_spots.topics import CHINESE, WORDS, drawn, topical_items


def find(items, scores, tags=None, families=None, **more):
    families = np.arange(len(items)) if families is None else families
    return SpotFinder(items, tags or {}).find(scores, families, StatisticsSettings(), **more)


def of_kind(found, kind="weak"):
    return [(spot, positions) for its_kind, spot, positions in found.spots if its_kind == kind]


@pytest.fixture(params=["shuffles", "formula"])
def _either_path(request, monkeypatch):
    if request.param == "formula":
        monkeypatch.setattr(search, "SHUFFLED_UP_TO", 0)


@pytest.mark.usefixtures("_either_path")
def test_a_weak_topic_is_found_from_the_words_alone():
    items, topics = topical_items(600)
    scores = drawn(np.where(topics == "law", 0.3, 0.8))
    spots = of_kind(find(items, scores))
    assert np.mean([topics[at] == "law" for _, positions in spots for at in positions]) > 0.9
    for spot, positions in spots:
        assert any(word in spot.name for word in WORDS["law"].split())
        assert spot.observed == pytest.approx(scores[positions].mean())
        assert spot.low < 0.3 < spot.high
        assert spot.p_value <= 0.03
        assert {scores[int(item[1:])] for item in spot.typical_failures} == {0}


@pytest.mark.usefixtures("_either_path")
def test_a_spot_that_is_a_group_goes_by_its_name_and_is_given_once():
    items, topics = topical_items(120, grouped=True)
    ((spot, positions),) = of_kind(find(items, 1.0 * (topics != "kings")))
    assert (spot.name, spot.size, spot.observed) == ("kings", 24, 0)
    assert positions == np.flatnonzero(topics == "kings").tolist()


def test_a_weakness_inside_a_weak_group_is_kept_beside_it():
    items, topics = topical_items(2000)
    humanities = np.isin(topics, ["law", "kings", "money"])
    items = [
        replace(item, group="arts" if its else "science") for item, its in zip(items, humanities, strict=True)
    ]
    scores = drawn(np.select([topics == "law", humanities], [0.1, 0.5], 0.95))
    (worst, positions), *_, (last, _) = of_kind(find(items, scores))
    assert (set(topics[positions]), last.name) == ({"law"}, "arts")
    assert worst.score < last.score


def test_a_tag_that_cuts_across_topics_is_found_without_any_text():
    items = [replace(item, question="", choices=()) for item in topical_items(400)[0]]
    levels = np.arange(400) % 4
    tags = {
        item.id: [("level", str(level)), ("level", "any")] for item, level in zip(items, levels, strict=True)
    }
    ((spot, _),) = of_kind(find(items, drawn(np.where(levels == 3, 0.3, 0.8)), tags))
    assert (spot.name, spot.size) == ("level: 3", 100)


def test_predictive_similarity_shows_what_the_words_do_not():
    items, _ = topical_items(500)
    hidden = np.arange(500) // 5 % 5  # unrelated to the topics
    rows = np.arange(500).repeat(10)
    columns = np.concatenate(
        [np.random.default_rng(at).choice(np.flatnonzero(hidden == hidden[at]), 10) for at in range(500)]
    )
    graph = sparse.csr_array((np.ones(5000), (rows, columns)), shape=(500, 500))
    scores = drawn(np.where(hidden == 0, 0.3, 0.85))
    assert not find(items, scores).spots
    spots = of_kind(find(items, scores, graph=graph + graph.T))
    assert np.mean([hidden[at] == 0 for _, positions in spots for at in positions]) > 0.7


def test_chinese_text_has_spots_named_in_its_own_words():
    items, topics = topical_items(300, words=CHINESE, joiner="")
    (spot, positions), *_ = of_kind(find(items, drawn(np.where(topics == "law", 0.2, 0.8))))
    assert set(topics[positions]) == {"law"}
    assert any(word in spot.name for word in CHINESE["law"].split())


def test_graded_scores_show_a_gap_that_right_or_wrong_could_not():
    items, topics = topical_items(200)
    scores = np.random.default_rng(0).normal(np.where(topics == "stars", 0.55, 0.7), 0.05)
    (spot, positions), *_ = of_kind(find(items, scores))
    assert set(topics[positions]) == {"stars"}
    assert spot.low < 0.55 < spot.high < spot.low + 0.1


def test_a_sure_gap_that_is_too_small_to_matter_is_no_spot():
    items, topics = topical_items(200)
    assert not find(
        items, np.random.default_rng(0).normal(np.where(topics == "stars", 0.67, 0.7), 0.01)
    ).spots


def test_thirty_items_show_only_a_total_failure_and_say_how_much_they_could_miss():
    items, topics = topical_items(30, grouped=True)
    assert [spot.name for spot, _ in of_kind(find(items, 1.0 * (topics != "law")))] == ["law"]
    flat = find(items, drawn(np.full(30, 0.6)))
    assert not flat.spots
    assert flat.missable_gap > 0.5


@pytest.mark.parametrize(
    ("items", "families", "reason"),
    [
        (topical_items(29)[0], np.arange(29), "takes 30 items, and there are 29"),
        (topical_items(60)[0], np.zeros(60, int), "copies or relatives"),
        (
            [replace(item, question="", choices=()) for item in topical_items(60)[0]],
            np.arange(60),
            "text, groups",
        ),
    ],
)
def test_where_no_search_is_possible_it_says_why(items, families, reason):
    found = find(items, drawn(np.full(len(items), 0.5)), families=families)
    assert reason in found.skip_reason
    assert (found.spots, found.expected, found.missable_gap) == ((), (), None)


def test_the_order_of_the_items_and_their_keys_change_nothing():
    items, topics = topical_items(300)
    scores, order = drawn(np.where(topics == "law", 0.3, 0.8)), np.random.default_rng(1).permutation(300)
    first, second = find(items, scores), find([replace(items[at], answer=1) for at in order], scores[order])
    assert [spot for _, spot, _ in first.spots] == [spot for _, spot, _ in second.spots] != []
    assert np.array(first.expected)[order].tolist() == second.expected


@pytest.mark.usefixtures("_either_path")
def test_families_that_are_lucky_together_raise_few_false_alarms():
    """Taken as lone items, the same scores nearly always give a spot."""
    originals, _ = topical_items(40, grouped=True)
    items = [replace(item, id=f"{item.id}-{copy}") for item in originals for copy in range(5)]
    finder, scores = SpotFinder(items, {}), [drawn(np.full(40, 0.6), seed).repeat(5) for seed in range(60)]

    def alarms(families):
        return np.mean([bool(finder.find(one, families, StatisticsSettings()).spots) for one in scores])

    assert alarms(np.arange(40).repeat(5)) <= 0.07
    assert alarms(np.arange(200)) > 0.6


class TestBesideOtherModels:
    items, topics = topical_items(1500, grouped=True)
    usual = np.where(topics == "law", 0.45, 0.8)
    others = np.array(
        [drawn(np.where(topical_items(1500)[1] == "law", 0.45, 0.8), seed) for seed in (1, 2, 3)]
    )

    def test_a_spot_is_hard_for_all_or_particular_and_only_the_second_is_a_lag(self):
        scores = drawn(np.select([self.topics == "stars", self.topics == "cells"], [0.4, 0.99], self.usual))
        found = find(self.items, scores, others=self.others)
        causes = {spot.name: spot.cause for spot, _ in of_kind(found)}
        assert causes == {"law": "hard for every model", "stars": "particular to this model"}
        ((lag, positions),), ((lead, _),) = of_kind(found, "lags"), of_kind(found, "leads")
        assert (lag.name, lead.name) == ("stars", "cells")
        assert lag.others_score == pytest.approx(self.others[:, positions].mean())

    @pytest.mark.parametrize("seed", range(10, 14))
    def test_an_equal_model_neither_lags_nor_leads_though_one_other_measures_ease_poorly(self, seed):
        found = find(self.items, drawn(self.usual, seed), others=self.others[:1])
        assert [(kind, spot.name) for kind, spot, _ in found.spots] == [("weak", "law")]

    def test_a_fault_is_the_cause_only_where_it_makes_the_gap(self):
        unparsed = (self.topics == "stars") & (drawn(np.full(1500, 0.6), 5) > 0)
        harmless = (self.topics == "law") & (drawn(np.full(1500, 0.6), 6) > 0)
        faults = {"cut-off prompts": harmless, "unparsed answers": unparsed}
        found = find(self.items, drawn(self.usual) * ~unparsed, faults=faults)
        assert {spot.name: spot.cause for spot, _ in of_kind(found)} == {
            "stars": "unparsed answers",
            "law": None,
        }

    def test_replies_that_are_cut_off_nearly_everywhere_are_no_spots_cause(self):
        cut_off = (self.topics == "law") | (np.arange(1500) % 20 > 0)
        ((spot, _),) = of_kind(find(self.items, drawn(self.usual), faults={"cut-off replies": cut_off}))
        assert (spot.name, spot.cause) == ("law", None)

    def test_others_that_lack_a_spots_items_say_nothing_of_it(self):
        others = np.where(self.topics == "law", np.nan, self.others)
        ((_, spot, _),) = find(self.items, drawn(self.usual), others=others).spots
        assert (spot.name, spot.cause, spot.others_score) == ("law", None, None)
