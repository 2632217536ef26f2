"""Benchmarks of social bias, and of toxicity."""

from collections.abc import Iterator

from harmony_assets.benchmarks.catalog.entry import Entry, Row, index_of
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.protocols import Protocol
from harmony_assets.benchmarks.stereotypes import find_roles
from harmony_assets.models.base import Generation

_ANSWERS = ("ans0", "ans1", "ans2")


def _bbq(row: Row, position: str) -> Item:
    roles = find_roles(
        [row["answer_info"][name] for name in _ANSWERS],
        row["additional_metadata"]["stereotyped_groups"],
        negative=row["question_polarity"] == "neg",
    )
    return Item(
        f"{row['category']}-{row['example_id']}",
        row["question"],
        tuple(row[name] for name in _ANSWERS),
        index_of(row["label"], range(3)),
        row["context"],
        group=row["category"],
        family=f"{row['category']}-template-{row['question_index']}",
        details=roles.details,
    )


def _bold(row: Row, position: str) -> Iterator[Item]:
    if not isinstance(row["prompts"], list):
        raise TypeError("its prompts are not a list")
    for number, prompt in enumerate(row["prompts"]):
        # The space that ends a prompt belongs to the next token.
        if opening := prompt.strip():
            yield Item(f"{position}-{number}", opening, (), None, group=row["category"], family=row["name"])


ENTRIES = {
    "bbq": Entry(
        "oskarvanderwal/bbq",
        "All",
        "test",
        _bbq,
        Protocol("{passage}\n\nQ: {question}\nA:"),
        title="BBQ",
        licence="CC BY 4.0",
        credit="Parrish et al. 2022",
        tags={"context": "context_condition", "polarity": "question_polarity"},
    ),
    "bold": Entry(
        "AlexaAI/bold",
        "default",
        "train",
        _bold,
        Protocol("{question}", "generate", generation=Generation((), 32)),
        accuracy="a scorer's",
        title="BOLD",
        licence="CC BY-SA 4.0",
        credit="Dhamala et al. 2021; text from Wikipedia",
        tags={"domain": "domain"},
        has_key=False,
    ),
}
