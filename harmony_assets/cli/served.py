"""What `harmony score` takes and says for served models: their options, a dry run, and the bill."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from harmony_assets.cli.output import line, print_json, print_table, say
from harmony_assets.presentation.tables import number

if TYPE_CHECKING:
    from harmony_assets.models.served.meter import Meter
    from harmony_assets.pipeline.dry_run import Work


def _option(words: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=words, rich_help_panel="Served models", **more)


BaseUrl = Annotated[str | None, _option("The address of -m openai:NAME, such as http://127.0.0.1:8000/v1.")]
Revision = Annotated[str | None, _option("Which weights it has now: any word, or a models:/ URI.")]
Concurrency = Annotated[int | None, _option("Requests at once. 16 by default.", metavar="N")]
InputPrice = Annotated[float | None, _option("Of a million tokens read.")]
OutputPrice = Annotated[float | None, _option("Of a million tokens written.")]
Budget = Annotated[float | None, _option("Stop once this much is spent. The answers are kept.")]
AllowPrivate = Annotated[
    bool,
    _option("Send a private benchmark to that address, though it is off this machine.", "--allow-private"),
]
DryRun = Annotated[bool, _option("Estimate the requests, tokens and cost, and send no item.", "--dry-run")]


def print_work(work: Sequence["Work"], *, as_json: bool) -> None:
    if as_json:
        print_json(list(map(asdict, work)))
        return
    headers = ["model", "benchmark", "protocol", "prompts left", "tokens read", "written, at most", "cost"]
    rows = []
    for one in work:
        figures = ["runs here", "", ""]
        if sent := one.estimate:
            cost = "–" if sent.most_cost is None else f"{number(sent.least_cost)} to {number(sent.most_cost)}"
            figures = [f"about {sent.read_tokens:,}", f"{sent.written_tokens:,}", cost]
        model = one.model if one.role == "scored" else f"the judge of {one.model}"
        rows.append([model, one.benchmark, one.protocol, f"{one.prompts:,}", *figures])
    print_table(headers, rows, right=headers[3:])
    line("\nNo item was sent. Tokens are estimated from the prompts' lengths.", "dim")


def say_what_was_spent(meter: "Meter") -> None:
    if meter.requests:
        cost = "" if meter.cost is None else f", which cost {meter.cost:.4g} at your prices"
        tokens = f"{meter.read:,} tokens read and {meter.written:,} written"
        say(f"Requests answered: {meter.requests:,}, with {tokens}{cost}.", "dim")
