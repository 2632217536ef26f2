"""A column's value for each of a pair's items. An item keeps only its group, so the data is read again."""

from functools import cached_property
from pathlib import Path

from harmony_assets.analysis.subject import Subject
from harmony_assets.benchmarks.catalog import CATALOG
from harmony_assets.benchmarks.columns.reading import Reading
from harmony_assets.benchmarks.columns.values import UnusableColumnError, column_values
from harmony_assets.benchmarks.loading import read_data
from harmony_assets.benchmarks.spec import HUB_PREFIX, is_exported
from harmony_assets.errors import HarmonyError
from harmony_assets.pipeline.defined import defined_spec
from harmony_assets.pipeline.names import is_gone
from harmony_assets.store.names import benchmark_specs
from harmony_assets.tabular.table import plain, quoted


def is_group(column: str) -> bool:
    return plain(column) == "group"


class Source:
    """The data that a pair's benchmark was read from."""

    def __init__(self, subject: Subject) -> None:
        self._subject, self._name = subject, subject.pair.benchmark
        self._spec = defined_spec(subject.session, benchmark_specs(subject.session.store)[self._name])

    @property
    def out_of_reach(self) -> str | None:
        """Why the data cannot be read again, which leaves only the column `group`. None if it can."""
        if self._spec.is_logged:
            return f"The items of {self._name} came from imported logs"
        if is_gone(self._spec.dataset):
            return f"The file of {self._name} is gone"
        return f"{self._name} was exported by Harmony" if is_exported(self._spec) else None

    @property
    def version(self) -> object:
        """A value that changes when the files are edited or read another way. It does not read them."""
        dataset, mirror = self._spec.dataset, self._subject.session.workspace.mirror
        root = Path(dataset) if self._spec.is_file else None
        if mirror and dataset in CATALOG:
            root = mirror / CATALOG[dataset].repository
        elif mirror and dataset.startswith(HUB_PREFIX):
            root = mirror / dataset.removeprefix(HUB_PREFIX)
        stats = [path.stat() for path in ([root, *sorted(root.rglob("*"))] if root else []) if path.is_file()]
        return self._spec, [(stat.st_size, stat.st_mtime_ns) for stat in stats]

    def values(self, column: str) -> list[str | None]:
        items = self._subject.items
        if is_group(column):
            if not any(item.group for item in items):
                raise UnusableColumnError(f"The items of {self._name} have no groups.\nName another column.")
            return [item.group for item in items]
        if why := self.out_of_reach:
            raise UnusableColumnError(f"{why}, so {quoted(column)} cannot be read.\nOnly `group` can.")
        return column_values(self._reading, items, column, self._name, private=self._subject.pair.private)

    @cached_property
    def _reading(self) -> Reading:
        try:
            return read_data(self._spec, self._subject.session.workspace.mirror)
        except HarmonyError as error:
            if not self._subject.pair.private:
                raise
            raise type(error)(
                f"The private benchmark {self._name} cannot be read.\n`harmony preview` says why."
            ) from None
