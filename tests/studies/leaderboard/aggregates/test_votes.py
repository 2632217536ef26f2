import json
import random

import pytest

from harmony_assets.errors import HarmonyError
from harmony_assets.studies.leaderboard.aggregates.votes import read_votes
from harmony_assets.studies.leaderboard.compute import rank_votes
from harmony_assets.tabular.scales import parse_scale


@pytest.fixture
def read(tmp_path):
    def run(content, scale=None, **columns):
        text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        (tmp_path / "votes.csv").write_text(text)
        return read_votes([tmp_path / "votes.csv"], columns, scale and parse_scale(scale))

    return run


def outcomes(found):
    return tuple(vote.outcome for vote in found.votes)


def board(found):
    return rank_votes(found).tables["leaderboard"]


def said(found):
    return " ".join(found.notes)


@pytest.mark.parametrize(
    ("outcome", "spellings"),
    [
        (1, ["model_a", "A", "left", "x"]),
        (0, ["Model B", "b", "rightvote", "Y"]),
        (0.5, ["tie", "tie (bothbad)", "both_bad", "Draw", "tie (inconsistent)"]),
    ],
)
def test_the_usual_spellings_of_a_winner_are_understood(read, outcome, spellings):
    votes = read("model_a,model_b,winner\n" + "".join(f"x,y,{winner}\n" for winner in spellings))
    assert outcomes(votes) == (outcome,) * len(spellings)


def test_a_model_that_is_called_a_wins_under_its_name(read):
    assert outcomes(read("model_a,model_b,winner\nB,A,A\n")) == (0,)


def test_a_winner_that_fits_both_models_is_refused(read):
    assert outcomes(read("model_a,model_b,winner\nGPT,gpt,gpt\n")) == (0,)
    with pytest.raises(HarmonyError, match="line 2"):
        read("model_a,model_b,winner\nGPT,gpt,Gpt\n")


def test_a_column_for_each_outcome_reads_like_one_winner(read):
    header = "model_a,model_b,winner_model_a,winner_model_b,winner_tie\n"
    assert outcomes(read(header + "x,y,1,0,0\nx,y,0,1,0\nx,y,0,0,1\n")) == (1, 0, 0.5)


def test_a_vote_of_a_model_against_itself_is_counted_out(read):
    found = read("model_a,model_b,winner\nx,x,tie\nx,y,tie\n")
    assert [vote.second for vote in found.votes] == ["y"]
    assert "itself are not counted: 1 (line 2)" in said(found)


@pytest.mark.parametrize("winner", ["1", "0", "z", ""])
def test_a_winner_in_doubt_is_refused_with_its_line(read, winner):
    with pytest.raises(HarmonyError, match="line 2"):
        read(f"model_a,model_b,winner\nx,y,{winner}\n")


@pytest.mark.parametrize("seed", range(5))
def test_counts_and_tallies_give_the_board_of_a_row_for_each_vote(read, seed):
    rng = random.Random(seed)
    pairs = [(*rng.sample("wxyz", 2), [rng.randrange(40) for _ in range(3)]) for _ in range(8)]
    votes = [(a, b, *won) for a, b, tally in pairs for won in zip(("a", "b", "tie"), tally, strict=True)]
    expected = board(read("a,b,winner\n" + "".join(f"{a},{b},{won}\n" * n for a, b, won, n in votes)))
    counted = "a,b,winner,count\n" + "".join(f"{a},{b},{won},{n}\n" for a, b, won, n in votes)
    tallied = "a,b,wins_a,wins_b,ties\n" + "".join(f"{a},{b},{x},{y},{z}\n" for a, b, (x, y, z) in pairs)
    for content in (counted, tallied):
        assert board(read(content)) == [pytest.approx(row) for row in expected]


@pytest.mark.parametrize(("numbers", "total"), [((1, 2, 3), 3), ((0, 1, 2), 3), ((5, 2, 3), 10)])
def test_a_column_n_counts_votes_unless_it_numbers_the_rows(read, numbers, total):
    found = read("n,a,b,winner\n" + "".join(f"{n},x,y,x\n" for n in numbers))
    assert sum(vote.count for vote in found.votes) == total


@pytest.mark.parametrize("count", ["", "-1", "2.5", "many", "1.000"])
def test_a_count_that_is_no_number_of_votes_is_refused(read, count):
    with pytest.raises(HarmonyError, match='line 2: "count"'):
        read(f"a,b,winner,count\nx,y,x,{count}\n")


def test_a_weight_moves_the_rating_and_adds_no_evidence(read):
    content = "a,b,winner,weight\nx,y,x,900\nx,y,y,100\n"
    weighted, counted = board(read(content))[0], board(read(content, count="weight"))[0]
    assert weighted["win_rate"] == counted["win_rate"] == pytest.approx(0.9)
    assert (weighted["wins"], weighted["tier"], counted["wins"], counted["worst_rank"]) == (1, None, 900, 1)
    assert "count=weight" in said(read(content))


def test_graded_preferences_share_the_win_as_alpacaeval_does(read):
    preferences = [1.02, 1.9, 1.6, 0, None, -1]  # 0 is its draw
    found = read([{"generator_1": "base", "generator_2": "tuned", "preference": p} for p in preferences])
    best = board(found)[0]
    assert (best["model"], best["wins"], best["ties"], best["losses"]) == ("tuned", 2, 1, 1)
    assert best["win_rate"] == pytest.approx((0.02 + 0.9 + 0.6 + 0.5) / 4)
    assert "not counted: 2 (line 5; line 6)" in said(found)


@pytest.mark.parametrize(
    ("scale", "numbers"),
    [("1-2", (1, 2, 1.5)), ("1-0", (1, 0, 0.5)), ("0-1", (0, 1, 0.5)), ("-3-3", (-3, 3, 0))],
)
def test_other_numbers_are_read_only_on_a_given_scale(read, scale, numbers):
    content = "model_1,model_2,preference\n" + "".join(f"x,y,{number}\n" for number in numbers)
    with pytest.raises(HarmonyError, match="--scale 1-2, 1-0 or 0-1"):
        read(content)
    assert outcomes(read(content, scale)) == (1, 0, 0.5)
    with pytest.raises(HarmonyError, match="line 5: the verdict 7 is outside"):
        read(content + "x,y,7\n", scale)


def test_two_orders_of_the_answers_are_one_vote_and_a_judges_error_is_none(read):
    verdicts = [("model_1", "model_1"), ("model_2", "model_2"), ("model_1", "model_2"), ("error", "model_1")]
    found = read([{"model_1": "x", "model_2": "y", "g1_winner": a, "g2_winner": b} for a, b in verdicts])
    assert outcomes(found) == (1, 0, 0.5)
    assert "count as ties: 1 (line 3)" in said(found)
    assert "not counted: 1 (line 4)" in said(found)


def test_a_judgment_that_is_repeated_with_the_models_swapped_narrows_no_interval(read):
    once = "question_id,a,b,winner\n" + "".join(f"{at},x,y,{'xxy'[at % 3]}\n" for at in range(300))
    twice = once + "".join(f"{at},y,x,{'xxy'[at % 3]}\n" for at in range(300))
    widths = [
        (best := board(found)[0])["high"] - best["low"]
        for found in (read(once), read(twice), read(twice, prompt="none"))
    ]
    assert widths == pytest.approx([widths[0], widths[0], widths[0] / 2**0.5], rel=0.01)


def test_named_columns_are_read_and_a_verdict_may_be_a_columns_name(read):
    content = "old,new,pick,times\nx,y,new,3\nx,y,x,1\n"
    with pytest.raises(HarmonyError, match="--vote-columns model_a=COLUMN,model_b=COLUMN,winner=COLUMN"):
        read(content)
    found = read(content, model_a="Old", model_b="new", winner="pick", count="times")
    assert [(vote.outcome, vote.count) for vote in found.votes] == [(0, 3), (1, 1)]
    assert board(read("left,right,winner\nx,y,left\n", model_a="right", model_b="left"))[0]["model"] == "x"
    assert outcomes(read("winner,loser\nx,y\n", model_a="winner", model_b="loser", winner="winner")) == (1,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": "times"}, 'no column "times"'),
        ({"judge": "a"}, 'name "judge"'),
        ({"scale": "1-2"}, "has none"),
    ],
)
def test_an_option_that_cannot_be_used_is_refused(read, options, message):
    with pytest.raises(HarmonyError, match=message):
        read("a,b,winner\nx,y,x\n", **options)
