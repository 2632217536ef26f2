"""What a person can say about a log or a table of results, where its reading is not plain."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from harmony_assets.benchmarks.options import HARMLESS, TAG_FLAGS, option
from harmony_assets.errors import HarmonyError


@dataclass(frozen=True, kw_only=True)
class LogOptions:
    metric: str | None = option(
        "The metric that counts as accuracy. With math, numeric, exact_match or f1, a table's responses are "
        "marked if it has no such column."
    )
    mark: bool | None = option(
        "Mark a table's responses by the key or the rules of the benchmark that -b names.", flags=("--mark",)
    )
    filter: str | None = option("Which of lm-eval's filters, or of Inspect's scorers, to read.")
    model_column: str | None = option("The column that names each row's model, or several with commas.")
    model_columns: tuple[str, ...] | None = option("In a wide table, the models' columns, with commas.")
    transpose: bool | None = option("The rows are models, and the columns items.", flags=("--transpose",))
    id_column: str | None = option("The column that names each item, or several with commas.")
    sample_column: str | None = option("The column that tells an item's samples apart. They are averaged.")
    score_column: str | None = option("The column of scores, or several with commas. A nested one is a.b.")
    scale: str | None = option("A table's worst and best score, such as 1-5.")
    score_max: float | None = option("A table's full score where it is not 1, such as 100.")
    group_column: str | None = option("The column, or a log's field, with each item's group.")
    family_column: str | None = option("The column shared by items that were sampled together.")
    tag_columns: tuple[str, ...] | None = option(
        "A column, or a log's field, that describes the items, beside those known by name. Repeatable.",
        flags=TAG_FLAGS,
    )
    question_column: str | None = option("The column with each item's question.")
    answer_column: str | None = option("The right answer's column.")
    prediction_column: str | None = option("The column with the model's answer, or one for each model.")
    rationale_column: str | None = option("The column with a judge's reasons.")
    log_likelihoods_column: str | None = option("The column with a list of the choices' log-likelihoods.")
    sheet: str | None = option("The sheet of a workbook, or the list in a JSON file.")
    separator: str | None = option("What parts the cells of a CSV file: one character, or tab.")
    encoding: str | None = option("The file's encoding, such as cp1250 or shift_jis.")

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> "LogOptions":
        """The options among a watched folder's settings."""
        return cls(**{own.name: settings.get(own.name) for own in fields(cls)})

    def given(self) -> dict[str, str]:
        """The flag of each option that was given, by the option's name."""
        return {
            own.name: next(iter(own.metadata["flags"]), "--" + own.name.replace("_", "-"))
            for own in fields(self)
            if getattr(self, own.name) not in (None, False, (), "")
        }

    def refuse(self, names: Iterable[str], where: str) -> None:
        """Refuse any of these options that was given, since it would have no effect on `where`.

        One that could change nothing only gets a warning, so that a script can give it for all its files.
        """
        given = self.given()
        for name in filter(given.__contains__, names):
            message = f"{given[name]} has no effect on {where}."
            if name not in HARMLESS:
                raise HarmonyError(f"{message}\nLeave it out.")
            logging.getLogger(__name__).warning(message)
