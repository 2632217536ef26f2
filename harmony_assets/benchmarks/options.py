"""The options of a benchmark, each declared once for the command line, harmony.toml and Python alike."""

from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from harmony_assets.ids import ADDED_LATER

Options = TypeVar("Options", bound=Any)

Answers = Literal["index0", "index1", "label", "text", "boolean", "open"]
TAG_FLAGS = ("--tag-column", "--tag-columns")
ESCAPED = ("template", "description", "system", "stop")  # in their flags, \n stands for a line break
# Where one of these has no effect, the result is still what was asked for.
HARMLESS = ("seed", "shot_seed", "encoding", "separator", "header", "skip_invalid")

Normalisation = Literal["none", "chars", "bytes", "tokens", "pmi"]

NORMALISED_METRICS = {
    "none": "acc",
    "chars": "acc_norm",
    "bytes": "acc_bytes",
    "tokens": "acc_tokens",
    "pmi": "acc_pmi",
}


def option(help: str, *, path: bool = False, flags: tuple[str, ...] = (), added_later: bool = False) -> Any:
    """A dataclass field that is None unless given. A `path` is made absolute where it is given.

    `flags` replace the one made of its name. One that is `added_later` changes no id until it is given.
    """
    metadata = {"help": help, "path": path, "flags": flags, ADDED_LATER: added_later}
    return field(default=None, metadata=metadata)


def with_absolute_paths(options: Options, start: Path) -> Options:
    """A copy of `options` in which every path is absolute. Relative ones start at `start`."""
    names = [declared.name for declared in fields(options) if declared.metadata.get("path")]
    given = {name: getattr(options, name) for name in names}
    return replace(
        options,
        **{name: str((start / Path(path).expanduser()).resolve()) for name, path in given.items() if path},
    )


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a user's file, where that cannot be told from the file itself."""

    question_column: str | None = option(
        "The question's column: a name, a.b if nested, or with no header 1, 2…"
    )
    choice_columns: tuple[str, ...] | None = option(
        "One column with all choices, or one for each, with commas."
    )
    wrong_columns: tuple[str, ...] | None = option("Columns of wrong answers, to shuffle with the right one.")
    answer_column: str | None = option("The right answer's column.")
    passage_column: str | None = option(
        "The column of text that is shown before the question, or several with commas."
    )
    id_column: str | None = option("The column that names each item.")
    group_column: str | None = option("The column with each item's group, such as its subject.")
    family_column: str | None = option("The column shared by items that were sampled together.")
    tag_columns: tuple[str, ...] | None = option(
        "A column that describes the items, beside those known by name, such as level. Repeatable.",
        flags=TAG_FLAGS,
        added_later=True,
    )
    ignore_columns: tuple[str, ...] | None = option("Columns to read nothing from.")
    answers: Answers | None = option(
        "How answers are written: counted from 0 or 1, as a choice's letter or label, as its text, "
        "as yes or no, or with no choices."
    )
    answers_file: str | None = option("A file with the answers, one to a line.", path=True)
    header: bool | None = option("Whether a CSV file or a sheet has a header row.")
    sheet: str | None = option("The sheet of a workbook, or the list in a JSON file.")
    separator: str | None = option("What parts the cells of a CSV file: one character, or tab.")
    choice_separator: str | None = option("What parts the choices within one cell.")
    encoding: str | None = option("The file's encoding, such as cp1250 or shift_jis.")
    skip_invalid: bool | None = option("Leave bad rows out, and count them.")

    @property
    def needs_answers(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class ProtocolOptions:
    """The user's changes to a benchmark's own protocol."""

    style: Literal["cloze", "lettered", "written"] | None = option(
        "Score each choice; show them all and score their letters; or let the model answer in writing."
    )
    template: str | None = option("The prompt, with {question} and maybe {passage}, {choices} and {subject}.")
    description: str | None = option("Text before the examples and the prompt. It may hold {subject}.")
    shots: int | None = option("This many solved examples before each item, the same for all.")
    shot_seed: int | None = option("Which examples are drawn. 0 by default.")
    examples_split: str | None = option("The split that examples are drawn from.")
    examples_file: str | None = option("A file that examples are drawn from.", path=True)
    chat: bool | None = option("Put the prompt in the model's chat template.")
    system: str | None = option("A system message. It implies --chat.")
    thinking: bool | None = option(
        "Switch a reasoning model's thinking on or off. It implies --chat.", added_later=True
    )
    template_args: tuple[str, ...] | None = option(
        "An argument of the chat template, as in reasoning_effort=low. It implies --chat. Repeatable.",
        flags=("--template-arg", "--template-args"),
        added_later=True,
    )
    normalise: Normalisation | None = option(
        "What a choice's log-likelihood is normalised by, for the accuracy."
    )
    stop: tuple[str, ...] | None = option("Written answers: stop writing at this text. Repeatable.")
    max_new_tokens: int | None = option("Written answers: write at most this many tokens.")
    answer_pattern: str | None = option("Written answers: a regular expression that finds the answer.")
    temperature: float | None = option(
        "Written answers: sample at this temperature. 0, the default, is greedy.", added_later=True
    )
    top_p: float | None = option(
        "Sample only among the likeliest tokens that have this much probability.", added_later=True
    )
    samples: int | None = option(
        "Sample this many responses to each item, for their mean, pass@k and majority vote.", added_later=True
    )
    scorer: str | None = option(
        "Written answers: mark them by this judge, classifier or function of harmony.toml.", added_later=True
    )


@dataclass(frozen=True, kw_only=True)
class ItemOptions:
    """Which items are scored, and by which metric."""

    split: str | None = option("Another split of a hub data set.")
    subjects: tuple[str, ...] | None = option("Only the items of these groups. Repeatable, or with commas.")
    limit: int | None = option("A seeded random sample of this many items, the same for every model.")
    seed: int | None = option("Which items --limit draws, and which tokens --temperature does. 0 by default.")
    metric: str | None = option(
        "Measure Harmony on this metric, such as bits_per_byte for young checkpoints, f1 or math."
    )


@dataclass(frozen=True, kw_only=True)
class BenchmarkOptions(ItemOptions, ProtocolOptions, ReadOptions):
    """Everything that can be said about a benchmark. None means its own default."""

    @property
    def needs_answers(self) -> bool:
        return not self.scorer

    def given(self) -> dict[str, Any]:
        """The options that are set, by name."""
        values = {declared.name: getattr(self, declared.name) for declared in fields(BenchmarkOptions)}
        return {name: value for name, value in values.items() if value is not None}
