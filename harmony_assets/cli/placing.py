"""The commands that go from a weak spot to other text: `place`, `mix`, `choose`, `draft` and `accept`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from harmony_assets.benchmarks.options import ReadOptions
from harmony_assets.cli import options
from harmony_assets.cli.output import line, print_json, print_table, say
from harmony_assets.presentation.excerpts import excerpts
from harmony_assets.presentation.tables import number
from harmony_assets.text import counted

if TYPE_CHECKING:
    from harmony_assets.placing.place import Placement
    from harmony_assets.placing.pool import Pool

_ROWS, _WIDTH = 20, 100

Model = Annotated[str, Option("--model", "-m", help="A scored model.")]
Benchmark = Annotated[str, Option("--benchmark", "-b", help="A benchmark that it has a result on.")]
Files = Annotated[
    list[Path], Argument(help="JSONL, Parquet or text with an example to a line, or folders of them.")
]
TextColumns = Annotated[
    list[str] | None,
    Option(
        "--text-column", help="The field that holds the text. Repeatable. By default, all but ids and tags."
    ),
]
Encoding = Annotated[str | None, Option(help="The files' encoding, where it is not Unicode.")]
SkipInvalid = Annotated[bool, Option("--skip-invalid", help="Leave bad rows out, and count them.")]
Spots = Annotated[
    list[int] | None,
    Option(
        "--spot", metavar="N", help="A weak spot or lag to aim at. Repeatable. By default, all weak spots."
    ),
]
Subdomains = Annotated[
    list[int] | None, Option("--subdomain", "-s", metavar="N", help="A subdomain to aim at. Repeatable.")
]


@options.with_options(
    "read_options", ReadOptions, {ReadOptions: "How the file is read"}, without=["answers_file"]
)
def place(
    file: Annotated[Path, Argument(help="Items or documents: a table, or text with one to a line.")],
    model: Model,
    benchmark: Benchmark,
    as_json: options.Json = False,
    *,
    read_options: ReadOptions,
) -> None:
    """Give new items or documents their subdomain, weak spot and expected score. No answers are needed."""
    from harmony_assets.pipeline.session import Session
    from harmony_assets.placing.landmarks import Landmarks
    from harmony_assets.placing.place import place_items, read_file

    reading = read_file(file.expanduser(), read_options)
    placements = place_items(Landmarks(Session(), model, benchmark), reading)
    say(" ".join(reading.notes), "dim")
    _say_skipped(len(reading.skipped))
    if as_json:
        print_json(list(map(asdict, placements)))
        return
    briefs = excerpts([item.question for item in reading.items[:_ROWS]], _WIDTH)
    rows = [
        [
            one.id,
            brief,
            _home(one),
            one.weak_spot or "",
            number(one.expected_score, ".0%"),
        ]
        for one, brief in zip(placements, briefs, strict=False)
    ]
    print_table(["id", "text", "subdomain", "weak spot", "expected"], rows, right=["expected"])
    if len(placements) > _ROWS:
        line(f"… {len(placements) - _ROWS:,} more, with --json", "dim")
    line()
    for sentence in _summary(placements):
        line(sentence)


def _home(placement: "Placement") -> str:
    return "(unlike the benchmark)" if placement.unfamiliar else placement.subdomain_name or ""


def _summary(placements: Sequence["Placement"]) -> list[str]:
    expected = [one.expected_score for one in placements if one.expected_score is not None]
    spots = Counter(one.weak_spot for one in placements if one.weak_spot)
    strange, same = sum(one.unfamiliar for one in placements), sum(bool(one.same_as) for one in placements)
    sentences = [f"In a weak spot: {spots.total():,} of {counted(len(placements), 'text')}."]
    sentences += [f'  "{name}": {count:,}' for name, count in spots.most_common()]
    if expected:
        sentences.append(f"Expected score of those that were placed: {sum(expected) / len(expected):.0%}.")
    if strange:
        sentences.append(f"Unlike anything in the benchmark, and so not placed: {strange:,}.")
    if same:
        sentences.append(f"Already in the benchmark: {same:,}.")
    return sentences


def _say_skipped(count: int) -> None:
    if count:
        say(f"Bad rows left out: {count:,}.", "yellow")


def _pool(files: list[Path], columns: list[str] | None, encoding: str | None, skip_invalid: bool) -> "Pool":
    from harmony_assets.placing.pool import Pool

    return Pool(files, columns or (), encoding, skip_invalid)


def mix(
    files: Files,
    model: Model,
    benchmark: Benchmark,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    skip_invalid: SkipInvalid = False,
    as_json: options.Json = False,
) -> None:
    """Say how much of a training mix falls in each weak spot and subdomain, beside the model's score."""
    from harmony_assets.cli.progress import showing_progress
    from harmony_assets.pipeline.session import Session
    from harmony_assets.placing.landmarks import Landmarks
    from harmony_assets.placing.mix import divide_mix

    session, pool = Session(), _pool(files, text_columns, encoding, skip_invalid)
    with showing_progress(session):
        divided = divide_mix(Landmarks(session, model, benchmark), pool)
    _say_skipped(pool.skipped)
    if as_json:
        print_json(asdict(divided))
        return
    headers = ["part", "name", "score", "examples", "of the mix", "of its text", "of the benchmark"]
    rows = [
        [f"{part.kind} {part.number}", part.name, f"{part.score:.1%}", f"{part.examples:,}"]
        + [f"{share:.1%}" for share in (part.share, part.text_share, part.benchmark_share)]
        for part in divided.parts
    ]
    print_table(headers, rows, right=headers[2:])
    line()
    line(
        f"Unlike anything in the benchmark: {divided.unfamiliar:,} of {counted(divided.examples, 'example')}."
    )
    if divided.overlapping:
        line(
            f"Examples that hold one of its items, and would spoil its score: {divided.overlapping:,}.",
            "yellow",
        )


def choose(
    files: Files,
    model: Model,
    benchmark: Benchmark,
    out: Annotated[
        Path, Option("--out", "-o", metavar="FILE", help="Write them here: .jsonl, .parquet or .txt.")
    ],
    count: Annotated[int, Option("--count", "-n", min=1, metavar="N", help="How many to choose.")] = 1000,
    spots: Spots = None,
    subdomains: Subdomains = None,
    text_columns: TextColumns = None,
    encoding: Encoding = None,
    skip_invalid: SkipInvalid = False,
    as_json: options.Json = False,
) -> None:
    """Choose the training examples that are nearest to a model's weak spots, and never a benchmark's item."""
    from harmony_assets.cli.progress import showing_progress
    from harmony_assets.errors import HarmonyError
    from harmony_assets.pipeline.session import Session
    from harmony_assets.placing.choose import choose_examples
    from harmony_assets.placing.landmarks import Landmarks
    from harmony_assets.placing.pool import check_output, write_examples

    session, pool, out = Session(), _pool(files, text_columns, encoding, skip_invalid), out.expanduser()
    check_output(out, pool)
    with showing_progress(session):
        landmarks = Landmarks(session, model, benchmark)
        choice = choose_examples(landmarks, pool, landmarks.targets(spots or (), subdomains or ()), count)
    left_out = (
        f"Of {counted(choice.examples, 'example')}, {choice.overlapping:,} overlap the benchmark and "
        f"{choice.unfamiliar:,} are unlike anything in it."
    )
    if not choice.chosen:
        raise HarmonyError(
            f"There is nothing to choose. {left_out}\nGive another pool, or check --text-column."
        )
    write_examples(out, [candidate.example for candidate in choice.chosen])
    _say_skipped(pool.skipped)
    targets = [
        {"kind": target.kind, "number": target.number, "name": target.name, "score": target.score}
        | {"chosen": len(depths), "inside": sum(depth >= 0 for depth in depths)}
        for at, target in enumerate(choice.targets)
        for depths in [[one.depth for one in choice.chosen if one.target == at]]
    ]
    if as_json:
        chosen = [
            {"file": one.example.file, "place": one.example.place, "target": one.target, "depth": one.depth}
            for one in choice.chosen
        ]
        counts = {
            name: getattr(choice, name)
            for name in ("examples", "overlapping", "unfamiliar", "near_duplicates")
        }
        print_json({**counts, "targets": targets, "chosen": chosen})
        return
    headers = ["part", "name", "score", "chosen", "inside it"]
    rows = [
        [
            f"{row['kind']} {row['number']}",
            row["name"],
            f"{row['score']:.1%}",
            f"{row['chosen']:,}",
            f"{row['inside']:,}",
        ]
        for row in targets
    ]
    print_table(headers, rows, right=headers[2:])
    line()
    line(f"{left_out} Those were left out, and so were {counted(choice.near_duplicates, 'near-duplicate')}.")
    if 2 * sum(one.depth >= 0 for one in choice.chosen) < len(choice.chosen):
        line("Most of the chosen lie outside their parts: the pool has little that is like them.", "yellow")
    line(f"Wrote {counted(len(choice.chosen), 'example')} to {out}, the nearest first.", "bold")


def draft(
    model: Model,
    benchmark: Benchmark,
    out: Annotated[
        Path, Option("--out", "-o", metavar="FILE", help="The review sheet to write: .xlsx or .csv.")
    ],
    writer: Annotated[
        str | None, Option(metavar="MODEL", help="The model that writes. By default, drafts.model.")
    ] = None,
    count: Annotated[int, Option("--count", "-n", min=1, metavar="N", help="How many to ask for.")] = 20,
    spots: Spots = None,
    subdomains: Subdomains = None,
    seed: Annotated[int, Option(metavar="N", help="Which of the spot's items the writer is shown.")] = 0,
) -> None:
    """Have a model write new items for a weak spot, and put those that the scored model misses on a sheet."""
    from harmony_assets.cli.progress import showing_progress
    from harmony_assets.cli.served import say_what_was_spent
    from harmony_assets.drafting.drafts import draft_items
    from harmony_assets.drafting.sheet import check_sheet, write_sheet
    from harmony_assets.pipeline.session import Session
    from harmony_assets.placing.landmarks import Landmarks

    check_sheet(out := out.expanduser())
    session = Session(overrides={"drafts.model": writer})
    with showing_progress(session):
        landmarks = Landmarks(session, model, benchmark)
        drafts = draft_items(landmarks, landmarks.targets(spots or (), subdomains or ()), count, seed)
    say_what_was_spent(session.meter)
    fates = {
        "not a whole item": drafts.unreadable,
        "a copy of the benchmark's or of another": drafts.copies,
        "answered rightly": drafts.answered,
        "not answered by the server, or not marked": drafts.untried,
        "missed": len(drafts.missed),
    }
    line(f"{drafts.writer} wrote {counted(drafts.asked, 'draft')} for {landmarks.pair.model}.")
    for fate, total in fates.items():
        if total:
            line(f"  {fate}: {total:,}")
    if not drafts.missed:
        line("There is nothing to review. Ask for more, with another --seed, or from a stronger --writer.")
        return
    write_sheet(out, drafts)
    line(
        f"Wrote those that were missed to {out}. A miss may be the writer's mistake, so check each answer.",
        "bold",
    )
    line("Put accept or reject in the column verdict, and give the sheet to `harmony accept`.")


def accept(
    sheet: Annotated[Path, Argument(help="A sheet of `harmony draft`, with its verdicts filled in.")],
    into: Annotated[
        Path, Option(metavar="FILE", help="The benchmark that they join, a .jsonl. It may be new.")
    ],
    benchmark: Annotated[
        str | None, Option("--benchmark", "-b", help="Begin the new file with this scored benchmark's items.")
    ] = None,
) -> None:
    """Add the drafts that you accepted on a review sheet to a benchmark, marked as model-written."""
    from harmony_assets.drafting.sheet import accept_items
    from harmony_assets.pipeline.request import known_benchmark
    from harmony_assets.pipeline.session import Session
    from harmony_assets.store.names import stored_benchmark

    store = Session().store if benchmark else None
    start = stored_benchmark(store, known_benchmark(store, benchmark)).items if store and benchmark else ()
    done = accept_items(sheet.expanduser(), into.expanduser(), start)
    line(f"Added {counted(done.added, 'item')} to {into}." if done.added else "No item was added.", "bold")
    others = {
        "Already there": done.already_there,
        "Rejected": done.rejected,
        "Without a verdict": done.unreviewed,
    }
    for fate, total in others.items():
        if total:
            line(f"{fate}: {total:,}.")
