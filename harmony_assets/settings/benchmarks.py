"""A `[benchmarks.NAME]` table: a benchmark of the user's own."""

from harmony_assets.settings.section import FilePath, Section


class BenchmarkEntry(Section):
    path: FilePath
    private: bool | None = None  # None: as it was last marked
