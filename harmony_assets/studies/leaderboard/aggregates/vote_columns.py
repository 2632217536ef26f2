"""Which columns of a table of votes hold the models, the verdict, the count, the weight and the prompt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from harmony_assets.errors import HarmonyError
from harmony_assets.studies.leaderboard.aggregates import cells
from harmony_assets.tabular.table import Table, plain, quoted
from harmony_assets.text import some

# What --vote-columns can name, and the columns that are taken without it, in order.
ROLES = {
    "model_a": ("modela", "model1", "a", "left", "first", "playera", "generator1", "systema", "system1"),
    "model_b": ("modelb", "model2", "b", "right", "second", "playerb", "generator2", "systemb", "system2"),
    "winner": ("winner", "outcome", "vote", "result", "preference", "verdict"),
    "count": ("count", "counts", "votes", "nvotes", "numvotes", "votecount", "frequency", "freq", "n"),
    "weight": ("weight", "weights", "sampleweight"),
    "prompt": ("questionid", "promptid", "itemid", "instruction", "prompt", "question"),
}
_ORDERS = ("g1winner", "g2winner")  # a judge's verdicts with the answers in one order, and in the other
# A column for each outcome: marked in one of them, or holding how many votes had that outcome.
_MARKS = {
    **{"winnermodela": 1.0, "winnermodelb": 0.0},
    **dict.fromkeys(("winnertie", "winnertiebothbad", "winnerbothbad"), 0.5),
}
_TALLIES = {
    **dict.fromkeys(("winsa", "awins", "modelawins", "wins1", "model1wins", "wins"), 1.0),
    **dict.fromkeys(("winsb", "bwins", "modelbwins", "wins2", "model2wins", "losses"), 0.0),
    **dict.fromkeys(("ties", "tie", "draws", "bothbad"), 0.5),
}
_NONE = "none"


@dataclass(frozen=True)
class VoteColumns:
    """A table's columns by what they hold. Only one of `winners`, `marks` and `tallies` is filled."""

    first: str
    second: str
    winners: tuple[str, ...]  # one, or one for each order of the answers
    marks: Mapping[str, float]  # the outcome that each column stands for
    tallies: Mapping[str, float]
    count: str | None
    weight: str | None
    prompt: str | None

    @property
    def verdicts(self) -> tuple[str, ...]:
        return (*self.winners, *self.marks, *self.tallies)


def is_header(names: Sequence[str], given: Mapping[str, str]) -> bool:
    return all(_column(names, role, given) for role in ("model_a", "model_b"))


def find_columns(table: Table, given: Mapping[str, str]) -> tuple[VoteColumns, list[str]]:
    """The columns, as `given` by role or else by their names, and notes on them."""
    names = cells.columns_of(table)
    for role, name in given.items():
        if role not in ROLES:
            raise HarmonyError(f"--vote-columns cannot name {quoted(role)}.\nIt names {', '.join(ROLES)}.")
        if name != _NONE and not _column(names, role, given):
            raise HarmonyError(f"{table.source} has no column {quoted(name)}.\nIt has {some(names, 20)}.")
    first, second, winner, count, weight, prompt = (_column(names, role, given) for role in ROLES)
    orders = tuple(filter(None, (cells.find_column(names, [name]) for name in _ORDERS)))
    winners = (winner,) if winner else orders
    marks = {} if winners else _by_outcome(names, _MARKS)
    tallies = {} if winners or marks else _by_outcome(names, _TALLIES)
    if not (first and second and (winners or marks or tallies)):
        found = {"model_a": first, "model_b": second, "winner": winners or marks or tallies}
        lacking = [role for role, column in found.items() if not column]
        raise HarmonyError(
            f"{table.source} has no column for {' or '.join(lacking)}. "
            f"It has {some(map(quoted, names), 20)}.\n"
            f"Name them with --vote-columns {','.join(f'{role}=COLUMN' for role in lacking)}. "
            "If a row has one model and its score, use `harmony import`."
        )
    if tallies and "count" in given and count:
        raise HarmonyError(
            f"{table.source} has its counts in {', '.join(tallies)}.\nLeave out count={count}."
        )
    if tallies or ("count" not in given and count and _numbers_the_rows(table, count)):
        count = None
    columns = VoteColumns(first, second, winners, marks, tallies, count, weight, prompt)
    return columns, _notes(columns, names)


def _column(names: Sequence[str], role: str, given: Mapping[str, str]) -> str | None:
    """The column for a role. One that was given for another role is not taken by its name."""
    if (name := given.get(role)) is not None:
        return name if name in names else cells.find_column(names, [plain(name)])
    taken = set(map(plain, given.values()))
    return cells.find_column(names, [known for known in ROLES[role] if known not in taken])


def _by_outcome(names: Sequence[str], known: Mapping[str, float]) -> dict[str, float]:
    """The columns that stand for an outcome, if there is one for each model's wins."""
    found = {name: known[plain(name)] for name in names if plain(name) in known}
    return found if sorted(outcome for outcome in found.values() if outcome != 0.5) == [0, 1] else {}


def _numbers_the_rows(table: Table, column: str) -> bool:
    written = [str(row.cells.get(column)).strip() for row in table.rows]
    return plain(column) == "n" and any(
        written == [str(at) for at, _ in enumerate(written, start)] for start in (0, 1)
    )


def _notes(columns: VoteColumns, names: Sequence[str]) -> list[str]:
    used = (columns.first, columns.second, *columns.verdicts, columns.count, columns.weight, columns.prompt)
    unused = [name for name in names if name not in used]
    notes = [
        f"The models are in {quoted(columns.first)} and {quoted(columns.second)}, and the verdicts in "
        f"{', '.join(map(quoted, columns.verdicts))}." + (f" Not read: {some(unused, 12)}." if unused else "")
    ]
    if columns.count:
        notes.append(
            f"A row stands for as many votes as {quoted(columns.count)} says. "
            f"If it is one vote, give --vote-columns count={_NONE}."
        )
    if columns.weight:
        notes.append(
            f"Votes are weighted by {quoted(columns.weight)}, which adds no evidence. "
            f"If those are numbers of votes, give --vote-columns count={plain(columns.weight)}."
        )
    return notes
