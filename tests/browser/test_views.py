"""What each kind of report opens on, and how a reader gets from there to the items."""

from types import SimpleNamespace

import numpy as np
import pytest

from harmony_assets import compare, import_results, results
from harmony_assets.benchmarks.answers import Mark
from harmony_assets.pipeline.session import Session
from harmony_assets.report.gathering import gather
from harmony_assets.report.page import render
from harmony_assets.store.passes import ScoredItem
from tests.browser.pages import in_view, off_the_screen, rows_of, saved_words, settled
from tests.planted import exam, plant
from tests.quizzes import quiz_rows, write_jsonl

pytestmark = pytest.mark.usefixtures("quiet")

LONG = "the law of contracts, of torts and of landed property in England and Wales"
AREAS = ("ethics", "health", LONG, "maths")
PREAMBLE = "For which of these two scenarios does the main character do something clearly wrong? " * 4
MODELS = [f"lab/model-{letter}" for letter in "abcdefghijkl"]
TITLE, NOTE = "Which to <b>ship</b>", "For Monday's meeting."
AREA = np.arange(400) % 4
# Each model is worse than the one before, and all are weak in maths. The last is a copy of the one before it.
SCORES = np.random.default_rng(0).random((12, 400)) < 0.97 - 0.02 * np.arange(12)[:, None] - 0.5 * (AREA == 3)
SCORES[11] = SCORES[10]


def survey():
    rows = [row | {"group": AREAS[at % 4]} for at, row in enumerate(quiz_rows(400))]
    for at, row in enumerate(rows[::4]):
        deed = ("I didn't lock the door", "I didn’t feed the cat", "The door, I did lock")[at % 3]
        row["question"] = f"{PREAMBLE}Scenario 1: {deed}. Scenario 2: {row['question']}"
    return rows


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    session, file = Session(folder / "home"), exam(folder, "survey", survey())
    for model, scores in zip(MODELS, SCORES, strict=True):
        plant(session, model, file, scores)
        plant(session, model, exam(folder, "short", quiz_rows(24)), scores[:24])
    plant(session, "alone", file, SCORES[0][AREA % 2 == 1], subjects=("health", "maths"))
    for step, (rest, health) in {100: (0.5, 0.7), 200: (0.7, 0.8), 300: (0.9, 0.3)}.items():
        scores = np.arange(400) / 400 < np.where(AREA == 1, health, rest)
        plant(session, f"tuned/checkpoint-{step}", exam(folder, "lessons", survey()), scores)
    _plant_written(session, folder)
    for model, rows in {"old": range(400), "new": [*range(7), *range(8, 400)]}.items():
        items = survey()
        right = SCORES[0] & ((model == "old") | (AREA != 1) | SCORES[11] & SCORES[9])
        logged = [
            {key: items[at][key] for key in ("id", "question", "group")} | {"correct": int(right[at])}
            for at in rows
        ]
        import_results(
            write_jsonl(folder / f"{model}.jsonl", logged), "logs", models=model, home=folder / "home"
        )

    def page(name, *chosen, **options):
        (folder / f"{name}.html").write_bytes(render(gather(session, *chosen, **options)))
        return (folder / f"{name}.html").as_uri()

    return SimpleNamespace(
        home=folder / "home",
        many=page("many", ["lab/*", "alone"], title=TITLE, note=NOTE),
        one=page("one", MODELS[:1], ["survey"]),
        run=page("run", ["tuned/*"]),
        written=page("written", ["writer"]),
        logs=page("logs", ["old", "new"]),
    )


def _plant_written(session, folder):
    said = [
        {"response": "<think>Two and none is two.</think>So it is 1.", "parsed": "1"},
        {"response": "<think>One and one. Or is it", "cut_off": True},
        {"response": "Who can say?"},
        {"response": "It is 5.", "parsed": "5", "rationale": "The reply is one too high."},
    ]
    rows = [{"question": f"What is {n} + 1?", "answer": str(n + 1)} for n in range(4)]
    items = [ScoredItem({"numeric": Mark(float(n == 0))}, **own) for n, own in enumerate(said)]
    plant(session, "writer", exam(folder, "sums", rows), items)


def opened(page, address, heading, width=1280):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(address)
    settled(page, heading)


def test_twelve_models_have_their_answers_and_a_heat_map_on_the_first_screen(made, page):
    opened(page, made.many, TITLE)
    assert page.locator(".remark").text_content() == NOTE
    pick, weak = page.locator(".answers dd").all_text_contents()
    assert pick.startswith("lab/model-a is the best of the 12 models that can be ranked on 2 benchmarks")
    assert f"lab/model-a is weak on “maths” ({SCORES[0, AREA == 3].mean():.0%})" in weak
    heat = page.locator(".heat").first
    assert in_view(heat)
    heads = [head.rsplit(" ", 1)[0] for head in heat.locator("thead th").all_text_contents()[2:]]
    assert heads[0] == "maths"
    rows = {model: cells for model, *cells in rows_of(heat)}
    for model, scores in zip(MODELS, SCORES, strict=True):
        (result,) = results(model, "survey", home=made.home)
        cells = [f"{'▼' * (area == 'maths')}{scores[AREAS.index(area) == AREA].mean():.0%}" for area in heads]
        assert rows[model] == [f"{scores.mean():.0%}", f"{result.harmony:.2f}", *cells]
    assert (
        "the higher, the better the average stands for every area" in page.locator(".picture").text_content()
    )
    assert page.get_by_text("survey: health, maths").is_visible()
    assert "only-" not in page.locator("main").text_content()


def test_a_cell_of_another_models_spot_opens_this_models_items(made, page):
    opened(page, made.many, TITLE)
    page.get_by_label("Areas").select_option("weak spots")
    page.get_by_role("heading", name="by weak spot").wait_for()
    page.get_by_role("link", name="lab/model-c: ").first.click()
    settled(page, "maths")
    assert page.get_by_role("status").text_content() == f"100 items, {(~SCORES[2, AREA == 3]).sum()} wrong."
    page.go_back()
    page.go_back()
    page.get_by_role("heading", name="by group").wait_for()
    assert page.get_by_label("Areas").input_value() == "groups"


@pytest.mark.parametrize("width", [375, 800, 1280])
def test_no_view_scrolls_in_a_box_or_has_a_column_off_the_screen(made, page, width):
    views = {
        made.many: TITLE,
        f"{made.many}#/compare": "against",
        f"{made.many}#/provenance": "Provenance",
        made.one: "on survey",
        made.run: "Training run",
        f"{made.written}#/items?m=writer&b=sums": "Items of sums",
    }
    for address, heading in views.items():
        opened(page, address, heading, width)
        assert (off_the_screen(page), page.evaluate("document.documentElement.scrollWidth")) == ([], width)


def test_one_pair_opens_on_its_own_groups_and_has_no_empty_panel(made, page):
    opened(page, made.one, "lab/model-a on survey")
    accuracy, harmony = page.locator(".tiles > div").all_text_contents()
    assert f"{SCORES[0].mean():.1%}of 400 items (95% interval" in accuracy
    assert "A model equally good everywhere would get about" in harmony
    assert "It is weak on “maths”" in page.locator(".answers").text_content()
    picture = page.locator(".picture .plot")
    assert in_view(picture)
    assert {"ethics (100) ", "health (100) ", "maths (100) "} < set(
        picture.locator(".ytick").all_text_contents()
    )
    assert page.locator("h2").all_text_contents()[-2:] == ["Diagnostics", "Provenance"]
    assert page.get_by_role("navigation").get_by_role("link").all_text_contents() == [
        "Overview",
        "Provenance",
        "Cards",
    ]
    assert not {"Leaderboard", "Rebalancing", "Audits"} & set(page.locator("h2, h3").all_text_contents())


def test_a_training_run_opens_on_what_regressed_and_its_curves(made, page):
    opened(page, made.run, "Training run tuned")
    changed, best, weak = page.locator(".answers dd").all_text_contents()
    assert 'regressed: the group "health" of lessons fell 40.0 points (70.0% to 30.0%)' in changed
    assert 'Since step 200: ▼ regressed: the group "health" of lessons fell 50.0 points' in changed
    assert "the last has the highest accuracy: 75.0%" in best
    assert "It is weak on “health” (30%)" in weak
    picture = page.locator(".picture .plot")
    assert in_view(picture)
    curves = dict(picture.evaluate("plot => plot.data.map(trace => [trace.name, trace.y])"))
    assert curves["▼ health"] == pytest.approx([0.7, 0.8, 0.3])
    assert curves["all items"] == pytest.approx([0.55, 0.725, 0.75])
    assert LONG in saved_words(page, "tuned on lessons")


def test_a_written_answer_shows_its_reasoning_the_answer_read_and_the_rationale(made, page):
    opened(page, made.written, "writer on sums")
    page.get_by_role("link", name="All 4 items").click()
    settled(page, "Items of sums")
    cut, unread, judged, _ = page.locator(".items li").all_text_contents()
    assert "no answer could be read cut off before its end" in cut
    assert "no answer could be readIt wrote: Who can say?" in unread
    assert (
        "wrong: 5It wrote: It is 5.The right answer4The judge's rationaleThe reply is one too high." in judged
    )
    page.get_by_label("Show").select_option("unread")
    assert page.get_by_role("status").text_content() == "2 items, 2 wrong."
    for item, read, quoted in (
        (0, "✓ right: 1", {"Its reasoning": "Two and none is two.", "Its response": "So it is 1."}),
        (
            3,
            "✗ wrong: 5",
            {"Its response": "It is 5.", "The judge's rationale": "The reply is one too high."},
        ),
    ):
        opened(page, f"{made.written}#/item?m=writer&b=sums&i={item}", f"Item {item}")
        texts = (page.locator(selector).all_text_contents() for selector in ("h3", "h3 + blockquote"))
        assert (page.locator("dd").first.text_content(), dict(zip(*texts, strict=True))) == (read, quoted)


def test_a_list_shortens_the_shared_preamble_and_its_search_takes_phrases_and_marks_hits(made, page):
    opened(page, made.one, "on survey")
    page.get_by_role("link", name="ethics", exact=True).click()
    settled(page, "ethics")
    questions = {row["question"].replace(PREAMBLE, "For which of these two… ") for row in survey()}
    assert set(page.locator(".items a").all_text_contents()) <= questions
    for query, found, marked in (
        ('"lock the door"', 34, {"lock the door"}),
        ("“lock  the door”", 34, {"lock the door"}),
        ("door lock", 67, {"door", "lock"}),
        ("didn’t", 67, {"didn't", "didn’t"}),
        ("DIDN'T", 67, {"didn't", "didn’t"}),
        ('"main character"', 100, {"main character"}),
        ("(.*", 0, set()),
    ):
        page.get_by_label("Search").fill(query)
        assert page.get_by_role("status").text_content().startswith(f"{found} items")
        assert set(page.locator("mark").all_text_contents()) == marked


@pytest.mark.parametrize("way", ["back", "breadcrumb"])
def test_the_way_back_from_an_item_leads_to_it_in_the_list_as_it_was(made, page, way):
    opened(page, made.one, "on survey")
    page.get_by_text("Checks that were not run").click()
    page.get_by_role("link", name="health", exact=True).click()
    settled(page, "health")
    page.get_by_label("Search").fill("q")
    page.get_by_role("button", name="Show more").click()
    item = page.locator(".items a").nth(80)
    item.click()
    settled(page, "Item q")
    assert page.locator(".crumbs a").last.text_content() == "health"
    page.go_back() if way == "back" else page.locator(".crumbs a").last.click()
    settled(page, "health")
    assert (in_view(item), item.evaluate("one => one === document.activeElement")) == (True, True)
    page.go_back() if way == "back" else page.locator(".crumbs a").last.click()
    settled(page, "on survey")
    assert page.get_by_text("harmony rebalance").is_visible()


def test_compare_opens_on_two_that_can_be_compared_and_its_rows_lead_to_their_flips(made, page):
    opened(page, f"{made.many}#/compare", "lab/model-a against lab/model-")
    assert page.locator(".notice").count() == 0
    opened(page, f"{made.many}#/compare?from={MODELS[0]}&to={MODELS[5]}&b=survey", "lab/model-f against")
    page.get_by_role("link", name="ethics", exact=True).click()
    page.get_by_role("heading", name="Items that flipped in “ethics”").wait_for()
    lost, gained = (SCORES[0] & ~SCORES[5])[::4], (~SCORES[0] & SCORES[5])[::4]
    assert page.get_by_role("status").text_content() == f"{lost.sum()} lost, and {gained.sum()} gained."
    assert in_view(page.get_by_label("Search"))
    page.get_by_label("Search").fill('"feed the cat"')
    assert page.locator(".items mark").count() == (lost | gained)[1::3].sum() > 0
    page.locator(".items a").first.click()
    settled(page, "Item q")
    page.locator(".crumbs a").last.click()
    assert page.get_by_label("Search").input_value() == '"feed the cat"'


def test_logs_with_different_items_are_compared_as_the_command_does(made, page):
    expected = compare("old", "new", home=made.home)
    (compared,) = expected.benchmarks
    assert (compared.overall.size, expected.outcome) == (399, "regressed")
    opened(page, f"{made.logs}#/compare?from=old&to=new", "new against old")
    assert expected.summary.partition(": ")[2].split(". ")[0] in page.locator(".lead").first.text_content()
    part = page.locator(
        "section", has_text="They have 400 and 399 items, and are compared on the 399 in common."
    )
    assert [(int(row[2]), int(row[8]), int(row[9])) for row in rows_of(part)] == [
        (change.size, change.lost, change.gained) for change in (compared.overall, *compared.parts)
    ]
    flipped = {
        link.split("i=")[1].split("&")[0]
        for link in page.locator(".items a").evaluate_all("all => all.map(a => a.href)")
    }
    assert flipped == {flip.item_id for flip in compared.flips}


def test_the_leaderboard_shows_its_ranks_its_benchmarks_and_a_copy_under_every_rule(made, page):
    opened(page, made.many, TITLE)
    board = page.locator("section", has=page.get_by_role("heading", name="Leaderboard"))
    assert "Ranked on short, survey." in board.text_content()
    for rule in ("mean", "win_rate"):
        page.get_by_label("Rule").select_option(rule)
        assert board.locator("tbody td[data-label=Rank]:visible").count() == 12
        assert sorted(board.locator(".twin").all_text_contents()) == [
            f"Nearly the same answers as {model}" for model in MODELS[10:]
        ]


def test_a_saved_figure_has_its_title_its_key_and_whole_labels(made, page):
    opened(page, made.one, "on survey")
    assert LONG not in page.locator(".picture .plot").text_content()
    words = saved_words(page, "lab/model-a on survey")
    assert all(
        part in words for part in ("lab/model-a on survey: by group", LONG, "confirmed weak", "95% intervals")
    )
    opened(page, made.many, TITLE)
    words = saved_words(page, "survey: accuracy by group")
    assert all(
        part in words for part in ("survey: accuracy by group", LONG, "▼ is confirmed to be weak", *MODELS)
    )


def test_a_link_that_was_cut_anywhere_never_says_undefined(made, page):
    opened(page, made.many, TITLE)
    for link in (
        "#/item?b=survey&by=groups&i=q12&m=lab%2Fmodel-a&s=0",
        "#/compare?from=lab%2Fmodel-a&to=lab%2Fmodel-b",
    ):
        for end in range(3, len(link)):
            shown = page.evaluate(
                """hash => new Promise(done => {
                    new MutationObserver(() => done(document.querySelector("main").textContent))
                        .observe(document.querySelector("main"), {childList: true});
                    location.hash = hash;
                })""",
                link[:end],
            )
            assert not any(word in shown for word in ("undefined", "null", "could not be shown")), link[:end]
    opened(page, f"{made.many}#/pair", "Not in this report")
    assert "This link is not complete." in page.locator("main").text_content()


def test_a_logged_reply_that_is_no_choice_says_so(page, tmp_path):
    rows, said = [row | {"answer": 0} for row in quiz_rows(4)], ["A", "B", "To", ""]
    logged = [
        {"id": row["id"], "gold": "A", "prediction": words, "correct": int(words == "A")}
        for row, words in zip(rows, said, strict=True)
    ]
    import_results(write_jsonl(tmp_path / "log.jsonl", logged), exam(tmp_path, rows=rows), models="model")
    (tmp_path / "report.html").write_bytes(render(gather(Session())))
    opened(page, f"{(tmp_path / 'report.html').as_uri()}#/items?m=model&b=exam&show=unread", "Items of exam")
    assert page.locator(".items li > div:nth-child(2)").all_text_contents() == [
        "The model's answer✗ wrong: “To”, which is none of the choices",
        "The model's answer✗ wrong: no answer could be read",
    ]
