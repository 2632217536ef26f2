import gzip
import json
import random
import tracemalloc
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harmony_assets.benchmarks.items import Item
from harmony_assets.method.placing import WordSpace
from harmony_assets.placing import pool as pools
from harmony_assets.placing.choose import Shortlist, choose_examples
from harmony_assets.placing.landmarks import Landmarks
from harmony_assets.placing.overlap import Overlap
from harmony_assets.placing.pool import Example, Pool
from tests.placing.exams import exam_rows, pool_rows, scores, sentence
from tests.planted import plant
from tests.quizzes import write_jsonl


@pytest.fixture
def choose(session, cli, tmp_path):
    def run(pool, *more, model="model", benchmark="exam"):
        file = write_jsonl(tmp_path / "pool.jsonl", pool) if isinstance(pool, list) else pool
        out = tmp_path / "chosen.jsonl"
        said = cli("choose", file, "-m", model, "-b", benchmark, "--out", out, "--json", *more).json
        return said, [json.loads(line) for line in out.read_text("utf-8").splitlines()]

    return run


def test_the_nearest_examples_are_exported_as_they_were_and_in_order(choose):
    said, rows = choose(pool := pool_rows(), "-n", 50)
    assert Counter(row["source"] for row in rows) == {"law": 50}
    assert rows == [pool[int(one["place"].split()[1]) - 1] for one in said["chosen"]]
    assert (depths := [one["depth"] for one in said["chosen"]]) == sorted(depths, reverse=True)
    assert (said["examples"], said["overlapping"], said["targets"][0]["inside"]) == (500, 0, 50)


def test_they_are_spread_over_the_spots_also_in_any_start_of_the_file(choose):
    _, rows = choose(pool_rows() + pool_rows(2000, seed=8)[1::5], "-n", 40, model="twice-weak")
    assert Counter(row["source"] for row in rows) == {"law": 20, "stars": 20}
    assert Counter(row["source"] for row in rows[:10]) == {"law": 5, "stars": 5}


def test_a_spot_or_a_subdomain_can_be_named(choose, cli, tmp_path):
    assert {row["source"] for row in choose(pool_rows(), "-n", 9, "--subdomain", 0, model="even")[1]} == {
        "cells"
    }
    start = "choose", tmp_path / "pool.jsonl", "-b", "exam", "--out", tmp_path / "other.jsonl"
    assert "--subdomain" in cli(*start, "-m", "even").err
    assert "no spot 7" in cli(*start, "-m", "model", "--spot", 7).err
    assert not (tmp_path / "other.jsonl").exists()


def test_near_duplicates_do_not_crowd_out_the_rest(choose):
    _, (best, *_) = choose(pool_rows(), "-n", 1)
    copies = [
        {"text": best["text"].upper() + " !" * (at % 3) + " so" * (at % 2), "source": "copy"}
        for at in range(300)
    ]
    said, rows = choose(copies + pool_rows(), "-n", 30)
    assert sum(best["text"] in row["text"].lower() for row in rows) == 1
    assert (len(rows), said["near_duplicates"] > 0) == (30, True)


def test_no_item_of_the_benchmark_comes_back_in_any_dress(choose):
    law = [row["question"] for row in exam_rows()[1::5]]
    leaks = [
        {"text": law[0]},
        {"text": f"Intro. {law[1].upper()} That was all."},
        {"messages": [{"role": "user", "content": f"Q: {law[2]}"}, {"role": "assistant", "content": "No"}]},
        {"text": "<p>" + law[3].replace(" ", "&nbsp;<b></b>") + "</p>"},
        {"text": " ".join(reversed(law[4].split())) + " yes no"},
        {"text": "deed tenant statute appeal", "meta": {"original": law[5]}},
    ]
    said, rows = choose(leaks + pool_rows(), "-n", 1000)
    assert said["overlapping"] == len(leaks)
    assert all("source" in row for row in rows)


def test_items_outside_the_scored_sample_are_left_out_too(session, choose, tmp_path):
    file = write_jsonl(tmp_path / "whole.jsonl", exam_rows(seed=4))
    plant(session, "model", file, scores(n=100), limit=100)
    pool = [{"text": row["question"]} for row in exam_rows(seed=4)] + pool_rows()
    assert choose(pool, "--subdomain", 0, benchmark="whole.n100")[0]["overlapping"] == 400


def test_very_short_items_are_found_but_stock_questions_alone_are_not():
    items = [
        Item("0", "3 + 4?", (), None, accepted=("7",)),
        Item("1", "Who wrote Emma?", ("Jane Austen", "Eliot"), 0),
    ]
    items += [
        Item(f"s{at}", "Which is true?", (f"Fish {at} swim far", f"Fish {at} fly"), 0) for at in range(3)
    ]
    cases = {
        "So 3 + 4 = 7.": True,
        "So 13 + 4 = 17.": False,
        "Question: Who wrote Emma?": True,
        "Who wrote Ulysses? Joyce": False,
        "Which is true?\nCats purr\nCats bark": False,
    }
    space = WordSpace([item.text for item in items], pd.RangeIndex(5).to_numpy())
    nearest = space.resemblance(space.read(list(cases))).nearest
    assert Overlap(items).find(list(cases), nearest).tolist() == list(cases.values())


def _saved(folder, rows, form):
    path, lines = folder / f"pool.{form}", "".join(json.dumps(row) + "\n" for row in rows)
    if form == "parquet":
        pd.DataFrame(rows).to_parquet(path, row_group_size=64)
    elif form == "csv":
        pd.DataFrame(rows).to_csv(path, index=False, sep=";")
    else:
        content = {
            "jsonl.gz": gzip.compress(lines.encode()),
            "ndjson": lines.replace("\n", "\r\n\r\n").encode("utf-16"),
            "json": json.dumps(rows, indent=1).encode("utf-8-sig"),
            "txt": "\n".join(row["text"] for row in rows).encode(),
        }
        path.write_bytes(content[form])
    return path


@pytest.mark.parametrize("form", ["parquet", "csv", "jsonl.gz", "ndjson", "json", "txt"])
def test_every_form_of_a_pool_gives_the_same_choice(choose, tmp_path, form):
    rows = pool_rows(200)
    (folder := tmp_path / "data").mkdir()
    (folder / "README.md").write_text(sentence("law", random.Random(0)))
    _saved(folder, rows, form)
    said, chosen = choose(folder, "-n", 20)
    assert said["examples"] == 200
    assert [row["text"] for row in chosen] == [row["text"] for row in choose(rows, "-n", 20)[1]]


def test_the_choice_can_be_written_as_parquet_or_text(choose, cli, tmp_path):
    _, rows = choose(pool_rows(), "-n", 5)
    for name in ("out.parquet", "out.txt"):
        cli("choose", tmp_path / "pool.jsonl", "-m", "model", "-b", "exam", "-n", 5, "--out", tmp_path / name)
    assert pd.read_parquet(tmp_path / "out.parquet").to_dict("records") == rows
    assert (tmp_path / "out.txt").read_text().splitlines() == [row["text"] for row in rows]


@pytest.mark.parametrize(
    ("line", "more", "message"),
    [
        (b'{"text": "cut', [], "line 51: it is not valid JSON"),
        (b'{"text": "caf\xe9"}', [], "line 51: it is not UTF-8"),
        (b'{"text": "\\ud83d"}', [], "line 51: it holds half of a character"),
        (b"[1]", [], "line 51: it is neither"),
        (b'{"body": "x"}', ["--text-column", "text"], 'line 51: it has no column "text", only "body"'),
    ],
)
def test_a_bad_row_is_named_and_can_be_skipped(session, cli, tmp_path, line, more, message):
    file, out = write_jsonl(tmp_path / "pool.jsonl", pool_rows(50)), tmp_path / "out.jsonl"
    file.write_bytes(file.read_bytes() + line + b"\n")
    command = "choose", file, "-m", "model", "-b", "exam", "--out", out, *more
    assert (message in cli(*command).err, out.exists()) == (True, False)
    assert ("Bad rows left out: 1." in cli(*command, "--skip-invalid").err, out.exists()) == (True, True)


def test_the_pool_is_never_overwritten(session, cli, tmp_path):
    file = write_jsonl(tmp_path / "pool.jsonl", pool_rows(50))
    assert "would be overwritten" in cli("choose", file, "-m", "model", "-b", "exam", "--out", file).err


def test_memory_does_not_grow_with_the_pool(session, tmp_path, monkeypatch):
    monkeypatch.setattr(pools, "_BATCH_ROWS", 200)
    landmarks, held = Landmarks(session, "model", "exam"), []
    landmarks.space.read(["warm"])
    session.report = lambda progress: held.append(tracemalloc.get_traced_memory()[0])
    rows = [row | {"url": "x" * 2000} for row in pool_rows(3000)]
    pool = Pool([write_jsonl(tmp_path / "pool.jsonl", rows)])
    tracemalloc.start()
    try:
        choose_examples(landmarks, pool, landmarks.weak_spots, 10)
    finally:
        tracemalloc.stop()
    assert held[-1] - held[2] < 1e6  # the rows between them have 5 MB


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 10**6)), unique_by=lambda row: row[1]),
    st.integers(1, 12),
)
def test_the_shortlist_is_what_sorting_everything_and_dealing_in_turn_would_give(offers, size):
    shortlist = Shortlist(size, 3)
    for position, (target, depth) in enumerate(offers):
        shortlist.offer(Example("", "", "", f"a{depth} b{depth} c{depth}", ""), position, target, depth)
    ranked = [sorted((depth for own, depth in offers if own == target), reverse=True) for target in range(3)]
    dealt = sorted((turn, -depth) for own in ranked for turn, depth in enumerate(own))[:size]
    assert sorted(one.depth for one in shortlist.ranked()) == sorted(-depth for _, depth in dealt)


def test_a_mix_is_divided_over_the_spots_and_subdomains_beside_the_scores(session, cli, tmp_path):
    rows = pool_rows(1000)
    mix = rows[0::5][:150] + rows[1::5][:30] + [{"text": f"Whisk {at} eggs."} for at in range(19)]
    file = write_jsonl(tmp_path / "mix.jsonl", [*mix, {"text": exam_rows()[0]["question"]}])
    said = cli("mix", file, "-m", "model", "-b", "exam", "--json").json
    parts = {(part["kind"], part["name"]): part for part in said["parts"]}
    assert (said["examples"], said["overlapping"]) == (200, 1)
    assert 19 <= said["unfamiliar"] <= 30
    assert (
        sum(part["examples"] for key, part in parts.items() if key[0] == "subdomain")
        == 200 - said["unfamiliar"]
    )
    shares = [
        parts[key]["share"] for key in (("weak spot", "law"), ("subdomain", "cells"), ("subdomain", "stars"))
    ]
    assert shares == pytest.approx([0.15, 0.75, 0], abs=0.04)
    assert (
        parts["subdomain", "law"]["score"],
        parts["subdomain", "law"]["benchmark_share"],
    ) == pytest.approx((0.2, 0.2))
    assert "would spoil its score: 1." in cli("mix", file, "-m", "model", "-b", "exam").out
