"""What the studies share: choosing and grouping results, and saying where they were not scored alike."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from harmony_assets.analysis.conditions import conditions
from harmony_assets.analysis.model_facts import Facts, last_of_each_run, model_facts, unmatched
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import canonical_json
from harmony_assets.pipeline.request import known_benchmark, known_models
from harmony_assets.pipeline.session import Session
from harmony_assets.records import Result
from harmony_assets.store import names
from harmony_assets.store.database import Store
from harmony_assets.store.results import ScoredPair, load_results, scored_pairs
from harmony_assets.text import some

Key = TypeVar("Key")
Value = TypeVar("Value")
AnyRow = TypeVar("AnyRow", bound=Mapping[str, Any])
Conditions = Mapping[str, tuple[object, str]]  # by aspect: what must be equal, and how it is shown


@dataclass(frozen=True)
class Entry:
    """A pair that has a Harmony."""

    pair: ScoredPair
    result: Result
    harmony: float
    facts: Facts

    @property
    def model(self) -> str:
        return self.pair.model

    @property
    def benchmark(self) -> str:
        return self.pair.benchmark

    @property
    def at_chance(self) -> bool:
        """Whether the model guesses, or gives one answer to everything."""
        return bool({"at_chance", "same_answer"} & self.result.flags.keys())


def matching_models(session: Session, texts: Sequence[str]) -> list[str]:
    """The stored models that these names or patterns fit. With none given, all of them."""
    return [name for text in texts for name in known_models(session, text)] or list(
        names.models(session.store)
    )


def matching_slugs(store: Store, text: str, pairs: Sequence[ScoredPair]) -> set[str]:
    """The benchmarks that `text` names among the pairs. A bare name stands for all its variants."""
    variants = {pair.benchmark for pair in pairs if text in (pair.benchmark, pair.benchmark.split(".")[0])}
    slugs = variants or {known_benchmark(store, text)}
    if not any(pair.benchmark in slugs for pair in pairs):
        raise HarmonyError(f"None of these models has a result on {text}.\n`harmony show` lists the results.")
    return slugs


def load_grid(
    session: Session, models: Sequence[str] = (), benchmarks: Sequence[str] = ()
) -> tuple[list[Entry], list[str]]:
    """The results that have a Harmony, of these models and benchmarks or of all, and notes on the rest."""
    store, chosen = session.store, matching_models(session, models)
    with store.reading():
        pairs, facts = scored_pairs(store, chosen), model_facts(session)
        if not pairs:
            raise HarmonyError("There are no results to study.\nRun `harmony score` or `harmony import`.")
        if benchmarks:
            slugs = {slug for text in benchmarks for slug in matching_slugs(store, text, pairs)}
            pairs = [pair for pair in pairs if pair.benchmark in slugs]
        results = {(stored.model, stored.benchmark): stored for stored in load_results(store, chosen)}
    entries, without, notes = [], [], []
    for pair in pairs:
        result = results[pair.model, pair.benchmark]
        if result.harmony is None:
            without.append(f"{pair.model} on {pair.benchmark}")
        else:
            entries.append(Entry(pair, result, result.harmony, facts[pair.model]))
    if without:
        notes.append(f"Left out, having no Harmony (`harmony show` says why): {some(without, 3)}.")
    if stray := unmatched(session, session.config.stated_facts):
        notes.append(f"harmony.toml describes models that this workspace lacks: {some(stray)}.")
    return entries, notes


def grouped(values: Iterable[Value], key: Callable[[Value], Key | None]) -> dict[Key, list[Value]]:
    """The values by their key, in order of first appearance. Those whose key is None are left out."""
    groups = defaultdict(list)
    for value in values:
        if (label := key(value)) is not None:
            groups[label].append(value)
    return dict(groups)


def rows_by(rows: Iterable[AnyRow], column: str) -> dict[Any, list[AnyRow]]:
    """A table's rows, grouped by the value in one column."""
    return grouped(rows, lambda row: row[column])


def by_benchmark(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    return dict(sorted(grouped(entries, lambda entry: entry.benchmark).items()))


def without_earlier_checkpoints(entries: Sequence[Entry]) -> list[Entry]:
    """The entries, with only the last checkpoint of each training run on each benchmark."""
    facts, kept = {entry.model: entry.facts for entry in entries}, []
    for column in by_benchmark(entries).values():
        last = set(last_of_each_run([entry.model for entry in column], facts))
        kept += [entry for entry in column if entry.model in last]
    return kept


def method_aspects(entry: Entry) -> dict[str, object]:
    """The settings that shape an entry's Harmony, besides the model and the items."""
    source, settings = entry.pair.subdomain_source, entry.result.settings
    return {"sources of subdomains": source} | {
        f"[{table}] settings": canonical_json(values) for table, values in settings.items()
    }


def mixed_notes(columns: Iterable[Sequence[Entry]]) -> list[str]:
    """A note for each condition in which results differ within a column (one benchmark's entries)."""
    mixed: dict[str, dict[str, None]] = defaultdict(dict)
    for column in columns:
        seen = defaultdict(set)
        for entry in column:
            stated = {aspect: same for aspect, (same, _) in conditions(entry.pair).items()}
            if entry.pair.precision is None:  # an import says nothing of how it was run
                stated = {key: stated[key] for key in ("items or answers", "protocols", "metrics")}
            for aspect, same in (stated | method_aspects(entry)).items():
                seen[aspect].add(same)
        sizes = sorted(entry.pair.n for entry in column)
        for aspect in (aspect for aspect, values in seen.items() if len(values) > 1):
            where = column[0].benchmark
            if aspect == "items or answers" and sizes[0] < sizes[-1]:
                where += f" ({sizes[0]:,} to {sizes[-1]:,} items)"
            mixed[aspect][where] = None
    return [f"The models' results differ in their {what} on {some(where)}." for what, where in mixed.items()]


def chance_note(entries: Sequence[Entry]) -> list[str]:
    """A note on the pairs whose model is at chance, if there are any."""
    guessing = [entry for entry in entries if entry.at_chance]
    if not guessing:
        return []
    return [
        f"In {len(guessing):,} of the {len(entries):,} pairs the model is at chance or gives one answer to "
        f"nearly everything, so that its Harmony says little (on {some(by_benchmark(guessing))})."
    ]


@dataclass(frozen=True)
class Match:
    """Each model's result that comes closest to the conditions that most models share."""

    usual: int  # a result that has those conditions
    closest: dict[str, int]  # by model
    differences: dict[str, dict[str, str]]  # by model and aspect, in words

    def beyond(self, allowed: Collection[str]) -> dict[str, str]:
        """By model, its differences in words, other than in the `allowed` aspects."""
        differences = {
            model: [words for aspect, words in aspects.items() if aspect not in allowed]
            for model, aspects in self.differences.items()
        }
        return {model: " and ".join(words) for model, words in differences.items() if words}


def match_conditions(results: Sequence[tuple[str, Conditions]], mild: Collection[str] = ()) -> Match:
    """Find the conditions that most models share, and each model's result that is closest to them.

    Ties go to the earlier result. A difference in a `mild` aspect counts for less than any other.
    """

    def kind(at: int, without: Collection[str] = ()) -> frozenset[object]:
        return frozenset(
            (aspect, same) for aspect, (same, _) in results[at][1].items() if aspect not in without
        )

    def sharing(without: Collection[str]) -> Counter[frozenset[object]]:
        return Counter(shared for _, shared in {(results[at][0], kind(at, without)) for at in places})

    places = range(len(results))
    broadly, exactly = sharing(mild), sharing(())
    usual = max(places, key=lambda at: (broadly[kind(at, mild)], exactly[kind(at)]))
    differences = [_differences(conditions, results[usual][1]) for _, conditions in results]
    closest: dict[str, int] = {}
    for at in sorted(places, key=lambda at: (len(differences[at].keys() - mild), len(differences[at]))):
        closest.setdefault(results[at][0], at)
    return Match(usual, closest, {model: differences[at] for model, at in closest.items()})


def _differences(own: Conditions, usual: Conditions) -> dict[str, str]:
    """By aspect, how `own` differs from `usual`, in words. An aspect that only one states is skipped."""
    return {
        aspect: f"other {aspect}"
        + (f" ({shown}, not {usual[aspect][1]})" if shown != usual[aspect][1] else "")
        for aspect, (same, shown) in own.items()
        if aspect in usual and same != usual[aspect][0]
    }


def mismatch_note(benchmark: str, reasons: Mapping[str, str]) -> list[str]:
    """A note that models were ranked together despite these differences (by model), if any were."""
    why = some(list(dict.fromkeys(reasons.values())), 2, "; ")
    return [f"Ranked on {benchmark} as if alike, despite {why}: {some(list(reasons))}."] if reasons else []
