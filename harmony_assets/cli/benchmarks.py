"""`harmony benchmarks`"""

from harmony_assets.benchmarks.catalog import CATALOG
from harmony_assets.benchmarks.entry import Entry
from harmony_assets.cli import options
from harmony_assets.cli.output import print_json, print_table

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


def benchmarks(as_json: options.Json = False) -> None:
    """List the benchmarks that can be named, with their sources, licences and credit."""
    from harmony_assets.settings.config import load_config
    from harmony_assets.settings.workspace import Workspace

    rows = sorted([_QUARTET, *(_row(name, entry) for name, entry in CATALOG.items())])
    for name, own in load_config(Workspace.find().config_file).benchmarks.items():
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
