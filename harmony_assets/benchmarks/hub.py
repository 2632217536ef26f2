"""Get a data set's rows from a mirror or the Hugging Face hub, and make a catalog entry's items."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks.catalog.entry import Entry, HiddenAnswerError, Row
from harmony_assets.benchmarks.items import Item
from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.ids import content_id

# The hub keeps a Parquet copy here of data sets that were published as a loading script.
_PARQUET_BRANCH = "refs/convert/parquet"
_NO_SUCH_PART = ("Unknown split", "not found. Available")  # how datasets lists the splits, and the configs


def hub_rows(repository: str, config: str, split: str, mirror: Path | None) -> list[dict[str, Any]]:
    """The rows of one split. With a mirror the hub is never asked: a missing file is an error."""
    return _reader(repository, mirror)(config, split)


def catalog_items(entry: Entry, split: str, mirror: Path | None) -> Iterator[Item]:
    return (item for item, _ in catalog_rows(entry, split, mirror))


def catalog_rows(entry: Entry, split: str, mirror: Path | None) -> Iterator[tuple[Item, Row]]:
    """Each item of a catalog benchmark, with the row that it was made from."""
    several, read = not isinstance(entry.config, str), _reader(entry.repository, mirror)
    for config in [entry.config] if isinstance(entry.config, str) else entry.config:
        source = f"{entry.repository} ({config}, {split})"
        if not (rows := read(config, split)):
            raise HarmonyError(f"{source} has no rows.\nIf it is a mirror's, copy it again.")
        for position, row in enumerate(rows):
            item_id = f"{config}-{position}" if several else str(position)
            for item in _items(entry, row, item_id, f"{source}, row {position + 1}"):
                yield replace(item, group=config) if several else item, row


def _items(entry: Entry, row: Row, item_id: str, where: str) -> list[Item]:
    try:
        made = entry.item(row, item_id)
        return [_checked(item, entry) for item in ([made] if isinstance(made, Item) else made)]
    except HiddenAnswerError as error:
        raise HarmonyError(
            f"{where}: it has no answer. This split's answers are not public.\n"
            f"Use a split that has them, such as {entry.split}."
        ) from error
    except (LookupError, ValueError, TypeError, AttributeError, SyntaxError) as error:
        cause = f"it has no column {error}" if isinstance(error, KeyError) else str(error)
        raise HarmonyError(
            f"{where} is not in the data set's usual form: {cause}.\nIf it is a mirror's, copy it again."
        ) from error


def _checked(item: Item, entry: Entry) -> Item:
    if not all(
        isinstance(text, str) for text in (item.question, item.passage, *item.choices, *item.accepted)
    ):
        raise ValueError("a cell that should hold text does not")
    if entry.has_key and item.answer is None and not any(item.accepted):
        raise HiddenAnswerError
    if item.answer is not None and not 0 <= item.answer < len(item.choices):
        raise ValueError(f"its answer is not one of its {len(item.choices)} choices")
    return item


def _reader(repository: str, mirror: Path | None) -> Callable[[str, str], list[dict[str, Any]]]:
    """A function that reads a config's split. The hub is asked for its latest commit only once."""
    if mirror is None:
        return partial(_download, repository, latest_commit(repository))
    return partial(_mirrored, mirror, repository)


def _mirrored(mirror: Path, repository: str, config: str, split: str) -> list[dict[str, Any]]:
    path = mirror / repository / config / f"{split}.parquet"
    if not path.is_file():
        splits = sorted(other.stem for other in path.parent.glob("*.parquet"))
        choose = (
            f"Its splits of {repository} are {', '.join(splits)}: name one with --split or --examples-split. "
        )
        raise HarmonyError(
            f"The data mirror has no file {path}.\n{choose if splits else ''}"
            "To use this one, put it there, or unset HARMONY_DATA to download it from the Hugging Face hub."
        )
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path) as file:  # read_table would import pandas
            return list(file.read(use_threads=False).to_pylist())
    except (pa.ArrowException, OSError) as error:
        raise HarmonyError(f"{path} is not a readable Parquet file ({error}).\nCopy it again.") from error


def _download(repository: str, commit: str | None, config: str, split: str) -> list[dict[str, Any]]:
    """A split's rows at the hub's `commit`, which is None if the hub cannot be reached.

    They are cached by commit, because the library `datasets` takes seconds to import, and asks the hub
    several times even for a config that it has.
    """
    if (rows := _cached_rows(repository, config, split, commit)) is None:
        rows = _loaded_rows(repository, config, split, offline=commit is None)
        if commit:
            _cache_rows(repository, config, split, commit, rows)
    return rows


def _cached_rows(repository: str, config: str, split: str, commit: str | None) -> list[dict[str, Any]] | None:
    """The cached rows of this commit or, without a commit, of whichever was downloaded last."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        cached = json.loads(_cache_file(repository, config, split).read_bytes())
        if commit in (None, cached["commit"]):
            return list(cached["rows"])
    return None


def _cache_rows(repository: str, config: str, split: str, commit: str, rows: list[dict[str, Any]]) -> None:
    file = _cache_file(repository, config, split)
    with suppress(OSError):
        file.unlink(missing_ok=True)  # or an older commit's rows would pass for the last, offline
        write_cache(file, {"commit": commit, "rows": rows})


def write_cache(file: Path, value: dict[str, Any]) -> None:
    """Write a cache file whole, unless JSON cannot hold the value or there is no room: it can be remade."""
    draft = file.with_suffix(f".{os.getpid()}")
    with suppress(OSError, ValueError, TypeError):
        if json.loads(text := json.dumps(value)) == value:
            file.parent.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_text(text)
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)


def _cache_file(repository: str, config: str, split: str) -> Path:
    from huggingface_hub import constants

    name = content_id(constants.ENDPOINT, repository, config, split)
    return Path(constants.HF_ASSETS_CACHE) / "harmony" / f"{name}.json"


def _loaded_rows(repository: str, config: str, split: str, *, offline: bool) -> list[dict[str, Any]]:
    try:
        with quietly(offline=offline):
            return list(_load(repository, config, split).to_list())
    except Exception as error:  # datasets raises a dozen unrelated types
        cause = str(error).partition("\n")[0].rstrip(".")
        if isinstance(error, ValueError) and any(sign in cause for sign in _NO_SUCH_PART):
            raise HarmonyError(
                f"{repository} has no {config}/{split}: {cause}.\nName one that it has."
            ) from error
        raise TransientError(
            f"Could not get {repository} from the Hugging Face hub: "
            f"{'it cannot be reached' if offline else cause}.\n"
            "Check the network, or set HARMONY_DATA to a mirror folder that holds "
            f"{repository}/{config}/{split}.parquet."
        ) from error


def _load(repository: str, config: str, split: str) -> Any:
    import datasets

    try:
        return datasets.load_dataset(repository, config, split=split)
    except RuntimeError as error:
        if "scripts are no longer supported" not in str(error):
            raise
    from huggingface_hub import HfApi

    names = HfApi().list_repo_files(repository, repo_type="dataset", revision=_PARQUET_BRANCH)
    parts = {name.rpartition("/")[0] for name in names if name.endswith(".parquet")}
    if f"{config}/{split}" not in parts:
        raise ValueError(f"Unknown split. Should be one of {', '.join(sorted(parts))}")
    files = {split: f"{config}/{split}/*.parquet"}
    return datasets.load_dataset(repository, data_files=files, split=split, revision=_PARQUET_BRANCH)


def latest_commit(repository: str) -> str | None:
    """The data set's latest commit: None if the hub does not answer, and "" if it names none.

    A refusal is raised. Unlike the requests of `datasets`, these are not retried for half a minute.
    """
    from huggingface_hub import HfApi, errors

    try:
        info = HfApi().dataset_info(repository, timeout=15)
        if info.gated:
            HfApi().auth_check(repository, repo_type="dataset")
    except errors.GatedRepoError as error:
        raise HarmonyError(
            f"{repository} is gated, and you do not have access yet.\nAccept its terms at "
            f"https://huggingface.co/datasets/{repository}, then log in with `hf auth login` or set HF_TOKEN."
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise HarmonyError(
            f"The Hugging Face hub has no data set {repository}, or it is private.\nCheck the spelling, "
            "log in with `hf auth login`, or set HARMONY_DATA to a mirror folder that holds it."
        ) from error
    except Exception as error:
        return "" if isinstance(error, errors.HfHubHTTPError) and error.response.status_code < 500 else None
    return info.sha or ""


@contextmanager
def quietly(*, offline: bool) -> Iterator[None]:
    """Silence `datasets` and, if `offline`, send it straight to its cache."""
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
