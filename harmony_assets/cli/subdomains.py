"""`harmony freeze` and `harmony export`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harmony_assets.cli.output import line


def freeze(
    name: Annotated[str, Argument(help="What to call the set: small letters, digits, - and _.")],
    model: Annotated[str, Option("--model", "-m", help="The scored model whose subdomains are kept.")],
    benchmarks: Annotated[
        list[str] | None,
        Option("--benchmark", "-b", help="Repeatable. By default, all that it was scored on."),
    ] = None,
    replace: Annotated[
        bool, Option("--replace", help="Replace what the name already holds for these benchmarks.")
    ] = False,
) -> None:
    """Keep a model's subdomains under a name, for `score --subdomains` and `compare --subdomains`."""
    from harmony_assets.pipeline import frozen
    from harmony_assets.pipeline.request import stored_pairs
    from harmony_assets.pipeline.session import Session

    session = Session()
    divisions = frozen.freeze(
        session.store, name, stored_pairs(session, model, benchmarks or ()), replace=replace
    )
    session.store.publish()
    for part in divisions:
        line(
            f"{name} holds the {len(part.subdomains)} subdomains of {part.model} on {part.benchmark} "
            f"({len(part.items):,} items)."
        )


def export(
    name: Annotated[str, Argument(help="A frozen set. The view `frozen_sets` lists them.")],
    out: Annotated[Path, Option("--out", "-o", metavar="FILE", help="The JSON file to write.")],
) -> None:
    """Write a frozen set of subdomains to a file for others. It holds no item's text."""
    from harmony_assets.pipeline import frozen
    from harmony_assets.pipeline.session import Session

    written = frozen.export(Session().store, name, out)
    line(f"Wrote {name}, for {', '.join(part.benchmark for part in written.benchmarks)}, to {out}.")
