"""What a person can say about a file, where its reading is not plain."""

from dataclasses import dataclass

from harmony_assets.benchmarks.options import option


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    skip_invalid: bool | None = option("Leave bad rows out, and count them.")
