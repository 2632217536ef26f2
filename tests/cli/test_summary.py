"""What `harmony show` says at a terminal: a few lines, a heat map, and failures that can be read."""

import re

import numpy as np
import pytest

from harmony_assets.pipeline.session import Session
from tests.planted import BEFORE, SHIFTED, exam, plant
from tests.quizzes import quiz_rows

STATISTICS = ("standard error", "chance band", "balance", "p = ")


def test_a_score_is_summed_up_in_a_few_plain_lines_with_the_statistics_a_flag_away(home, cli, tiny, quiz):
    brief, whole = (cli("score", "-m", tiny, "-b", quiz, *flags).out for flags in ([], ["--stats"]))
    assert len(brief.strip().splitlines()) <= 7
    assert (brief.count("interval"), [word for word in (*STATISTICS, "±") if word in brief]) == (1, [])
    assert all(word in whole for word in STATISTICS)
    assert all(word in cli("show", "--stats").out for word in STATISTICS)


@pytest.mark.parametrize("grouped", [True, False])
def test_several_models_get_a_heat_map_of_their_groups_or_else_their_spots(cli, tmp_path, grouped):
    rows = [row | {"question": f"{row['group']} {row['question']}"} for row in quiz_rows(300)]
    rows = rows if grouped else [{key: row[key] for key in row.keys() - {"group"}} for row in rows]
    weak = np.array(SHIFTED) * ((np.arange(300) % 3 > 0) | (np.arange(300) < 30))
    for model, scores in {"even": BEFORE, "weak": weak}.items():
        plant(Session(), model, exam(tmp_path, rows=rows), scores)
    shown = cli("show").out.partition("exam: accuracy by ")[2].splitlines()
    assert shown[0] == ("group" if grouped else "weak spot")
    assert shown[1].split()[-2:] == ["even", "weak"]
    inside = np.arange(300) % 3 == 0
    if not grouped:
        ids = [row["item_id"] for row in cli("show", "-m", "weak", "--spot", "0", "--json").json]
        inside = np.isin([row["id"] for row in rows], ids)
    cells = [f"{np.array(BEFORE)[inside].mean():.0%}", f"▼{weak[inside].mean():.0%}"]
    assert [row.split()[-2:] for row in shown[3:5]] == [["60%", "51%"], cells]
    assert "lower" in shown[4].lower()


def test_a_list_of_items_keeps_what_follows_their_preamble(cli, tmp_path):
    preamble = "For which of these two scenarios does the main character do something clearly wrong? " * 3
    rows = [row | {"question": f"{preamble}Second thing{at}."} for at, row in enumerate(quiz_rows(12))]
    plant(Session(), "model", exam(tmp_path, rows=rows), [0] * 12)
    listed = cli("show", "-m", "model", "--wrong").out
    assert (len(re.findall(r"Second thing\d+", listed)), "main character" in listed) == (12, False)


def test_an_unused_column_that_is_like_groups_is_offered_as_one(cli, tmp_path):
    rows = [
        {"Subject area" if key == "group" else key: value for key, value in row.items()}
        for row in quiz_rows(30)
    ]
    file = exam(tmp_path, rows=rows)
    assert "add --group-column 'Subject area'." in cli("preview", file).out
    assert "add --group" not in cli("preview", file, "--group-column", "Subject area").out


def test_a_narrow_terminal_maps_the_best_models_on_their_own_weakest_areas(cli, tmp_path, monkeypatch):
    at = np.arange(300)
    for model, scores in {"best": at % 3 > 0, "next": (at % 3 > 0) & (at > 9), "last": at % 3 == 0}.items():
        plant(Session(), model, exam(tmp_path), scores)
    monkeypatch.setattr("harmony_assets.cli.output._PIPE_WIDTH", 58)
    shown = cli("show").out.partition("exam: accuracy by group")[2]
    assert shown.splitlines()[4].split() == ["lower", "100", "▼0%", "▼0%"]
    assert "These are the 2 best of 3 models" in shown
