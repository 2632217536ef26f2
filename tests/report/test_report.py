import json
import math
import re
import shlex
import statistics
from pathlib import Path

import dagster as dg
import pytest
from markdown_it import MarkdownIt

from harmony_assets import results
from harmony_assets.benchmarks.answers import Mark
from harmony_assets.defs.instance import open_instance
from harmony_assets.pipeline.session import Session
from harmony_assets.store.names import set_private
from harmony_assets.store.passes import ScoredItem
from harmony_assets.tracking.client import connect
from tests.planted import BEFORE, SHIFTED, exam, plant
from tests.quizzes import quiz_rows
from tests.report.reading import pair_of, pieces
from tests.weak_spots.test_pipeline import ITEMS, USUAL, quiz_file
from tests.weak_spots.topics import WORDS, drawn


@pytest.fixture
def written(cli, tmp_path):
    def write(*options):
        ran = cli("report", "--out", tmp_path / "report.html", *options)
        assert ran.code == 0, ran.err
        return pieces(tmp_path / "report.html")

    return write


def test_the_report_has_the_stores_answers_and_a_command_that_gives_the_same_result(
    home, cli, sql, written, tiny, quiz
):
    options = [
        "--limit",
        "60",
        "--seed",
        "3",
        "--description",
        "It's a\\nquiz.",
        "--no-chat",
        "--bandwidth",
        "0.2",
    ]
    (result,) = cli("score", "-m", tiny, "-b", quiz, *options, "--json").json
    data = written("-b", result["benchmark"])
    pair = pair_of(data, "tiny", result["benchmark"])
    items, division = data[f"items-{pair['item_set']}"], data[f"division-{pair['divisions']['main']}"]
    rows = sql(f"FROM item_results WHERE benchmark = '{result['benchmark']}' ORDER BY position")
    assert len(rows) == len(items["id"]) == 60
    for at, row in enumerate(rows):
        weights = [math.exp(value) for value in row["log_likelihoods"]]
        expected = [round(100 * weights[row[choice]] / sum(weights)) for choice in ("prediction", "answer")]
        assert [pair["confidence"][at], pair["key_confidence"][at]] == expected
        assert (items["id"][at], items["question"][at], items["key"][at]) == (
            row["item_id"],
            row["question"],
            row["answer"],
        )
        assert (pair["picks"][at], pair["right"][at], division["labels"][at]) == (
            row["prediction"],
            row["score"],
            row["subdomain"],
        )
    (again,) = cli(*shlex.split(pair["command"])[1:], "--json").json
    assert (again["benchmark"], again["result_id"]) == (result["benchmark"], result["result_id"])
    offered = [audit["command"] for audit in pair["audits"] if "command" in audit]
    assert len(offered) == 4
    assert cli(*shlex.split(offered[0])[1:], "--dry-run").code == 0


def test_the_report_is_an_asset_whose_parts_are_logged_once_and_which_forgets(home, cli, written, tmp_path):
    session = Session()
    client = connect(session.workspace)

    def events():
        with open_instance(session.workspace) as instance:
            records = instance.fetch_materializations(dg.AssetKey("report"), limit=5).records
        return [record.asset_materialization.metadata for record in records]

    def part(model):
        (run,) = client.search_runs(
            [client.get_experiment_by_name("harmony").experiment_id], f"tags.mlflow.runName = '{model}'"
        )
        return Path(client.download_artifacts(run.info.run_id, "harmony/report.html"))

    assert pair_of(written(), "tiny", "quiz")["curve"] is None
    written()
    (event,) = events()
    run_id, name = re.fullmatch(
        r"http://127.0.0.1:5000/#/experiments/\d+/runs/(\w+)/artifacts/(.+)", event["open"].value
    ).groups()
    assert (
        Path(client.download_artifacts(run_id, name)).read_bytes() == (tmp_path / "report.html").read_bytes()
    )
    first = part("tiny").read_bytes()
    assert len(first) < 150_000

    plant(session, "second", exam(tmp_path), SHIFTED)
    assert [model["name"] for model in written()["index"]["models"]] == ["second", "tiny"]
    assert [cell["model"] for cell in pieces(part("second"))["index"]["pairs"]] == ["second"]
    assert part("tiny").read_bytes() == first

    session.lease.release()
    assert cli("forget", "-m", "second", "--yes").code == 0
    assert (events(), session.workspace.report.exists()) == ([], False)
    assert "second" not in json.dumps(written()["index"])


def test_item_text_is_left_out_on_request_and_all_that_is_made_of_it_when_private(home, written, quiz, sql):
    rows = quiz_rows(90)
    texts = {row["question"] for row in rows} | {json.dumps(row["choices"]) for row in rows}
    names = {row["name"] for row in sql("FROM subdomains")}

    def held(data, wanted):
        everything = json.dumps(data)
        return {text for text in wanted if text in everything}

    whole, bare = written("-m", "tiny"), written("--no-text")
    assert (held(whole, texts), held(whole, names)) == (texts, names)
    assert (held(bare, texts), held(bare, names)) == (set(), names)
    assert pair_of(bare, "tiny", "quiz")["confidence"] == pair_of(whole, "tiny", "quiz")["confidence"]
    set_private(Session().store, str(quiz), True)  # its audits, from before, still name the subdomains
    private = written("-m", "tiny")
    assert held(private, texts | names | {'"q17"', '"lower"'}) == set()
    assert pair_of(private, "tiny", "quiz")["right"] == pair_of(whole, "tiny", "quiz")["right"]


def test_a_weak_spot_leads_the_overview_and_the_cards_and_is_nameless_when_private(written, cli, tmp_path):
    session, file = Session(), quiz_file(tmp_path, grouped=False)
    plant(session, "model", file, drawn(USUAL))
    (result,) = results()
    spot, data = result.weak_spots[0], written("-m", "model")
    assert result.subdomain_verdict != result.verdict == "uneven"
    headline = data["index"]["headlines"][1]
    assert (f"is weak on “{spot.name}”" in headline["sentence"], headline["where"]["spot"]) == (True, 0)
    members = pair_of(data, "model", "topics")["spot_members"]["0"]
    assert drawn(USUAL)[members].mean() == pytest.approx(spot.observed)
    assert all(spot.name in text for cards in data["cards"].values() for _, text in cards)
    bare = json.dumps(written("--no-text"))
    assert not [item for item in ITEMS if item.question in bare]
    set_private(session.store, str(file), True)
    private = json.dumps(written("-m", "model")).lower()
    assert "weak spot 0" in private
    telling = {*WORDS["law"].split(), *spot.typical_failures} - {"verdict"}
    assert not telling & set(re.findall(r"\w+", private))


def test_cards_have_the_figures_and_names_stay_text(cli, sql, tmp_path):
    hostile = "<b>x</b> | [a](http://b.invalid) *c* `d`"
    rows = [row | {"group": hostile if row["group"] == "lower" else row["group"]} for row in quiz_rows(300)]
    session, models = Session(), {"<i>one</i>": BEFORE, "*two*": SHIFTED, "three": SHIFTED[::-1]}
    for model, scores in models.items():
        plant(session, model, exam(tmp_path, rows=rows), scores)
    benchmark, model = (
        cli("report", "--card", "benchmark").out,
        cli("report", "--card", "model", "-m", "?two?").out,
    )
    values = [row["harmony"] for row in sql("FROM scores")]
    assert f"μ_H = {statistics.mean(values):.3f}" in benchmark
    assert f"σ²_H = {statistics.variance(values):.5f}" in benchmark
    for card, expected in ((benchmark, {hostile, *models}), (model, {hostile, "40.0%"})):
        tokens = MarkdownIt("commonmark").enable("table").parse(card)
        inline = [token.children for token in tokens if token.type == "inline"]
        assert {child.type for children in inline for child in children} == {"text"}
        assert expected <= {"".join(child.content for child in children) for children in inline}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ([], "There are no results to report."),
        (["--no-text"], "There are no results to report."),
        (["-m", "nobody"], 'no model called "nobody"'),
        (["--out", "quiz.csv"], "Give --out a file whose name ends in .html."),
        (["--card", "model", "--title", "Ours"], "A card takes no --title or --note."),
        (["--card", "model", "--out", "card.html"], "Give --out a file whose name ends in .md."),
    ],
)
def test_a_report_that_cannot_be_made_says_why_and_writes_nothing(cli, tmp_path, monkeypatch, options, said):
    monkeypatch.chdir(tmp_path)
    ran = cli("report", *options)
    assert (ran.code, said in ran.err) == (1, True)
    assert not [path for path in tmp_path.iterdir() if path.is_file()]


def test_a_private_benchmarks_heat_map_has_no_names(written, tmp_path):
    session, file = Session(), exam(tmp_path)
    for model, scores in {"one": BEFORE, "two": SHIFTED}.items():
        plant(session, model, file, scores)
    (groups, *_) = written("-m", "*")["benchmark-0"]["maps"]
    assert {area["name"]: area["scores"] for area in groups["areas"]}["lower"] == [0.4, 0.6]
    set_private(session.store, str(file), True)
    private = written("-m", "*")["benchmark-0"]
    assert private["maps"][0]["areas"][0]["scores"] == [0.4, 0.6]
    assert not re.search("lower|upper|other", json.dumps(private))


def test_a_title_and_a_note_are_in_that_file_alone(home, written):
    about = written("--title", "It's <b>ours</b>", "--note", "For Monday.")["index"]["about"]
    assert (about["title"], about["note"]) == ("It's <b>ours</b>", "For Monday.")
    assert written(*shlex.split(about["command"])[2:])["index"]["about"]["title"] == about["title"]
    assert written()["index"]["about"]["title"] is None


def test_no_text_leaves_out_reasoning_and_rationales(written, tmp_path):
    session, rows = Session(), [{"question": f"What is {n} + 1?", "answer": str(n + 1)} for n in range(3)]
    said = ScoredItem(
        {"numeric": Mark(0.0)}, response="<think>zebra</think>yak", parsed="gnu", rationale="okapi"
    )
    plant(session, "m", exam(tmp_path, rows=rows), [said] * 3)
    held = [
        set(re.findall("zebra|yak|gnu|okapi", json.dumps(written(*flags))))
        for flags in (["-m", "m"], ["--no-text"])
    ]
    assert held == [{"zebra", "yak", "gnu", "okapi"}, set()]
    set_private(session.store, str(tmp_path / "exam.jsonl"), True)
    assert not re.search("zebra|yak|gnu|okapi", json.dumps(written("-m", "m")))
