"""The `Log` that every reader returns, and the steps that finish it: metric names, repeats and a check."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from harmony_assets.benchmarks.columns.tags import TagColumn
from harmony_assets.benchmarks.matching import LoggedItem
from harmony_assets.errors import HarmonyError
from harmony_assets.importers.cells import best, is_share
from harmony_assets.tabular.table import is_blank, quoted
from harmony_assets.text import some

_SAME = {
    "accuracy": "acc",
    "loglikelihood_acc": "acc",
    "acc_mutual_info": "acc_pmi",
    "em": "exact_match",
    "f1_score": "f1",
}
_ACCURACIES = ("acc", "acc_norm", "exact_match")
_ROUNDING = 1e-4


@dataclass(frozen=True, kw_only=True)
class Log:
    """One run of one model on one benchmark. Subtasks are its items' groups."""

    origin: str  # the file or folder, for messages
    harness: str  # lm-eval, inspect, lighteval, helm or table
    model: str | None  # None: the log does not say
    task: str | None  # the harness's name for the benchmark; None: the log does not say
    items: tuple[LoggedItem, ...]
    accuracy: str  # the metric that counts as accuracy
    protocol: str  # for people, such as lm-eval.5shot.chat
    fingerprint: str  # equal for two models that were asked and marked the same way, and only then
    expected: int | None = None  # how many items the whole run had, where the log says
    reported: float | None = None  # the harness's own accuracy over the whole run
    finished: str | None = None  # ISO time, which tells two runs of one model apart
    notes: tuple[str, ...] = ()  # how the file was understood, a sentence each
    partial: bool = False  # items or subtasks of the run are missing, whether or not `expected` is known
    tag_columns: tuple[TagColumn, ...] = ()  # which of them become tags is decided over all models' logs
    # What the run was set to, as short words. Runs that differ in any are not repeats.
    settings: Mapping[str, str] = field(default_factory=dict)
    filter: str | None = None  # the filter of lm-eval's, or the scorer of Inspect's, that was read
    caveat: str = ""  # on samples that ended in an error or have no score; it stays with the result
    model_given: bool = False  # a person named the model, so no other name will do
    unmarked: bool = False  # its scores are still to be made from its responses, by the benchmark


class NotALog(HarmonyError):
    """The file holds no per-item results. In a folder that also holds logs, that is only a note."""


class FailedRun(NotALog):
    """The run has no scores, as its samples ended in errors."""


class AggregatesOnly(NotALog):
    """The file holds scores for whole benchmarks."""

    @classmethod
    def at(cls, path: object, advice: str = "") -> "AggregatesOnly":
        return cls(
            f"{path} holds scores for whole benchmarks, and none for single items.\n"
            f"Rank them with `harmony leaderboard --table {path}`. {advice}".strip()
        )


def metric_name(written: str) -> str:
    """Harmony's name for another harness's metric."""
    spelt = written.lower().replace("@", "_at_").replace("+", "_plus_")
    slug = re.sub(r"[\W_]+", "_", spelt).strip("_")[:60] or "score"
    return _SAME.get(slug, slug)


def usable_metrics(rows: Sequence[Mapping[str, object]]) -> tuple[dict[str, str], list[str]]:
    """Harmony's name for each metric that gives every item a share, and a note of the others."""
    written = list(dict.fromkeys(name for row in rows for name in row))
    names: dict[str, str] = {}
    for name in written:
        if metric_name(name) not in names.values() and all(is_share(row.get(name)) for row in rows):
            names[name] = metric_name(name)
    dropped = ", ".join(name for name in written if name not in names)
    return names, [f"Not read, as not every item has a score from 0 to 1: {dropped}."] if dropped else []


def choose_accuracy(
    origin: str, names: Sequence[str], asked: str | None, headline: str | None = None
) -> tuple[str, list[str]]:
    """The metric that counts as accuracy, and a note if there are others.

    It is the one asked for, the harness's headline, or the first accuracy in the harness's order.
    """
    if asked:
        if metric_name(asked) not in names:
            raise HarmonyError(
                f'{origin} has no metric "{asked}" that scores every item from 0 to 1.\n'
                f"Give --metric one of: {', '.join(names)}."
            )
        return metric_name(asked), []
    chosen = headline or next(
        (name for name in names if name in _ACCURACIES or "acc" in name.split("_")), names[0]
    )
    others = ", ".join(name for name in names if name != chosen)
    return chosen, [f"Accuracy is {chosen}. With --metric it can be: {others}."] if others else []


def finish_log(draft: Log, asked: str | None, figure: Callable[[str], object]) -> Log:
    """Finish a reader's draft: one row to an item, Harmony's metric names, and a check of the mean.

    The draft's metrics are named as the harness does, and `figure` gives its own mean of each. The draft's
    `accuracy` is the harness's headline, or empty if it has none.
    """
    distinct = _distinct(draft)
    items = [item for item in distinct if not all(map(is_blank, item.scores.values()))]
    names, notes = usable_metrics([item.scores for item in items])
    if not names:
        why = " ".join(notes) if items else "It has no scored items."
        raise NotALog(f"{draft.origin} has no scores from 0 to 1 for {draft.task or 'its task'}.\n{why}")
    accuracy, chosen = choose_accuracy(draft.origin, list(names.values()), asked, names.get(draft.accuracy))
    own = figure(next(written for written, name in names.items() if name == accuracy))
    caveat = draft.caveat
    if unscored := len(distinct) - len(items):
        earned = sum(_renamed(item, names).scores[accuracy] for item in items)
        caveat = (
            f"{caveat} Items with no score, which are left out: {unscored:,}. "
            f"If they count as wrong, {accuracy} is {earned / len(distinct):.1%}."
        ).strip()
    log = replace(
        draft,
        items=tuple(_predicted(_renamed(item, names), accuracy) for item in items),
        accuracy=accuracy,
        caveat=caveat,
        # A harness leaves unscored items out as well, so its figure is then not of the whole run.
        reported=float(own) if isinstance(own, int | float) and is_share(own) and not unscored else None,
        partial=draft.partial or len(items) < max(len(distinct), draft.expected or 0),
    )
    if repeats := len(draft.items) - len(distinct):
        notes.append(f"Rows that repeat another, and count once: {repeats:,}.")
    return replace(log, notes=tuple(dict.fromkeys((*draft.notes, *chosen, *notes, *_checked(log)))))


def _distinct(draft: Log) -> list[LoggedItem]:
    """The items without exact repeats. Two different results for one id are refused."""
    items: dict[str, LoggedItem] = {}
    for item in draft.items:
        if (first := items.setdefault(item.id, item)) is not item and repr(first) != repr(item):
            raise HarmonyError(
                f"{draft.origin} has two different results for the item {quoted(item.id)}.\n"
                "If runs were joined or copied together, put each in a folder of its own."
            )
    return list(items.values())


def _checked(log: Log) -> list[str]:
    """A note if the items' mean is not what the harness reported."""
    mean = fmean(item.scores[log.accuracy] for item in log.items)
    if log.partial or log.reported is None or abs(mean - log.reported) <= _ROUNDING:
        return []
    return [f"The items' mean is {mean:.4f}, but {log.harness} reports {log.reported:.4f}."]


def pooled_mean(figures: Sequence[object], counts: Sequence[int | None]) -> float | None:
    """The mean over all items, from the harness's figure for each subtask."""
    known = [
        (figure, count)
        for figure, count in zip(figures, counts, strict=True)
        if isinstance(figure, int | float)
    ]
    if len(figures) == 1 and known:
        return known[0][0]
    if len(known) < len(figures) or not all(counts) or not known:
        return None
    return fmean([figure for figure, _ in known], [count or 0 for _, count in known])


def missing_subtasks(wanted: Sequence[str], present: Mapping[str, object]) -> list[str]:
    """A note on the subtasks that have no samples, if there are any."""
    missing = [name for name in wanted if name not in present]
    note = f"{len(missing)} of the run's {len(wanted)} subtasks have no samples: {some(missing, 3)}"
    return [note] if missing else []


def _predicted(item: LoggedItem, accuracy: str) -> LoggedItem:
    """The item with the choice that its log-likelihoods give, unless the harness's score contradicts it."""
    if item.log_likelihoods is None:
        return item
    choice = {"acc": best(item.log_likelihoods), "acc_norm": item.prediction}.get(accuracy)
    agrees = item.answer is not None and (choice == item.answer) == item.scores[accuracy]
    return replace(item, prediction=choice if agrees else None)


def _renamed(item: LoggedItem, names: Mapping[str, str]) -> LoggedItem:
    return replace(
        item, scores={name: min(1.0, max(0.0, float(item.scores[key]))) for key, name in names.items()}
    )
