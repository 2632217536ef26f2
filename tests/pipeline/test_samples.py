"""Several samples of each item, written here or imported."""

import pytest

from tests.quizzes import write_jsonl
from tests.scripted import scripted

REPLIES = [
    ["It is 7.", "7.0", "3", "7"],
    ["3", "7", "3.00", "I cannot say."],
    ["7", "2", "No.", "<think>7"],
    ["1", "2", "2", "4"],
]


@pytest.fixture
def sums(tmp_path):
    return write_jsonl(tmp_path / "sums.jsonl", [{"question": f"Sum {at}?", "answer": 7} for at in range(4)])


def check_figures(result):
    """Worked out on paper. The items have 3, 1, 1 and 0 right samples of 4."""
    assert result["accuracy"] == 5 / 16
    assert result["metrics"]["pass_at_2"] == pytest.approx((1 + 0.5 + 0.5 + 0) / 4)
    assert result["metrics"]["pass_at_4"] == 3 / 4
    assert result["metrics"]["majority_vote"] == (1 + 0 + 0.5 + 0) / 4
    assert result["stderr"] ** 2 == pytest.approx(19 / 768)
    assert result["stderr_floor"] ** 2 == pytest.approx(19 / 768 - 3 / 256)
    assert "about 47% " in result["flags"]["sampled"]
    assert "3 of 16 responses" in result["flags"]["unparsed"]
    assert result["cut_off"] == 1


def test_samples_give_the_mean_pass_at_k_and_the_vote_and_more_keep_the_first(cli, sql, sums, monkeypatch):
    model, asked = scripted(
        monkeypatch, "m", lambda prompt: REPLIES[int(prompt.item_id)][prompt.generation.sampling.draw]
    )
    named = "score", "-m", model, "-b", sums, "--temperature", 0.6
    assert "--samples 2" in cli(*named, "--json").json[0]["flags"]["sampled"]
    assert cli(*named, "--samples", 2).code == 0
    (result,) = cli(*named, "--samples", 4, "--json").json
    assert len(asked) == 16
    assert (result["benchmark"], result["protocol"]) == ("sums.temp0-6.4samples", "generate.4samples")
    check_figures(result)
    rows = sql("from item_samples where benchmark like '%4samples' and item_id = '2' order by sample")
    assert [row["status"] for row in rows] == ["right", "wrong", "unparsed", "cut off"]
    shown = cli("score", "-m", model, "-b", "sums.temp0-6.4samples.pass_at_4").out
    assert "majority_vote 37.5%, pass_at_2 50.0%, pass_at_4 75.0%" in shown
    assert "Score     75.0%" in shown
    assert len(asked) == 16
    assert cli("forget", "-m", result["model"], "--yes").code == 0
    assert sql("from internal.passes") == sql("from internal.item_samples") == []


def test_imported_samples_give_the_same_figures(cli, tmp_path):
    rows = [
        {"id": at, "sample": number, "answer": "7", "response": reply}
        for at, own in enumerate(REPLIES)
        for number, reply in enumerate(own)
    ]
    table = write_jsonl(tmp_path / "drawn.jsonl", rows)
    check_figures(cli("import", table, "-m", "m", "--metric", "numeric", "--json").json[0])


def test_a_seed_gives_the_same_samples_in_any_batch_and_another_seed_others(
    cli, sql, tiny, sums, monkeypatch
):
    def responses(home, *options):
        sampled = "--temperature", 1, "--top-p", 0.9, "--samples", 2, "--max-new-tokens", 6
        monkeypatch.setenv("HARMONY_HOME", str(sums.parent / home))
        assert cli("score", "-m", tiny, "-b", sums, *sampled, *options).code == 0
        query = "select response from item_samples order by item_id, sample"
        return [row["response"] for row in sql(query)]

    first = responses("first")
    assert len(set(first)) == 8
    assert responses("alone", "--batch-tokens", 1) == first
    assert set(responses("other", "--seed", 1)).isdisjoint(first)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--samples", 4), "Give --temperature too"),
        (("--top-p", 0.9), "Give --temperature too"),
        (("--temperature", -1), "Give 0 or more"),
        (("--temperature", "nan"), "Give 0 or more"),
        (("--temperature", 1, "--top-p", 95), "such as 0.95"),
        (("--temperature", 1, "--samples", 0), "Give 1 or more"),
        (
            ("--temperature", 1, "--samples", 4, "--metric", "pass_at_8"),
            "pass_at_2, pass_at_4, majority_vote",
        ),
        (("--temperature", 1, "--metric", "bits_per_byte"), "nothing is written"),
    ],
)
def test_sampling_that_cannot_be_done_is_refused(cli, sums, options, message):
    ran = cli("preview", sums, *options)
    assert ran.code != 0
    assert message in " ".join(ran.err.split())


def test_choices_are_sampled_only_in_writing(cli, quiz):
    assert "--style written" in " ".join(cli("preview", quiz, "--temperature", 1).err.split())
