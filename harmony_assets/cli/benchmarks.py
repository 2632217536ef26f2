"""`harmony benchmarks`"""

from harmony_assets.benchmarks.catalog import CATALOG
from harmony_assets.cli import options
from harmony_assets.cli.output import print_json, print_table

_QUARTET = ("quartet", "in the package", "", "cloze", "acc", "as Harmony", "Model-written for Harmony")
_COLUMNS = ("name", "source", "split", "protocol", "accuracy", "licence", "credit")


def benchmarks(as_json: options.Json = False) -> None:
    """List the benchmarks that can be named, with their sources, licences and credit."""
    from harmony_assets.settings.config import load_config
    from harmony_assets.settings.workspace import Workspace

    rows = [_QUARTET]
    for name, entry in sorted(CATALOG.items()):
        source = f"{entry.repository} {entry.config}" if isinstance(entry.config, str) else entry.repository
        rows.append(
            (
                name,
                source.removesuffix(" default"),
                entry.split,
                entry.protocol.name,
                entry.accuracy,
                entry.licence,
                entry.credit,
            )
        )
    for name, own in load_config(Workspace.find().config_file).benchmarks.items():
        rows.append(
            (
                name,
                own.path or own.hub or own.base or "",
                own.split or "",
                "yours",
                "",
                own.licence,
                own.credit,
            )
        )
    if as_json:
        print_json([dict(zip(_COLUMNS, row, strict=True)) for row in rows])
    else:
        print_table(_COLUMNS, rows)
