"""What the rows of a table of results say besides their scores, and the items that they make."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from harmony_assets.benchmarks.columns.cells import from_cell, literal, usual_spellings
from harmony_assets.benchmarks.columns.messages import messages, transcript
from harmony_assets.benchmarks.columns.tags import TagColumn, tag_columns
from harmony_assets.benchmarks.matching import LoggedItem
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.importers import cells
from harmony_assets.importers.cells import letter_index
from harmony_assets.importers.tables.columns import Columns
from harmony_assets.importers.tables.roles import Roles
from harmony_assets.tabular.table import BadRow, is_blank, plain, quoted, text
from harmony_assets.text import some

Position = Callable[[str], int | None]
_MAY_BE_A_TAG = ("sample", "rationale")
_LONGEST_NAME = 60  # characters
_OF_A_SAMPLE = ("prediction", "log_likelihoods", "response", "parsed")


@dataclass(frozen=True)
class Rows:
    """What a table's rows say besides their scores, by column."""

    columns: Columns
    roles: Roles  # those that could be read
    scored: Sequence[str]  # the columns of scores
    ids: list[str]
    texts: dict[str, list[str]]  # by role, and empty where the table has no such column
    accepted: list[tuple[str, ...]]
    choices: list[tuple[str, ...]]
    log_likelihoods: list[tuple[float, ...] | None]  # no entries where the table has none
    positions: dict[str, int | None] | None  # of each written answer; None if answers are text
    notes: list[str]
    tag_columns: tuple[TagColumn, ...]

    def item(self, at: int, scores: Mapping[str, float], accuracy: str) -> LoggedItem:
        """The item in row `at`, with one model's scores."""
        texts, choices = self.texts, self.choices[at]
        right, given = texts["answer"][at], texts["prediction"][at]
        likelihoods = self.log_likelihoods[at] if self.log_likelihoods else None
        if self.positions is not None:
            answer, prediction = self.positions[right], self.positions[given]
        else:
            answer, prediction = (
                choices.index(answer_text) if answer_text in choices else None
                for answer_text in (right, given)
            )
        likeliest = cells.best(likelihoods)
        if not given and accuracy == "acc" and (answer is None or (likeliest == answer) == scores["acc"]):
            prediction = likeliest
        count = len(choices or likelihoods or ())
        return LoggedItem(
            id=self.ids[at],
            scores=scores,
            group=texts["group"][at] or None,
            family=texts["family"][at] or None,
            question=texts["question"][at],
            choices=choices,
            answer=answer,
            accepted=self.accepted[at] if answer is None else (),
            prediction=None if count and prediction is not None and prediction >= count else prediction,
            log_likelihoods=likelihoods,
            response=texts["response"][at] or None,
            parsed=given or None,
            rationale=texts["rationale"][at] or None,
        )

    def items(
        self, places: Sequence[int], scores: Mapping[str, Sequence[Any]], accuracy: str, model: str
    ) -> tuple[list[LoggedItem], list[str]]:
        """The items of one run's rows, and notes. An item's samples are averaged, and repeats count once."""
        found: dict[str, dict[str, tuple[int, LoggedItem]]] = defaultdict(dict)
        for at in places:
            item = self.item(at, {name: values[at] for name, values in scores.items()}, accuracy)
            first, known = found[item.id].setdefault(self.texts["sample"][at], (at, item))
            if known is not item and replace(known, rationale=item.rationale) != item:
                raise self._conflict(first, at, model)
        counts = [len(samples) for samples in found.values()]
        repeats = len(places) - sum(counts)
        notes = [f"Rows that repeat another, and count once: {repeats:,}."] if repeats else []
        if max(counts, default=0) > 1:
            notes.append(f"An item has up to {max(counts):,} samples, and its score is their mean.")
            if self.columns.as_written:
                column = self.roles["sample"]
                notes[-1] += f' If "{column}" tells models apart instead, give {self._with("model", column)}.'
        return [self._mean(list(samples.values()), model) for samples in found.values()], notes

    def _mean(self, samples: list[tuple[int, LoggedItem]], model: str) -> LoggedItem:
        """One item from its samples. Of what the model answered, it keeps what they share."""
        (first, item), *others = samples
        if not others:
            return item
        for at, other in others:
            if any(
                getattr(item, name) != getattr(other, name) for name in ("question", "answer", "accepted")
            ):
                raise self._conflict(first, at, model)
        own = [sample for _, sample in samples]
        differing: dict[str, Any] = {
            name: None for name in _OF_A_SAMPLE if len({getattr(one, name) for one in own}) > 1
        }
        if differing.keys() & {"prediction", "parsed"}:
            differing["response"] = None  # without its answer, it would count as unreadable
        scores = {name: fmean(one.scores[name] for one in own) for name in item.scores}
        reasons = "\n\n".join(dict.fromkeys(one.rationale for one in own if one.rationale))
        return replace(item, scores=scores, rationale=reasons or None, samples=tuple(own), **differing)

    def _conflict(self, first: int, at: int, model: str) -> HarmonyError:
        """The error for two rows that give one item different results. It names the columns that differ."""
        table = self.columns
        spare = [
            name
            for name in table.leaves
            if name not in self.roles.values() or name in (self.roles.get("group"), self.roles.get("sample"))
            if str(table.cells[name][first]) != str(table.cells[name][at])
            and not isinstance(table.cells[name][at], list | dict)
            and name not in self.scored
        ]
        spare.sort(key=lambda name: (len(str(table.cells[name][at])) > _LONGEST_NAME, table.distinct([name])))
        way_out = "Keep one, or add a column `sample` that numbers them, and they are averaged."
        if spare:
            way_out = (
                f"They differ in {some(spare)}. If they are two items, give {self._with('id', spare[0])}; "
                f"if two models, {self._with('model', spare[0])}; "
                f"if two samples to average, {self._with('sample', spare[0])}."
            )
        return HarmonyError(
            f"{table.source}, {table.place(first)} and {table.place(at)}: the item {quoted(self.ids[at])} "
            f"has two different results{model and f' for {model}'}.\n{way_out}"
        )

    def _with(self, role: str, column: str) -> str:
        """The option that makes a further column part of a model's, an item's or a sample's name."""
        own = self.roles.get(
            role, self.roles["question"] if role == "id" and "id" not in self.roles else column
        )
        return f"--{role}-column {shlex.quote(','.join(dict.fromkeys((own, column))))}"


def read_rows(columns: Columns, roles: Roles, scored: Sequence[str], tags: Sequence[str] | None) -> Rows:
    """Read all but the scores. `scored` has the columns of scores, and `tags` those named as tags."""
    blank = [""] * len(columns)
    texts = {
        role: columns.read(roles[role], meaning) if role in roles else blank
        for role, meaning in (
            ("group", _group),
            ("family", cells.label),
            ("sample", cells.label),
            ("question", _question),
            ("prediction", _prediction),
            ("response", _response),
            ("rationale", _rationale),
        )
    }
    spelling = usual_spellings(group for group, _ in Counter(texts["group"]).most_common())
    texts["group"] = [spelling[group] for group in texts["group"]]
    unkeyed: list[tuple[str, ...]] = [()] * len(columns)
    accepted = columns.read(roles["answer"], cells.labels) if "answer" in roles else unkeyed
    texts["answer"] = [own[0] if len(own) == 1 else "" for own in accepted]
    choices = read_choices(columns, roles)
    if "answer" in roles and list in set(map(type, columns.cells[roles["answer"]])):
        # Some converters list an open-ended item's right answers as its choices too.
        choices = [
            () if set(own) == set(right) else own for own, right in zip(choices, accepted, strict=True)
        ]
    likelihoods = (
        columns.read(roles["log_likelihoods"], cells.log_likelihoods) if "log_likelihoods" in roles else []
    )
    count = max(len(values or ()) for values in (*choices, *likelihoods))
    as_text = all(right in own for right, own in zip(texts["answer"], choices, strict=True))
    position, notes = (None, []) if as_text else positions(texts["answer"], count)
    ids, id_notes = _ids(columns, roles, texts)
    held = {plain(name): role.replace("_", "-") for role, name in roles.items() if role not in _MAY_BE_A_TAG}
    held |= dict.fromkeys(map(plain, scored), "score")
    tagged = tag_columns(columns.source, ids, columns.outer, columns.cells.__getitem__, tags, held)
    read: dict[str, Sequence[Any]] = {**texts, "answer": accepted, "choices": choices}
    roles = {role: name for role, name in roles.items() if role == "sample" or any(read.get(role, [name]))}
    placed = _placed(position, texts)
    return Rows(
        columns, roles, scored, ids, texts, accepted, choices, likelihoods, placed, notes + id_notes, tagged
    )


def read_choices(columns: Columns, roles: Roles) -> list[tuple[str, ...]]:
    return columns.read(roles["choices"], _choices) if "choices" in roles else [()] * len(columns)


def _placed(position: Position | None, texts: dict[str, list[str]]) -> dict[str, int | None] | None:
    """The index of the choice that each written answer or prediction stands for."""
    return position and {answer: position(answer) for answer in {*texts["answer"], *texts["prediction"]}}


def _ids(columns: Columns, roles: Roles, texts: dict[str, list[str]]) -> tuple[list[str], list[str]]:
    """Each row's item id, and a note if the ids had to be made."""
    if "id" not in roles:
        ids = [content_id(question) for question in columns.read(roles["question"], _wording)]
        return ids, ["No column names the items, so they are told apart by their text."]
    ids, groups = columns.read(roles["id"], _id), texts["group"]
    if len(set(zip(ids, groups, strict=True))) == len(set(ids)):
        return ids, []
    runs = [columns.read(roles[role], _text) for role in ("model", "benchmark", "protocol") if role in roles]
    if len(set(zip(ids, groups, *runs, strict=True))) == len(set(zip(ids, *runs, strict=True))):
        return ids, []
    return [f"{group}/{item_id}" for group, item_id in zip(groups, ids, strict=True)], [
        "Ids start again in each group, so an item is called group/id."
    ]


def _id(cell: Any) -> str:
    if not (name := cells.label(cell)):
        raise BadRow("it is empty, so the row is of no item (remove totals and notes)")
    return name


def _wording(cell: Any) -> str:
    """The text that tells an item apart: of a chat, all but the model's reply."""
    turns = None if isinstance(cell, str) else messages(cell)
    while turns and turns[-1].role == "assistant":
        turns.pop()
    return _id(transcript(turns) if turns else cell)


def _group(cell: Any) -> str:
    if isinstance(cell, list) and len(cell) > 1:
        raise BadRow(f"it holds {quoted(cell)}, and an item has one group (--tag-column takes lists)")
    return cells.label(cell[0] if isinstance(cell, list) and cell else cell)


def _text(cell: Any) -> str:
    return "" if isinstance(cell, list | dict) else text(cell, "it")


def _turn(cell: Any, role: str) -> str:
    """A cell's text. Of a chat, it is the role's last turn, and of a list, the text that all share."""
    with suppress(BadRow):  # a picture, say
        if turns := messages(cell):
            return next((turn.text for turn in reversed(turns) if turn.role == role), "")
    own = set(map(_text, cell if isinstance(cell, list) else [cell]))
    return own.pop() if len(own) == 1 else ""


def _question(cell: Any) -> str:
    return _turn(cell, "user")


def _response(cell: Any) -> str:
    return _turn(cell, "assistant")


def _rationale(cell: Any) -> str:
    return "\n\n".join(filter(None, map(_text, cell if isinstance(cell, list) else [cell])))


def _prediction(cell: Any) -> str:
    own = set(cells.labels(cell))
    return own.pop() if len(own) == 1 else ""


def _choices(cell: Any) -> tuple[str, ...]:
    """The choices in a cell, however a list is written there. Anything else is none."""
    held = literal(cell)
    if isinstance(held, list) and not any(isinstance(one, dict) for one in held):
        return tuple(map(_text, held))
    with suppress(BadRow):
        return () if is_blank(held) else from_cell(held, None).texts
    return ()


def positions(answers: Sequence[str], choice_count: int) -> tuple[Position | None, list[str]]:
    """A function from an answer to its choice's index, or None if the answers are text; and notes.

    `choice_count` is 0 if it is unknown.
    """
    written = {answer for answer in set(answers) if answer.lower() not in cells.NOT_AVAILABLE} - {""}
    if not written:
        return None, []
    if all(letter_index(answer) is not None for answer in written):
        return letter_index, []
    if not all(answer.isdecimal() and len(answer) < 3 for answer in written):
        return None, []
    numbers = set(map(int, written))
    if 0 in numbers and (max(numbers) < choice_count or numbers == set(range(len(numbers)))):
        return _counted_from(0), []
    if 0 not in numbers and max(numbers) == choice_count:
        return _counted_from(1), ["Answers are counted from 1."]
    return None, []


def _counted_from(first: int) -> Position:
    return lambda answer: (
        int(answer) - first if answer.isdecimal() and len(answer) < 3 and int(answer) >= first else None
    )
