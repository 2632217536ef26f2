"""The benchmarks known by name. A bare name means the data and the prompt that lm-eval uses."""

from pathlib import Path

from harmony_assets.benchmarks.entry import Entry, Row
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.protocols import Protocol

PACKAGED = {"quartet": Path(__file__).parents[1] / "data" / "quartet.jsonl"}


def _arc(row: Row, _: str) -> Item:
    choices = row["choices"]
    return Item(row["id"], row["question"], tuple(choices["text"]), choices["label"].index(row["answerKey"]))


def _boolq(row: Row, _: str) -> Item:
    return Item(str(row["idx"]), row["question"], ("no", "yes"), row["label"], row["passage"])


def _pubmedqa(row: Row, position: str) -> Item:
    choices = ("yes", "no", "maybe")
    return Item(
        position, row["QUESTION"], choices, choices.index(row["final_decision"]), "\n".join(row["CONTEXTS"])
    )


def _mmlu(row: Row, position: str) -> Item:
    return Item(position, row["question"].strip(), tuple(row["choices"]), row["answer"], group=row["subject"])


_MMLU_TEMPLATE = (
    "The following are multiple choice questions (with answers) about {subject}.\n\n"
    "{question}\n{choices}\nAnswer:"
)

CATALOG = {
    "arc_easy": Entry("allenai/ai2_arc", "ARC-Easy", "test", _arc, Protocol(), "acc_norm"),
    "arc_challenge": Entry("allenai/ai2_arc", "ARC-Challenge", "test", _arc, Protocol(), "acc_norm"),
    "boolq": Entry(
        "aps/super_glue", "boolq", "validation", _boolq, Protocol("{passage}\nQuestion: {question}?\nAnswer:")
    ),
    "pubmedqa": Entry(
        "bigbio/pubmed_qa",
        "pubmed_qa_labeled_fold0_source",
        "test",
        _pubmedqa,
        Protocol("Abstract: {passage}\nQuestion: {question}\nAnswer:"),
    ),
    "mmlu": Entry("cais/mmlu", "all", "test", _mmlu, Protocol(_MMLU_TEMPLATE, "lettered")),
}
