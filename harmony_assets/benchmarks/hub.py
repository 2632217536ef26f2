"""A data set's rows, from a mirror folder or from the Hugging Face hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks.entry import Entry
from harmony_assets.benchmarks.items import Item
from harmony_assets.errors import HarmonyError, TransientError

# The hub keeps a Parquet copy here of data sets that were published as a loading script.
_PARQUET_BRANCH = "refs/convert/parquet"


def hub_rows(repository: str, config: str, split: str, mirror: Path | None) -> list[dict[str, Any]]:
    """With a mirror, the hub is never asked: a missing file is an error, not a download."""
    if mirror is None:
        return _download(repository, config, split)
    path = mirror / repository / config / f"{split}.parquet"
    if not path.is_file():
        raise HarmonyError(
            f"The data mirror has no file {path}.\n"
            "Put the split there, or unset HARMONY_DATA to download it from the Hugging Face hub."
        )
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return list(pq.read_table(path).to_pylist())
    except (pa.ArrowException, OSError) as error:
        raise HarmonyError(f"{path} is not a readable Parquet file ({error}).\nCopy it again.") from error


def catalog_items(entry: Entry, split: str, mirror: Path | None) -> Iterator[Item]:
    several = not isinstance(entry.config, str)
    for config in [entry.config] if isinstance(entry.config, str) else entry.config:
        for position, row in enumerate(hub_rows(entry.repository, config, split, mirror)):
            try:
                made = entry.item(row, f"{config}-{position}" if several else str(position))
                items = [made] if isinstance(made, Item) else list(made)
            except (KeyError, ValueError, TypeError, AttributeError) as error:
                raise HarmonyError(
                    f"{entry.repository} ({config}, {split}), row {position + 1}: it does not have "
                    f"the data set's usual columns ({error!r}).\nIf it is a mirror's, copy it again."
                ) from error
            yield from (replace(item, group=config) if several else item for item in items)


def _download(repository: str, config: str, split: str) -> list[dict[str, Any]]:
    import datasets

    offline = not _hub_answers(repository)
    try:
        with _quietly(offline=offline):
            try:
                table = datasets.load_dataset(repository, config, split=split)
            except RuntimeError as error:
                if "scripts are no longer supported" not in str(error):
                    raise
                files = {split: f"{config}/{split}/*.parquet"}
                table = datasets.load_dataset(
                    repository, data_files=files, split=split, revision=_PARQUET_BRANCH
                )
    except Exception as error:  # datasets raises a dozen unrelated types
        cause = "it cannot be reached" if offline else str(error).splitlines()[0]
        raise TransientError(
            f"Could not get {repository} from the Hugging Face hub: {cause}.\n"
            "Check the network, or set HARMONY_DATA to a mirror folder that holds "
            f"{repository}/{config}/{split}.parquet."
        ) from error
    return list(table.to_list())


def _hub_answers(repository: str) -> bool:
    """One request, which unlike those of datasets is not retried for half a minute."""
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HfHubHTTPError

    try:
        HfApi().dataset_info(repository, timeout=15)
    except Exception as error:
        return isinstance(error, HfHubHTTPError) and error.response.status_code < 500
    return True


@contextmanager
def _quietly(*, offline: bool) -> Iterator[None]:
    """Offline, datasets goes straight to its cache."""
    import datasets

    before = datasets.config.HF_HUB_OFFLINE, datasets.logging.get_verbosity()
    bars = datasets.is_progress_bar_enabled()
    datasets.config.HF_HUB_OFFLINE = before[0] or offline
    datasets.logging.set_verbosity(datasets.logging.CRITICAL)
    datasets.disable_progress_bars()
    try:
        yield
    finally:
        datasets.config.HF_HUB_OFFLINE = before[0]
        datasets.logging.set_verbosity(before[1])
        if bars:
            datasets.enable_progress_bars()
