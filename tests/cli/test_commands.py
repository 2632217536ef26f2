import os
import subprocess
import sys
from dataclasses import replace

import pytest
from typer.main import get_command

from harmony_assets import api, results
from harmony_assets.cli.main import app
from tests.quizzes import quiz_rows, write_jsonl
from tests.servers import HARMONY, free_port

KEYS = {
    "model",
    "benchmark",
    "n",
    "accuracy",
    "stderr",
    "metrics",
    "harmony",
    "k",
    "balance",
    "spread",
    "verdict",
}


def imported_by(*arguments):
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", *map(str, arguments)], capture_output=True, text=True, check=True
    )
    return {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}


def test_json_holds_an_object_for_each_pair_and_nothing_else(home, tiny, other, quiz, cli, monkeypatch):
    monkeypatch.setattr("harmony_assets.cli.progress._NOTICED_SECONDS", 0)
    ran = cli("score", "-m", other, "-m", tiny, "-b", quiz, "--json")
    assert [row["model"] for row in ran.json] == ["other", "tiny"]
    assert set(ran.json[0]) >= KEYS
    assert set(ran.json[0]["metrics"]) == {
        "acc",
        "acc_norm",
        "acc_bytes",
        "acc_tokens",
        "p_correct",
        "bits_per_byte",
        "p_byte",
    }
    assert "other on quiz: " in ran.err
    assert cli("show", "--json").json == ran.json
    assert cli("show", "-m", "ot*", "--json").json == ran.json[:1]


def test_show_opens_a_result_down_to_an_item(home, cli):
    (result,), row = results(), quiz_rows(90)[7]
    weakest = result.weakest_first[0]
    assert f"{result.harmony:.2f}" in cli("show").out
    assert all(part.name in cli("show", "-m", "tiny", "-b", "quiz").out for part in result.subdomains)
    assert weakest.typical_items[0] in cli("show", "--subdomain", weakest.name).out
    assert len(cli("show", "-s", weakest.number, "--wrong", "--json").json) == round(
        weakest.size * (1 - weakest.score)
    )
    (marked,) = [line for line in cli("show", "--item", "q7").out.splitlines() if "right" in line]
    assert marked.startswith(row["choices"][row["answer"]])


def test_an_option_has_one_short_flag_and_one_kind_of_value_in_every_command():
    seen = {}
    for name, command in get_command(app).commands.items():
        assert command.rich_help_panel, name
        for option in command.params:
            flag, *short = sorted(option.opts, key=len, reverse=True)
            if flag.startswith("--"):
                assert seen.setdefault(flag, (short, option.is_flag)) == (short, option.is_flag), (name, flag)
    shorts = [short[0] for short, _ in seen.values() if short]
    assert len(shorts) == len(set(shorts)) >= 3


def test_settings_that_are_not_in_the_workspace_are_not_passed_over_in_silence(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "harmony.toml").write_text("")
    assert f"Move it to {tmp_path / 'home'}" in cli("show").err
    monkeypatch.setenv("HARMONY_HOME", ".")
    assert "not read" not in cli("show").err


@pytest.mark.slow
def test_users_text_stays_text_in_the_terminal(home, tiny, tmp_path, cli):
    rows = [
        {"question": "[red]a[/b] \x1b[2J'; DROP", "choices": ["[/x]", "$^$"], "answer": 0, "group": g}
        for g in ("$^$", "[/y]")
    ]
    assert (
        "[/y]"
        in cli("score", "-m", tiny, "-b", write_jsonl(tmp_path / "it's|odd.jsonl", rows)).out
        + cli("show", "-b", "it-s-odd").out
    )
    assert "[red]a[/b] \ufffd[2J'; DROP" in cli("show", "-b", "it-s-odd", "--items").out


def test_sql_gives_json_and_cannot_write(home, cli, sql):
    (row,) = sql("SELECT metrics, 1.5 AS a, 'nan'::DOUBLE AS b, 2 AS a FROM scores")
    assert row == {"metrics": results()[0].metrics, "a": 1.5, "b": None, "a_3": 2}
    assert "read-only" in cli("sql", "DELETE FROM internal.pairs").err
    assert "item_results" in cli("sql", "FROM nothing").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "-m", "./nowhere", "-b", "quiz"], 'no folder "./nowhere"'),
        (["score", "-m", "tiny", "-b", "arc_esy"], "Did you mean arc_easy?"),
        (["score", "-m", "tiny", "-b", "quiz", "--limit", 0], "1 or more"),
        (["score", "-m", "tiny", "-b", "quiz", "--bandwidth", -1], "bandwidth is -1.0"),
        (["score", "-m", "tiny", "-b", "quiz", "--metric", "f2"], "acc, acc_norm, "),
        (["score", "-m", "tiny", "-b", "quiz", "--limit", 5, "--device", "tpu"], "tpu"),
        (["show", "-m", "tinny"], "Did you mean tiny?"),
        (["score", "-m", "tiny", "-b", "quiz", "--device-map", "all"], "device_map cannot be 'all'"),
        (["score", "-m", "tiny", "-b", "quiz", "--no-chat", "--system", "Be brief."], "or --no-chat"),
        (["score", "-m", "tiny", "-b", "arc_easy,piqa"], "on its own"),
        (["landscape", "-o", "figure.png"], "Give --out a folder"),
        (["show", "--item", "nope"], 'no item "nope"'),
    ],
)
def test_bad_input_gets_one_message(home, cli, arguments, message):
    ran = cli(*arguments)
    assert (ran.code, ran.out, ran.err.count("Error:")) == (1, "", 1)
    assert message in ran.err
    assert "Traceback" not in ran.err


@pytest.mark.parametrize(("model", "benchmark"), [("nobody/nothing", "quiz"), ("tiny", "boolq")])
def test_no_network_gets_one_message(home, tmp_path, model, benchmark):
    dead = {"HF_ENDPOINT": f"http://127.0.0.1:{free_port()}", "HF_HOME": str(tmp_path / "hf")}
    ran = subprocess.run(
        [*HARMONY, "score", "-m", model, "-b", benchmark],
        env=os.environ | dead,
        capture_output=True,
        text=True,
    )
    progress, _, message = ran.stderr.partition("Error: ")  # a stage is named only if it happens to be slow
    assert set(progress.splitlines()) <= {"reading the benchmarks", "getting the models"}
    assert (ran.returncode, "network" in message, len(message.splitlines()) <= 2) == (1, True, True), message


def test_quick_paths_import_nothing_heavy(home, tiny, quiz):
    heavy = {"torch", "dagster", "mlflow", "sklearn"}
    assert not (heavy | {"duckdb", "numpy"}) & imported_by(*HARMONY[1:], "--help")
    repeat = imported_by(*HARMONY[1:], "score", "-m", tiny, "-b", quiz)
    assert not (heavy | {"transformers", "scipy", "matplotlib", "datasets", "sqlalchemy"}) & repeat
    assert not heavy & imported_by(
        "-c", "import harmony_assets as h; h.harmony([0, 1, 1, 1], 'a a b b'.split())"
    )


def test_hundreds_of_pairs_are_shown_by_model_and_by_benchmark(home, cli, monkeypatch):
    (real,) = api.results()
    grid = [
        replace(
            real,
            model=f"step{step}",
            benchmark=f"exam{exam}",
            accuracy=step / 20,
            harmony=1 - exam / 20,
            verdict="uneven" if 3 <= exam <= step else "even",
        )
        for step in range(1, 12)
        for exam in range(10)
    ]
    monkeypatch.setattr(api, "results", lambda *_: grid)
    rows = {row.split()[0]: " ".join(row.split()[1:]) for row in cli("show").out.splitlines() if row.strip()}
    assert [name for name in rows if name.startswith("step")] == [f"step{step}" for step in range(1, 12)]
    assert rows["step2"] == "10 10 0 0 –"
    assert rows["step5"] == "10 7 3 0 exam5 (Harmony 0.75)"
    assert rows["exam4"] == "90 11 5% to 55% 0.80 3 8 0"
    assert cli("show", "--all").out.count("exam") == 110
