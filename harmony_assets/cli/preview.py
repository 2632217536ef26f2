"""`harmony preview`"""

from collections import Counter
from string import ascii_uppercase
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from harmony_assets.benchmarks.items import Item
from harmony_assets.benchmarks.spec import BenchmarkOptions
from harmony_assets.cli import options
from harmony_assets.cli.benchmark_options import with_benchmark_options
from harmony_assets.cli.output import line, print_json, say
from harmony_assets.prompts import Prompt

if TYPE_CHECKING:
    from harmony_assets.benchmarks.loading import Benchmark

_LISTED = 8


@with_benchmark_options
def preview(
    benchmark: Annotated[str, Argument(metavar="FILE", help="A file, a folder or a benchmark's name.")],
    show: Annotated[int, Option(min=0, help="How many prompts to print.")] = 2,
    as_json: options.Json = False,
    *,
    benchmark_options: BenchmarkOptions,
) -> None:
    """Show how a file is understood and the exact prompt, without loading a model."""
    from harmony_assets.pipeline.benchmarks import find_spec, read_benchmark
    from harmony_assets.pipeline.session import Session

    session = Session()
    loaded = read_benchmark(session, find_spec(session, benchmark, **benchmark_options.given()))
    if as_json:
        print_json([_as_json(item) for item in loaded.items])
    else:
        _print_reading(loaded)
        for item in loaded.items[:show]:
            _print_prompt(item, loaded.protocol.render(item))
    if loaded.skipped:
        more = ["…"] if len(loaded.skipped) > _LISTED else []
        say(
            "\n".join([f"Rows left out: {len(loaded.skipped):,}", *loaded.skipped[:_LISTED], *more]), "yellow"
        )


def _as_json(item: Item) -> dict[str, Any]:
    always = ("id", "question", "choices", "answer", "group")
    return {name: value for name, value in vars(item).items() if name in always or value}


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
        counts = (f"{name} {count:,}" for name, count in groups.most_common(_LISTED))
        line(f"  Groups ({len(groups)}): {', '.join(counts)}{', …' if len(groups) > _LISTED else ''}")
    line(f"  Protocol {loaded.protocol.name} ({loaded.protocol.fingerprint}); accuracy: {loaded.accuracy}")


def _print_prompt(item: Item, prompt: Prompt) -> None:
    line(f"\n── Item {item.id} " + "─" * 40, "dim")
    for turn in prompt.chat or ():
        line(f"[{turn.role}] {turn.text}")
    shared = len({option.context for option in prompt.options}) == 1
    if shared:
        line(("[user] " if prompt.chat is not None else "") + prompt.options[0].context)
    if prompt.generation:
        line(f"  The model writes until {' or '.join(map(repr, prompt.generation.stop))}.", "dim")
        line(f"  ✓ {' | '.join(item.accepted)}", "green")
        return
    for index, option in enumerate(prompt.options):
        right = index == item.answer
        line(
            f"  {'✓' if right else ' '} {'' if shared else option.context + ' + '}{option.continuation!r}",
            "green" if right else "",
        )
