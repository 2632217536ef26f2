"""Bits per byte of the right answer."""

import math
import shutil

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.quizzes import write_jsonl


def plain_bits(folder, context, answer):
    model, tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    start, tokens = len(tokenizer.encode(context)), tokenizer.encode(context + answer)
    with torch.no_grad():
        logs = model(torch.tensor([tokens])).logits[0].log_softmax(dim=1)
    nats = -sum(logs[at - 1, tokens[at]].item() for at in range(start, len(tokens)))
    return nats / math.log(2) / len(answer.encode())


@pytest.mark.parametrize(
    ("row", "right"),
    [
        ({"choices": ["ice", "café au lait"], "answer": 1}, " café au lait"),
        ({"answer": "Two and two are four.\n#### 4"}, " Two and two are four.\n#### 4"),
    ],
)
def test_they_are_those_of_a_plain_pass(cli, tiny, tmp_path, row, right):
    questions = ["What is hot?", "What comes next?"]
    file = write_jsonl(tmp_path / "few.jsonl", [{"question": question, **row} for question in questions])
    (result,) = cli("score", "-m", tiny, "-b", file, "--metric", "bits_per_byte", "--json").json
    bits = [plain_bits(tiny, f"Question: {question}\nAnswer:", right) for question in questions]
    assert result["metrics"]["bits_per_byte"] == pytest.approx(sum(bits) / 2, rel=1e-4)
    assert result["metrics"][result["metric"]] == pytest.approx(sum(2**-one for one in bits) / 2, rel=1e-4)
    assert "at_chance" not in result["flags"]
    assert cli("audit", "-m", tiny, "-b", result["benchmark"], "--all").code == 0


def test_a_gate_on_them_catches_what_accuracy_at_chance_cannot(cli, tiny, quiz, tmp_path, loads):
    worse = shutil.copytree(tiny, tmp_path / "worse")
    model = AutoModelForCausalLM.from_pretrained(tiny).requires_grad_(False)
    model.model.norm.weight.mul_(2)  # surer of the same guesses
    model.save_pretrained(worse)
    assert cli("score", "-m", tiny, "-m", worse, "-b", quiz).code == 0
    assert cli("score", "-m", tiny, "-m", worse, "-b", "quiz.bits_per_byte").code == 0
    assert loads == ["tiny", "worse"]
    assert cli("compare", tiny, worse, "-b", "quiz", "--fail-on-regression").code == 0
    gate = cli("compare", tiny, worse, "-b", "quiz.bits_per_byte", "--fail-on-regression")
    assert gate.code == 3
    assert "bits per byte" in " ".join(gate.out.split())
    before, after = cli("compare", tiny, worse, "-b", "quiz", "--json").json["benchmarks"][0]["bits_per_byte"]
    assert before < after
    assert cli("report").code == 0
