"""A `[benchmarks.NAME]` table: a benchmark of the user's own."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, get_args

from harmony_assets.benchmarks.catalog import CATALOG, PACKAGED
from harmony_assets.benchmarks.options import with_absolute_paths
from harmony_assets.benchmarks.spec import HUB_PREFIX, BenchmarkOptions, BenchmarkSpec
from harmony_assets.settings.section import listed

_SEVERAL = {field.name for field in fields(BenchmarkOptions) if tuple[str, ...] in get_args(field.type)}


def with_lists(options: Any) -> Any:
    """One text may stand where several can be given."""
    if not isinstance(options, dict):
        return options
    return {name: listed(value) if name in _SEVERAL else value for name, value in options.items()}


@dataclass(frozen=True, kw_only=True)
class BenchmarkEntry(BenchmarkOptions):
    path: str | None = None
    hub: str | None = None
    config: str = "default"
    base: str | None = None  # a name from the catalog
    private: bool | None = None  # None: as it was last marked
    licence: str = ""
    credit: str = ""

    def __post_init__(self) -> None:
        if sum(bool(source) for source in (self.path, self.hub, self.base)) != 1:
            raise ValueError("Give it exactly one of path, hub and base")
        if self.base and self.base not in (*CATALOG, *PACKAGED):
            raise ValueError(f'Its base "{self.base}" is not a name that `harmony benchmarks` lists')

    def spec(self, home: Path) -> BenchmarkSpec:
        """Relative paths start at `home`."""
        on_disk = self.path and str((home / Path(self.path).expanduser()).resolve())
        dataset = on_disk or self.base or f"{HUB_PREFIX}{self.hub}/{self.config}"
        return with_absolute_paths(BenchmarkSpec(dataset, **self.given()), home)
