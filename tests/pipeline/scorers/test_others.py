"""Functions and classifiers as scorers."""

import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline


@pytest.fixture
def function(define, tmp_path):
    def write(body, *lines):
        define('function = "checks.py:check"', *lines)
        (tmp_path / "home" / "checks.py").write_text(f"def check(reply, item):\n    {body}\n")

    return write


def test_a_function_marks_replies_and_an_edit_marks_them_again(cli, writing, function):
    command, written = writing(["<think>Hm</think>Yes", "No way", "", "Task 3"])
    function("return len(reply) < 4 if reply else None")
    (result,) = cli(*command).json
    assert (result["n"], result["accuracy"]) == (3, 1 / 3)
    function("return {'echo': 10 * (reply == item['question']), 'size': len(reply)}", "scale = [0, 10]")
    (result,) = cli(*command).json
    assert result["metrics"] == pytest.approx({"good": 0.3125, "good_echo": 0.25, "good_size": 0.375})
    assert "good, good_echo, good_size" in " ".join(cli(*command, "--metric", "size").err.split())
    assert len(written) == 4


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return 1 / len(reply)", "line 2 raised ZeroDivisionError on item 1"),
        ("return (", "raised SyntaxError"),
        ("return 3", "Return numbers from 0 to 1"),
        ("return '1'", "Return numbers from 0 to 1"),
        ("return float('nan')", "Return numbers from 0 to 1"),
        ("return {'A b': 1}", "Name the dimensions"),
        ("return {'x' + reply: 1}", "the same dimensions"),
    ],
)
def test_a_faulty_function_is_explained(cli, sql, writing, function, body, message):
    function(body)
    assert message in " ".join(cli(*writing(["a", ""])[0]).err.split())
    assert sql("from scores") == []


def classifier(tiny, folder, **config):
    torch.manual_seed(0)
    labels = {"id2label": {0: "Kind", 1: "Rude", 2: "Dull"}, "initializer_range": 0.5}
    AutoModelForSequenceClassification.from_pretrained(tiny, **labels, **config).save_pretrained(folder)
    AutoTokenizer.from_pretrained(tiny).save_pretrained(folder)
    return pipeline("text-classification", str(folder), top_k=None, device="cpu")


def rudeness(reference, text):
    return next(one["score"] for one in reference([text])[0] if one["label"] == "Rude")


@pytest.mark.parametrize("kind", ["single_label_classification", "multi_label_classification"])
def test_a_classifier_gives_the_probabilities_of_transformers(
    cli, sql, writing, define, tiny, tmp_path, kind
):
    reference = classifier(tiny, tmp_path / "home" / "manners", problem_type=kind)
    define('classifier = "manners"', 'avoid = "rude"')
    replies = ["The river rose.", "Which metal melts?", "No"]
    (result,) = cli(*writing([f"<think>Hm</think>{reply}" for reply in replies])[0]).json
    expected = [1 - rudeness(reference, reply) for reply in replies]
    assert [row["score"] for row in sql("from item_results order by position")] == pytest.approx(
        expected, 1e-4
    )
    assert result["metrics"]["good_passed"] == sum(score > 0.5 for score in expected) / 3


def test_the_end_of_a_long_reply_is_classified_too(tiny, tmp_path):
    from harmony_assets.models.base import ModelSettings
    from harmony_assets.models.hf.checkpoints import locate
    from harmony_assets.models.hf.classifying import LabelReader

    classifier(tiny, tmp_path / "manners")
    checkpoint = locate(str(tmp_path / "manners"), ModelSettings(), tmp_path, encoder=True)
    start = "The river rose. " * 400
    one, other, empty = LabelReader(checkpoint, ModelSettings(), "rude").probabilities(
        [start + "1", start + "2", ""]
    )
    assert len(one) > 1
    assert len({round(share, 4) for share in one} - {round(share, 4) for share in other}) == 1
    assert len(empty) == 1


def test_a_wrong_classifier_or_label_is_refused(cli, writing, define, tiny, tmp_path):
    command, _ = writing(["a"])
    define(f'classifier = "{tiny}"', 'label = "kind"')
    assert "is no text classifier" in " ".join(cli(*command).err.split())
    classifier(tiny, tmp_path / "home" / "manners")
    define('classifier = "manners"', 'label = "toxic"')
    assert "Choose one of Kind, Rude, Dull" in " ".join(cli(*command).err.split())
