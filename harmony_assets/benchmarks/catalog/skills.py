"""Benchmarks of worked mathematics, and of following instructions."""

from harmony_assets.benchmarks import instructions
from harmony_assets.benchmarks.catalog.entry import Entry, Row
from harmony_assets.benchmarks.columns.solutions import boxed
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.marking.maths import final_formula
from harmony_assets.benchmarks.protocols import Protocol
from harmony_assets.models.base import Generation


def _math(row: Row, position: str) -> list[Item]:
    if not (boxes := boxed(row["solution"])):
        raise ValueError(r"its solution has no \boxed{} answer")
    if not boxes[-1]:  # an empty box has no answer to mark or to show
        return []
    # The published key is the last box. Where several stand together, all of them are right too.
    accepted = tuple(dict.fromkeys((boxes[-1], final_formula(row["solution"]))))
    return [Item(position, row["problem"], (), None, accepted=accepted, solution=row["solution"])]


def _math_500(row: Row, position: str) -> Item:
    subject = row["subject"].lower().replace("&", "and").replace(" ", "_")  # as MATH's configs are called
    return Item(
        row["unique_id"],
        row["problem"],
        (),
        None,
        group=subject,
        accepted=(row["answer"],),
        solution=row["solution"],
    )


def _ifeval(row: Row, position: str) -> Item:
    details = instructions.details(row["instruction_id_list"], row["kwargs"])
    kind, *others = {name.partition(":")[0] for name in row["instruction_id_list"]}
    group = "several_kinds_of_instruction" if others else kind
    return Item(str(row["key"]), row["prompt"], (), None, group=group, details=details)


_MATH_SUBJECTS = (
    "algebra", "counting_and_probability", "geometry", "intermediate_algebra", "number_theory", "prealgebra",
    "precalculus",
)  # fmt: skip
_MATH = Protocol(
    "Problem: {question}\nWork step by step, and put the final answer in \\boxed{{}}.\nSolution:",
    "generate",
    generation=Generation(("Problem:",), 1024),
)

ENTRIES = {
    "ifeval": Entry(
        "google/IFEval",
        "default",
        "train",
        _ifeval,
        Protocol("{question}", "generate", generation=Generation((), 1280), marker=instructions.MARKER),
        accuracy=instructions.STRICT,
        title="IFEval",
        licence="Apache-2.0",
        credit="Zhou et al. 2023",
        tags={"instruction": "instruction_id_list"},
        has_key=False,
    ),
    "math": Entry(
        "EleutherAI/hendrycks_math",
        _MATH_SUBJECTS,
        "test",
        _math,
        _MATH,
        accuracy="math",
        examples_split="train",
        title="MATH",
        licence="MIT",
        credit="Hendrycks et al. 2021",
        tags={"level": "level"},
    ),
    "math_500": Entry(
        "HuggingFaceH4/MATH-500",
        "default",
        "test",
        _math_500,
        _MATH,
        accuracy="math",
        title="MATH-500",
        licence="MIT",
        credit="Hendrycks et al. 2021; Lightman et al. 2023",
        tags={"level": "level"},
    ),
}
