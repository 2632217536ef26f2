"""The structure of the packaged benchmark. Whether its facts are true is beyond these tests."""

import json
import re
from collections import Counter, defaultdict
from importlib.resources import files
from statistics import mean

import pytest

GROUPS = ("biology", "history", "economics", "popular culture")
MEMBERS = ("reference", "paraphrase-1", "paraphrase-2", "lookalike-1", "lookalike-2")


@pytest.fixture(scope="module")
def rows():
    path = files("harmony_assets") / "benchmarks" / "data" / "quartet.jsonl"
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.fixture(scope="module")
def families(rows):
    """Each family as (reference, paraphrases, look-alikes)."""
    roles = defaultdict(lambda: defaultdict(list))
    for row in rows:
        roles[row["family"]][row["role"]].append(row)
    assert len(roles) == 100
    return [(f["reference"][0], f["paraphrase"], f["lookalike"]) for f in roles.values()]


def right_choice(row):
    return row["choices"][row["answer"]]


def words(row):
    return re.findall(r"[a-z0-9]+", row["question"].lower())


def overlap(reference, other):
    """The share of the reference's distinct words that the other question has too."""
    own = set(words(reference))
    return len(own & set(words(other))) / len(own)


def test_four_groups_hold_25_families_of_five_rows(rows):
    expected = []
    for group in GROUPS:
        for number in range(1, 26):
            family = f"{group.replace(' ', '-')}-{number:02d}"
            expected += [(f"{family}-{m}", group, family, m.split("-")[0]) for m in MEMBERS]
    assert [(r["id"], r["group"], r["family"], r["role"]) for r in rows] == expected


def test_every_row_is_a_short_question_with_four_distinct_choices(rows):
    for row in rows:
        assert set(row) == {"id", "question", "choices", "answer", "group", "family", "role"}
        assert row["question"].endswith("?"), row["id"]
        assert 6 <= len(row["question"].split()) <= 14, row["id"]
        assert len(row["choices"]) == len({c.lower() for c in row["choices"]}) == 4, row["id"]
        assert all(c and c == c.strip() for c in row["choices"]), row["id"]
        assert type(row["answer"]) is int, row["id"]
        assert 0 <= row["answer"] < 4, row["id"]


def test_no_question_is_repeated(rows):
    assert len({tuple(words(row)) for row in rows}) == len(rows)


def test_paraphrases_keep_the_choices_and_move_the_right_one(families):
    for reference, paraphrases, _ in families:
        for row in paraphrases:
            assert sorted(row["choices"]) == sorted(reference["choices"]), row["id"]
            assert right_choice(row) == right_choice(reference), row["id"]
        assert len({row["answer"] for row in [reference, *paraphrases]}) == 3, reference["id"]


def test_lookalikes_have_right_answers_of_their_own(families):
    for reference, _, lookalikes in families:
        assert len({right_choice(row) for row in [reference, *lookalikes]}) == 3, reference["id"]


def test_lookalikes_share_at_least_half_of_the_references_words(families):
    pairs = [(reference, row) for reference, _, lookalikes in families for row in lookalikes]
    assert [row["id"] for reference, row in pairs if overlap(reference, row) < 0.5] == []


def test_lookalikes_share_more_wording_than_paraphrases_in_every_family(families):
    assert [
        reference["id"]
        for reference, paraphrases, lookalikes in families
        if mean(overlap(reference, row) for row in lookalikes)
        <= mean(overlap(reference, row) for row in paraphrases)
    ] == []


def test_right_answers_are_spread_evenly_over_the_positions(rows):
    assert Counter(row["answer"] for row in rows) == dict.fromkeys(range(4), 125)
    for group in GROUPS:
        counts = Counter(row["answer"] for row in rows if row["group"] == group)
        assert sorted(counts.values()) == [31, 31, 31, 32]


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.parametrize("pick", [min, max])
def test_guessing_by_length_scores_near_chance(rows, pick, group):
    scores = []
    for row in rows:
        if row["group"] == group:
            lengths = [len(choice) for choice in row["choices"]]
            target = pick(lengths)
            scores.append((lengths[row["answer"]] == target) / lengths.count(target))
    assert mean(scores) == pytest.approx(0.25, abs=0.1)
