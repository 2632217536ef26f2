"""The commands that look at benchmarks and run no model: `harmony benchmarks` and `harmony preview`."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from harmony_assets.benchmarks.catalog import CATALOG, CATALOG_PREFIX
from harmony_assets.benchmarks.catalog.entry import Entry
from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.options import BenchmarkOptions, with_absolute_paths
from harmony_assets.benchmarks.tags import Tags, by_column, to_rows
from harmony_assets.cli import options
from harmony_assets.cli.options import with_benchmark_options
from harmony_assets.cli.output import line, print_json, print_table, say
from harmony_assets.models.base import Prompt
from harmony_assets.settings.workspace import Workspace

if TYPE_CHECKING:
    from harmony_assets.benchmarks.loading import Benchmark

_COLUMNS = ("name", "title", "source", "split", "protocol", "accuracy", "licence", "credit")
_SHOWN = tuple(column for column in _COLUMNS if column != "title")
_QUARTET = (
    "quartet",
    "Quartet",
    "in the package",
    "",
    "cloze",
    "acc",
    "as Harmony",
    "Model-written for Harmony",
)
_LISTED = 8


def benchmarks(as_json: options.Json = False) -> None:
    """List the benchmarks that can be named, with their sources, licences and credit."""
    from harmony_assets.settings.config import load_config
    from harmony_assets.settings.workspace import Workspace

    defined = load_config(Workspace.find().config_file).benchmarks
    names = {key: key if (bare := key.removeprefix(CATALOG_PREFIX)) in defined else bare for key in CATALOG}
    rows = sorted([_QUARTET, *(_row(names[key], entry) for key, entry in CATALOG.items())])
    for name, own in defined.items():
        source = own.path or own.hub or own.base or ""
        rows.append((name, name, source, own.split or "", "yours", "", own.licence, own.credit))
    listed = [dict(zip(_COLUMNS, row, strict=True)) for row in rows]
    if as_json:
        print_json(listed)
    else:
        print_table(_SHOWN, ([row[column] for column in _SHOWN] for row in listed))


def _row(name: str, entry: Entry) -> tuple[str, ...]:
    named = isinstance(entry.config, str) and entry.config != "default"
    source = f"{entry.repository} {entry.config}" if named else entry.repository
    return (
        name,
        entry.title,
        source,
        entry.split,
        entry.protocol.name,
        entry.accuracy,
        entry.licence,
        entry.credit,
    )


@with_benchmark_options
def preview(
    benchmark: Annotated[
        str, Argument(metavar="BENCHMARK", help="A file, a folder, a name such as arc_easy, or lm-eval:TASK.")
    ],
    prompts: Annotated[int, Option(min=0, metavar="N", help="How many prompts to print.")] = 2,
    as_json: options.Json = False,
    *,
    benchmark_options: BenchmarkOptions,
) -> None:
    """Show how a benchmark or your own file is read, and the exact prompt. Runs no model."""
    loaded = _load(benchmark, benchmark_options)
    if as_json:
        print_json([_as_json(item, loaded.tags) for item in loaded.items])
    else:
        _print_reading(loaded)
        for item in loaded.items[:prompts]:
            _print_prompt(item, loaded.protocol.render(item))
    if loaded.skipped:
        more = ["…"] if len(loaded.skipped) > _LISTED else []
        say(
            "\n".join([f"Rows left out: {len(loaded.skipped):,}", *loaded.skipped[:_LISTED], *more]), "yellow"
        )


def _load(text: str, given: BenchmarkOptions) -> "Benchmark":
    """Load a benchmark. A path needs no store, so looking at a file makes no workspace."""
    from harmony_assets.benchmarks.loading import load_benchmark
    from harmony_assets.benchmarks.spec import parse_benchmark, without_defaults
    from harmony_assets.benchmarks.unused import refuse_unused

    path = Path(text).expanduser()
    # A bare word may be both a folder and a stored name, which only the store can tell.
    is_path = path.is_file() or (path.is_dir() and path.name != text)
    if is_path and (spec := parse_benchmark(text, {})).is_file and not _has_private_entries():
        asked = with_absolute_paths(replace(spec, **given.given()), Path.cwd())
        spec = without_defaults(asked, spec)
        loaded = load_benchmark(spec)
    else:
        from harmony_assets.pipeline.benchmarks import find_spec, read_benchmark
        from harmony_assets.pipeline.defined import defined_spec
        from harmony_assets.pipeline.session import Session

        session = Session()
        loaded = read_benchmark(session, find_spec(session, text, **given.given()))
        spec = defined_spec(session, loaded.spec)
    refuse_unused(spec, loaded.protocol, loaded.unused, given.given())
    return loaded


def _has_private_entries() -> bool:
    """Whether harmony.toml has a private benchmark. Its path then means that entry, with its options."""
    file = Workspace.find().config_file
    if not file.exists():
        return False
    from harmony_assets.settings.config import load_config

    return any(entry.private for entry in load_config(file).benchmarks.values())


def _as_json(item: Item, tags: Tags) -> dict[str, Any]:
    always = ("id", "question", "choices", "answer", "group")
    fields = vars(item) | {"tags": by_column(tags.get(item.id, ()))}
    return {name: value for name, value in fields.items() if name in always or value}


def _print_reading(loaded: "Benchmark") -> None:
    items, sizes = loaded.items, sorted({len(item.choices) for item in loaded.items})
    kind = (
        "open-ended"
        if not sizes[-1]
        else f"with {' to '.join(map(str, dict.fromkeys((sizes[0], sizes[-1]))))} choices"
    )
    line(f"{len(items):,} items, {kind}", "bold")
    for note in loaded.notes:
        line(f"  {note}")
    if positions := Counter(item.answer for item in items if item.answer is not None):
        counts = (
            f"{ascii_uppercase[at : at + 1] or at + 1} {count:,}" for at, count in sorted(positions.items())
        )
        line(f"  Right answers by position: {', '.join(counts)}")
    if groups := Counter(item.group for item in items if item.group):
        _print_counts("Groups", groups, "{} {:,}")
    rows = to_rows(loaded.tags)
    for column in sorted({name for _, name, _ in rows}):
        values = Counter(value for _, name, value in rows if name == column)
        _print_counts(f'Tag "{column}"', values, "{} ({:,})")  # a value is often a number itself
    line(f"  Protocol {loaded.protocol.name} ({loaded.protocol.fingerprint}); accuracy: {loaded.accuracy}")


def _print_counts(heading: str, counts: Counter[str], form: str) -> None:
    commonest = ", ".join(form.format(*entry) for entry in counts.most_common(_LISTED))
    line(f"  {heading} ({len(counts):,}): {commonest}{', …' if len(counts) > _LISTED else ''}")


def _print_prompt(item: Item, prompt: Prompt) -> None:
    line(f"\n── Item {item.id} " + "─" * 40, "dim")
    for turn in prompt.chat or ():
        line(f"[{turn.role}] {turn.text}")
    shared = len({option.context for option in prompt.options}) == 1
    if shared:
        line(("[user] " if prompt.chat is not None else "") + prompt.options[0].context)
    if prompt.generation:
        ends = [*map(repr, prompt.generation.stop), *["the end of its turn"] * prompt.generation.whole_turn]
        line(f"  The model writes until {' or '.join(ends) or 'it ends the text'}.", "dim")
        if right_answers := item.accepted if item.answer is None else [item.choices[item.answer]]:
            line(f"  ✓ {' | '.join(right_answers)}", "green")
        return
    for index, option in enumerate(prompt.options):
        several = item.choices and item.answer is None
        right = item.choices[index] in item.accepted if several else index == (item.answer or 0)
        line(
            f"  {'✓' if right else ' '} {'' if shared else option.context + ' + '}{option.continuation!r}",
            "green" if right else "",
        )
