"""The report, opened from a file in a real browser."""

import shutil
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

from harmony_assets import compare, results
from harmony_assets.benchmarks.answers import Mark
from harmony_assets.comparisons.frozen import freeze
from harmony_assets.comparisons.review import review_pair
from harmony_assets.pipeline.request import stored_pairs
from harmony_assets.pipeline.session import Session
from harmony_assets.presentation.tables import verdict_words
from harmony_assets.report.gathering import gather
from harmony_assets.report.page import render, render_part
from harmony_assets.store.passes import ScoredItem
from tests.browser.pages import off_the_screen, rows_of, saved, settled
from tests.planted import BEFORE, SHIFTED, exam, plant, watch
from tests.quizzes import quiz_rows

pytestmark = pytest.mark.usefixtures("quiet")

HOSTILE = "</script><img src=//a.invalid onerror=alert(1)> <a href='//b.invalid'>**c**</a> %{x} $y$ &amp;"
FIRST, SECOND = "<i>one</i>&amp;", "</script><b>two</b>"
SECOND_ON_EXAM, TINY_ON_QUIZ = "a.result[href*='b=exam&'][href*='two']", "a.result[href$='b=quiz&m=tiny']"


@pytest.fixture(scope="module")
def made(_scored_once, tmp_path_factory):
    """A real tiny model on `quiz`. Planted: a watched run with hostile names, and written answers."""
    folder = tmp_path_factory.mktemp("report")
    home = shutil.copytree(_scored_once, folder / "home")
    session, rng = Session(home), np.random.default_rng(0)
    rows = [
        row | {"question": f"{row['question']} {HOSTILE}", "group": HOSTILE}
        if row["group"] == "lower"
        else row
        for row in quiz_rows(300)
    ]
    passages = [row | {"passage": f"Passage {at // 7}."} for at, row in enumerate(quiz_rows(400, seed=1))]
    files = exam(folder, rows=rows), exam(folder, "read", passages), exam(folder, "partly", quiz_rows(150, 2))
    for rank, (model, scores) in enumerate({FIRST: BEFORE, SECOND: SHIFTED}.items()):
        luck = np.repeat(rng.random(58), 7)[:400] + rng.random(400) + 0.3 * rank * (np.arange(400) % 3 == 1)
        partly = (rng.random(150) ** (1 + rank * (np.arange(150) % 3))).round(3)
        watch(session, model, rank, subdomains="groups", benchmarks=3)
        for file, its in zip(files, (scores, luck > 1, partly), strict=True):
            review_pair(session, plant(session, model, file, its))
    _plant_overlapping_parts(session, folder, rng)
    small = [row | {"group": f"g{at // 8}"} for at, row in enumerate(quiz_rows(160, seed=4))]
    for rank, model in enumerate((FIRST, SECOND)):
        plant(session, model, exam(folder, "small", small), np.arange(160) >= 10 * rank)
    written = [{"question": f"What is {n} + 1?", "answer": str(n + 1)} for n in range(3)]
    said = [
        ScoredItem({"numeric": Mark(float(n == 0))}, response=f"{HOSTILE} 1", parsed="1") for n in range(3)
    ]
    plant(session, "tiny", exam(folder, "sums", written), said)
    content = gather(session)
    (folder / "report.html").write_bytes(render(content))
    (folder / "cut.html").write_bytes(render(content, budget=1))
    part = render_part(content.part(SECOND, {"command": "harmony report -m two"})).decode()
    return SimpleNamespace(home=home, report=folder / "report.html", cut=folder / "cut.html", part=part)


def _plant_overlapping_parts(session, folder, rng):
    """On `mixed`, subdomains cut across groups. One of each falls, and the rest slips."""
    at = np.arange(600)
    rows = [row | {"group": f"g{n // 60}"} for n, row in enumerate(quiz_rows(600, seed=3))]
    for row in rows[3::7]:
        row["question"] = "Which deed conveys the land to the tenant? " + row["question"]
    cut = [row | {"group": f"s{(n + 30) // 90}"} for n, row in enumerate(rows)]
    cut[29]["group"] = "s1"
    plant(session, FIRST, exam(folder, "cut", cut), at % 2)
    freeze(session.store, "across", stored_pairs(session, FIRST, ["cut"]))
    before = rng.random(600) < np.where(at % 7 == 3, 0.45, 0.85)
    kept = rng.random(600) > np.select([at < 60, (at >= 240) & (at < 330)], [0.9, 0.6], 0.15)
    for rank, (model, scores) in enumerate({FIRST: before, SECOND: before & kept}.items()):
        watch(session, model, rank, subdomains="across", benchmarks=3)
        review_pair(session, plant(session, model, exam(folder, "mixed", rows), scores))


def tab_to(page, words):
    focused = "[document.activeElement].map(one => one.matches('a') ? one.href + one.text : '')[0]"
    for _ in range(80):
        page.keyboard.press("Tab")
        if words in page.evaluate(focused):
            return page.keyboard.press("Enter")
    pytest.fail(f"The keyboard does not reach {words}")


def test_the_keyboard_goes_from_the_overview_to_an_item_and_each_view_has_a_link(made, page):
    (result,) = results("tiny", "quiz", home=made.home)
    lowest = result.weakest_first[0]
    page.goto(f"{made.report.as_uri()}#/models")
    settled(page, "3 models on 8 benchmarks")
    assert f"{result.accuracy:.0%} H {result.harmony:.2f}" in page.locator(TINY_ON_QUIZ).text_content()
    tab_to(page, "b=quiz&m=tiny")
    settled(page, "tiny on quiz")
    assert page.locator(".plot .scatterlayer .point").count() > result.n
    page.get_by_text("Checks that were not run").click()
    assert page.get_by_text("harmony rebalance").is_visible()
    page.get_by_label("Colour by").select_option("correctness")
    page.locator(".legendtext", has_text="wrong").wait_for()
    page.locator("h1").focus()
    tab_to(page, f"by=main&m=tiny&s={lowest.number}{lowest.name}")
    settled(page, lowest.name)
    page.get_by_label("Show").select_option("wrong")
    wrong = round(lowest.size * (1 - lowest.score))
    assert page.locator(".items li").count() == page.locator(".items .mark.wrong").count() == wrong
    question = page.locator(".items a").last.text_content()
    page.get_by_label("Search").fill(question)
    page.reload()
    settled(page, lowest.name)
    assert page.locator(".items a").all_text_contents() == [question]
    tab_to(page, question)
    (row,) = [row for row in quiz_rows(90) if row["question"] == question]
    settled(page, f"Item {row['id']}")
    assert (
        row["choices"][row["answer"]]
        in page.locator(".choices li", has_text="the right answer").text_content()
    )
    assert "confidence" in page.locator("dd").first.text_content()
    page.go_back()
    settled(page, lowest.name)


def test_a_pair_leads_with_its_weak_spots_whose_items_and_failures_outlast_a_cut(made, page):
    (result,) = results(SECOND, "exam", home=made.home)
    spot = result.weak_spots[0]
    page.goto(f"{made.cut.as_uri()}#/models")
    assert f"weakest spot: {spot.name}" in page.locator(SECOND_ON_EXAM).get_attribute("title")
    page.locator(".answers p", has_text="is weak on").first.get_by_role("link").click()
    page.locator(".lead", has_text="overall").wait_for()
    page.go_back()
    page.locator(SECOND_ON_EXAM).click()
    settled(page, f"{SECOND} on exam")
    first = page.locator("section").nth(1)
    assert first.locator("h2").text_content() == "The weak spots in detail"
    assert first.locator("tbody tr").first.locator("th, td").all_text_contents()[:3] == [
        spot.name,
        str(spot.size),
        f"{spot.observed:.0%}",
    ]
    failed = first.locator("details[open] li > div:first-child small").all_text_contents()
    assert failed == [f"Item {one}" for one in spot.typical_failures] != []
    assert result.subdomain_reason in page.locator("dt:text('The subdomains alone') + dd").text_content()
    first.locator("tbody a").first.click()
    settled(page, spot.name)
    expected = f"expect {spot.score:.0%} (95% interval {spot.low:.0%} to {spot.high:.0%})"
    assert expected in page.locator(".lead").text_content()
    assert page.locator(".items a").count() == page.locator(".items a", has_text=HOSTILE).count() > 3
    page.evaluate("location.hash = '#/pair?m=tiny&b=sums'")
    settled(page, "tiny on sums")
    assert page.get_by_text("Finding weak spots takes 30 items").count() == 1
    assert page.get_by_role("heading", name="Weak spots").count() == 0


def test_every_view_keeps_hostile_text_as_text_and_fits_a_phone(made, page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{made.report.as_uri()}#/models")

    def check(heading, shows=HOSTILE):
        settled(page, heading)
        assert shows in page.locator("main").text_content()
        assert (
            page.locator("main img, main script, main [href*='//'], .plot a, h1 *, th b, th i").count() == 0
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        assert off_the_screen(page) == []

    check("3 models")
    page.get_by_label("Rule").select_option("mean_rank")
    page.locator(".ytick", has_text=FIRST).wait_for()
    page.locator(SECOND_ON_EXAM).click()
    page.get_by_role("link", name=HOSTILE, exact=True).first.click()
    check(HOSTILE)
    page.locator(".items a").first.click()
    check("Item q")
    page.get_by_role("link", name=f"{SECOND} on exam").click()
    check(f"{SECOND} on exam")
    assert HOSTILE[:5] in page.locator(".ytick").first.text_content()
    page.get_by_role("link", name=f"Compare with {FIRST}").click()
    check(f"{SECOND} against {FIRST}")
    page.get_by_role("navigation").get_by_role("link", name="Overview").click()
    check("Training run", "What changed?")
    for view, shows in {
        "Studies": "harmony validate",
        "Provenance": SECOND,
        "Cards": "Evaluation of",
    }.items():
        page.get_by_role("navigation").get_by_role("link", name=view).click()
        check(view, shows)
    page.evaluate("location.hash = '#/pair?m=tiny&b=sums'")
    page.get_by_role("link", name="All 3 items").click()
    check("Items of sums", f"The model's answer✗ wrong: 1It wrote: {HOSTILE} 1The right answer3")
    page.get_by_role("link", name="What is 2 + 1?").click()
    check("Item 2")
    page.evaluate("location.hash = '#/pair?m=<img src=x>&b=exam'")
    check("Not in this report", "<img src=x>")


def test_a_comparison_in_the_page_has_the_figures_of_the_command(made, page):
    expected = compare(FIRST, SECOND, home=made.home)
    changes = [change for one in expected.benchmarks for change in one.parts]
    assert {change.verdict for change in changes} == {"regressed", "improved", "no clear change"}
    assert {(change.kind, change.incidental) for change in changes if change.verdict == "regressed"} >= {
        ("group", False),
        ("subdomain", False),
        ("subdomain", True),
    }
    assert any(change.rebound > 0.002 for change in changes)
    assert "mostly in the group" in expected.summary
    page.goto(f"{made.report.as_uri()}#/compare")
    assert expected.summary.partition(": ")[2] in page.locator(".lead").first.text_content()
    for one in expected.benchmarks:
        page.get_by_role("link", name=one.benchmark, exact=True).click()
        section = page.locator("section", has_text=f"Part by part, on {one.benchmark}")
        section.wait_for()
        rows = rows_of(section)
        if len(rows) > 21:  # those with no clear change come last
            order = [(change.name, change.kind) for change in one.parts]
            rows[1:] = sorted(rows[1:], key=lambda row: order.index(tuple(row[:2])))
        for change, (name, kind, *cells) in zip((one.overall, *one.parts), rows, strict=True):
            assert (name, kind) == ("All items" if change.number is None else change.name, change.kind)
            difference, interval, p, lost, gained, verdict = (cell.replace("−", "-") for cell in cells[3:])
            figures = [float(text) / 100 for text in (difference, *interval.split(" to "))]
            assert figures == pytest.approx([change.difference, *change.corrected_interval], abs=5.01e-4)
            assert (
                change.p_value < 0.001
                if p == "<0.001"
                else float(p) == pytest.approx(change.p_value, abs=5.01e-4)
            )
            assert (int(lost), int(gained), verdict.lstrip("▲▼ ")) == (
                change.lost,
                change.gained,
                verdict_words(change),
            )


def test_a_cut_report_says_so_and_figures_and_cards_can_be_saved(made, page):
    page.goto(f"{made.cut.as_uri()}#/models")
    page.locator(SECOND_ON_EXAM).click()
    page.get_by_role("link", name=HOSTILE, exact=True).first.click()
    settled(page, HOSTILE)
    assert (
        f"shows {page.locator('.items li').count()} of these 100 items"
        in page.locator(".notice").text_content()
    )
    page.get_by_role("link", name=f"{SECOND} on exam").click()
    settled(page, "on exam")
    drawing = ElementTree.fromstring(saved(page, "Save as SVG"))
    assert {"average 61.0%", "guessing 33%"} <= {text.strip() for text in drawing.itertext()}
    assert saved(page, "Save as PNG").startswith(b"\x89PNG")
    page.get_by_role("link", name="Cards").click()
    page.get_by_label("Card").select_option("benchmark:exam")
    page.get_by_text("Harmony of exam").wait_for()
    assert "μ_H" in saved(page, "Save as Markdown").decode()


def test_the_views_can_be_reached_in_a_sandboxed_frame_like_mlflows(made, page):
    page.set_content("<iframe sandbox='allow-scripts' width=900 height=900></iframe>")
    show = "(frame, text) => frame.src = URL.createObjectURL(new Blob([text], {type: 'text/html'}))"
    page.locator("iframe").evaluate(show, made.report.read_text("utf-8"))
    frame = page.frame_locator("iframe")
    frame.get_by_role("link", name="Models").click()
    frame.locator(TINY_ON_QUIZ).click()
    frame.get_by_label("Colour by").select_option("correctness")
    frame.locator(".legendtext", has_text="wrong").wait_for()
    assert frame.locator("h1").text_content() == "tiny on quiz"


def test_a_checkpoints_small_copy_draws_its_subdomains_and_opens_every_view(made, page):
    page.set_content("<iframe sandbox='allow-scripts' width=900 height=900></iframe>")
    show = "(frame, text) => frame.src = URL.createObjectURL(new Blob([text], {type: 'text/html'}))"
    page.locator("iframe").evaluate(show, made.part)
    frame = page.frame_locator("iframe")
    frame.locator(SECOND_ON_EXAM).click()
    frame.get_by_text("To see it: harmony report -m two").first.wait_for()
    scores = frame.locator(".bars").first.locator("> span:nth-child(3n)").all_text_contents()
    assert scores == ["40%", "63%", "80%"]
    for link, heading in (("All 300 items", "300"), ("Provenance", "Provenance"), ("Cards", "Cards")):
        frame.get_by_role("link", name=link).click()
        frame.locator("main", has_text=heading).wait_for()
    assert len(made.part) < 250_000
