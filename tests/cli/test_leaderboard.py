import csv
import io
import json
import re
import shlex

import pytest

from harmony_assets.pipeline.session import Session
from tests.planted import BEFORE, SHIFTED, exam, plant
from tests.shared_data import DATA, needs_data

SCORES = "model,mmlu,gsm8k\nwide,0.6,0.6\nnarrow,0.9,0.25\nweak,0.25,0.1\n"


@pytest.fixture
def ranked(cli, tmp_path):
    def run(content, *options):
        (tmp_path / "scores.csv").write_text(content, "utf-8")
        return cli("leaderboard", "--table", tmp_path / "scores.csv", *options)

    return run


def column(ran, key, table="leaderboard"):
    return {row["model"]: row[key] for row in ran.json[table]}


@pytest.mark.slow
def test_the_workspaces_board_is_stored_in_views_and_a_narrowed_one_is_not(cli, sql, tmp_path):
    assert "no results to rank" in cli("leaderboard").err
    for model, scores in (("before", BEFORE), ("shifted", SHIFTED)):
        plant(Session(), model, exam(tmp_path), scores)
    printed = cli("leaderboard", "--json").json
    assert [row["model"] for row in printed["leaderboard"]] == ["shifted", "before"]
    assert "before is the only model" in cli("leaderboard", "-m", "before").out
    for view in printed.keys() - {"conclusion", "notes"}:
        assert sql(f"FROM {view}") == printed[view]


def test_without_item_counts_there_are_no_intervals_and_it_says_so(ranked):
    ran = ranked(SCORES, "--json")
    assert column(ran, "score") == pytest.approx({"narrow": 55.8333, "wide": 53.3333, "weak": 5}, abs=1e-4)
    assert set(column(ran, "low").values()) == set(column(ran, "tier").values()) == {None}
    assert "no intervals" in ran.json["conclusion"]


def test_item_counts_give_intervals_and_tiers(ranked):
    ran = ranked(SCORES, "--item-counts", "MMLU=200,gsm8k=200", "--json")
    assert column(ran, "tier") == {"narrow": 1, "wide": 1, "weak": 2}


def test_the_terminal_shows_the_rules_side_by_side_and_who_moves(ranked):
    out = ranked(SCORES).out
    assert "Rank (and score) under each rule" in out
    assert "narrow (1 to 2)" in out


def test_weights_in_the_settings_and_on_the_command_line_agree(ranked, tmp_path):
    typed = ranked(SCORES, "--weights", "gsm8k=3", "--json")
    assert column(typed, "score") == pytest.approx({"wide": 0.6, "narrow": 0.4125, "weak": 0.1375})
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "harmony.toml").write_text("[leaderboard]\nweights = { GSM8K = 3 }\n")
    assert ranked(SCORES, "--json").json == typed.json


def test_subtasks_are_normalised_apart(ranked):
    rows = "m,bbh,a,0.7,0.5\nm,bbh,b,0.4,0.2\nm,bbh,c,0.6,0.3333333333\n"
    ran = ranked("model,benchmark,subtask,score,chance\n" + rows, "--json")
    assert column(ran, "normalised", "leaderboard_scores") == {"m": pytest.approx(35)}


def test_a_standard_error_stands_for_an_item_count(ranked):
    ran = ranked("model,task,acc,stderr\nm,x,0.5,0.05\n", "--json")
    assert column(ran, "n", "leaderboard_scores") == {"m": 101}


def test_a_tables_result_with_other_shots_is_left_out_by_name(ranked):
    content = "model,task,shots,acc\na,x,5,0.5\nb,x,5,0.6\nc,x,0,0.9\n"
    assert column(ranked(content, "--json"), "reason", "leaderboard_left_out") == {
        "c": "other shots (0, not 5)"
    }
    assert column(ranked(content, "--json", "--allow-mismatch"), "rank")["c"] == 1


def test_the_missing_policy_decides_who_is_ranked(ranked):
    content = SCORES + "partial,0.95,\n"
    assert "partial" in column(ranked(content, "--json"), "reason", "leaderboard_left_out")
    assert column(ranked(content, "--json", "--missing", "common"), "rank")["partial"] == 1
    assert column(ranked(content, "--json", "--missing", "chance"), "coverage")["partial"] == 0.5


def test_models_that_share_no_benchmark_still_give_a_board(ranked):
    ran = ranked("model,x,y\na,0.5,\nb,0.6,\nc,,0.1\nd,,0.2\ne,,0.3\n", "--json")
    assert list(column(ran, "rank")) == ["e", "d", "c"]
    assert column(ran, "benchmark", "leaderboard_left_out") == {"a": "x", "b": "x"}


def test_a_long_board_is_cut_in_the_terminal_only(ranked):
    content = "model,x\n" + "".join(f"m{at},{at / 50}\n" for at in range(40))
    assert "first 30 of 40 models" in ranked(content).out
    assert len(ranked(content, "--format", "csv").out.splitlines()) == 41


@pytest.mark.parametrize(
    ("form", "safe"),
    [
        ("table", "=[red]<b>$_\ufffd"),
        ("csv", "'=[red]"),
        ("markdown", r"=\[red\]&lt;b&gt;"),
        ("latex", r"\$\_"),
    ],
)
def test_a_name_that_looks_like_markup_stays_text(ranked, form, safe):
    out = ranked("model,x\n=[red]<b>$_\x1b[2J,0.5\nb,0.4\n", "--format", form).out
    assert safe in out
    assert "\x1b" not in out


def test_the_suffix_of_the_output_chooses_its_format(ranked, tmp_path):
    for name in ("board.png", "board.json"):
        assert ranked(SCORES, "--out", tmp_path / name).code == 0
    assert (tmp_path / "board.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads((tmp_path / "board.json").read_text()) == ranked(SCORES, "--json").json
    assert "would be overwritten" in ranked(SCORES, "--out", tmp_path / "scores.csv").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--weights", "mlu=2"], "The benchmarks are mmlu, gsm8k"),
        (["--weights", "mmlu"], "Give a name, = and a value"),
        (["--chance", "mmlu=25"], "leaderboard.chance.mmlu cannot be"),
        (["--rule", "best"], "leaderboard.rule cannot be"),
        (["--replicates", "r=nobody*"], "not on this board"),
        (["-m", "nobody"], "No model in the table"),
        (["-b", "arc"], 'no scores on "arc"'),
        (["--weights", "mmlu=2,mmlu=3"], "both 2 and 3"),
        (["--scale", "ten"], "Give fraction, percent, or two ends"),
        (["--scale", "mmlu=1-1"], "Give fraction, percent, or two ends"),
        (["--scale", "mmlu=1-10"], 'line 2: "mmlu" is 0.6, outside 1 to 10'),
        (["--scale", "mlu=0-1"], "benchmarks are gsm8k, mmlu"),
        (["--scale", "mmlu=0-1,MMLU=0-2"], "two scales"),
        (["--scale", "percent", "--scale", "fraction"], "two scales"),
        (["--subtasks", "mmlu"], "a table has none"),
        (["--common-items"], "a table has none"),
        (["--vote-columns", "winner=x"], "Give --votes too"),
        (["--json", "--format", "csv"], "disagree"),
    ],
)
def test_a_bad_option_gets_one_clear_error(ranked, options, message):
    ran = ranked(SCORES, *options)
    assert (ran.code, ran.out) == (1, "")
    assert message in ran.err


def test_three_wins_in_four_votes_are_191_points(cli, tmp_path):
    (tmp_path / "votes.csv").write_text("model_a,model_b,winner\n" + "x,y,model_a\ny,x,tie\n" * 1000)
    ratings = column(cli("leaderboard", "--votes", tmp_path / "votes.csv", "--json"), "score")
    assert ratings["x"] - ratings["y"] == pytest.approx(190.8, abs=0.5)


def test_a_count_of_900_is_900_votes_and_every_file_is_read(cli, tmp_path):
    header = "model_a,model_b,winner,count\n"
    (tmp_path / "one.csv").write_text(header + "alpha,beta,model_a,900\n")
    (tmp_path / "two.csv").write_text(header + "alpha,beta,model_b,100\n")
    ran = cli("leaderboard", "--votes", tmp_path / "one.csv", "--votes", tmp_path / "two.csv", "--json")
    assert "alpha leads 2 models, from 1,000 votes" in ran.json["conclusion"]
    assert column(ran, "win_rate") == pytest.approx({"alpha": 0.9, "beta": 0.1})
    assert column(ran, "tier") == {"alpha": 1, "beta": 2}


def test_the_votes_columns_and_scale_can_be_given(cli, tmp_path):
    (tmp_path / "votes.csv").write_text("old,new,p\nx,y,0.75\n")
    named = "--vote-columns", "model_a=old,model_b=new,winner=p"
    ran = cli("leaderboard", "--votes", tmp_path / "votes.csv", *named, "--scale", "0-1", "--json")
    assert column(ran, "win_rate") == {"y": 0.75, "x": 0.25}


def scores_on(ran, benchmark):
    return [row["score"] for row in ran.json["leaderboard_scores"] if row["benchmark"] == benchmark]


@pytest.mark.parametrize(
    ("content", "benchmark", "expected"),
    [
        ("model,mmlu,alpaca_judge\na,61.5,8.9\nb,64.2,6.1\n", "alpaca_judge", [7.9 / 9, 5.1 / 9]),
        ("model,mt_bench\na,8.9\nb,6.1\n", "mt_bench", [7.9 / 9, 5.1 / 9]),
        ("model,mmlu,MT-Bench\na,0.6,8.9\nb,0.6,6.1\n", "MT-Bench", [7.9 / 9, 5.1 / 9]),
        ('model,task,score\na,"tone, k=1",5\nb,"tone, k=1",2\n', "tone, k=1", [1, 0.25]),
        ("model,toxic ↓\na,10%\nb,30%\n", "toxic ↓", [0.9, 0.7]),
    ],
)
def test_scores_on_another_scale_get_a_hint_that_reads_them_rightly(ranked, content, benchmark, expected):
    ran = ranked(content, "--json")
    said = ran.err if ran.code else " ".join(ran.json["notes"])
    hint = shlex.split(re.search(r"as in (--scale .*=[\d-]+'?)\.", said)[1])
    again = ranked(content, *hint, "--json")
    assert scores_on(again, benchmark) == pytest.approx(expected)
    assert "Check the scale" not in " ".join(again.json["notes"])


def test_a_scale_is_refused_for_lm_evals_results(cli, tmp_path):
    (tmp_path / "results.json").write_text('{"results": {"x": {"acc": 0.5}}}')
    assert (
        "are fractions" in cli("leaderboard", "--table", tmp_path / "results.json", "--scale", "percent").err
    )


@pytest.mark.parametrize(
    "names",
    [("C", "C#"), ("C++", "C#"), ("v1.1", "v11"), ("कल", "काल"), ("数学", "语文"), ("len<4k", "len>4k")],
)
def test_benchmarks_that_differ_in_a_sign_or_a_vowel_stay_apart(ranked, names):
    one, other = names
    content = f"model,{one},{other}\nm,0.2,0.6\n"
    assert column(ranked(content, "--json"), "score") == {"m": pytest.approx(0.4)}
    assert column(ranked(content, "--json", "-b", one), "score") == {"m": 0.2}
    assert column(ranked(content, "--json", "--weights", f"{other.lower()}=3"), "score") == {
        "m": pytest.approx(0.5)
    }


def test_a_benchmark_whose_name_ends_in_raw_can_be_chosen(ranked):
    assert column(ranked("model,draw,x\nm,0.2,0.6\n", "--json", "-b", "draw"), "score") == {"m": 0.2}


@needs_data
@pytest.mark.slow
def test_the_open_llm_leaderboards_normalised_columns_come_out_of_its_raw_ones(cli):
    path = DATA / "leaderboards" / "open_llm_leaderboard_v2.csv"
    ours = csv.DictReader(io.StringIO(cli("leaderboard", "--table", path, "--format", "csv").out))
    ours = {row["model"]: row for row in ours}
    theirs = list(csv.DictReader(io.StringIO(path.read_text("utf-8"))))
    assert len(ours) == len(theirs) == 3827
    gaps = []
    for row in theirs:
        own = ours.get(row["fullname"]) or ours[f"{row['fullname']} ({row['Precision']})"]
        for name in ("IFEval", "MATH Lvl 5", "GPQA", "MMLU-PRO"):
            gaps.append(abs(float(own[f"{name}/normalised"]) - float(row[name])))
    print(f"largest gap: {max(gaps):.1e}")
    assert max(gaps) < 1e-9
