"""A task's data: the user's own files, the mirror's copy, or the hub's."""

import glob
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks import hub
from harmony_assets.benchmarks.lm_eval_tasks.finding import Task
from harmony_assets.benchmarks.lm_eval_tasks.library import files_id
from harmony_assets.errors import HarmonyError, TransientError

_FILE_FORMATS = ("json", "csv", "parquet", "text", "arrow")
_BY_SUBJECT = "cais/mmlu"  # the catalog's mirror has its subjects in the one config "all"


class MissingSplitError(HarmonyError):
    """The mirror lacks a split."""


@dataclass
class Data:
    """Where tasks get their rows. With a `mirror`, nothing is downloaded."""

    mirror: Path | None
    _commits: dict[str, str | None] = field(default_factory=dict)

    def id(self, task: Task) -> str | None:
        """An id that changes with a task's data. None if that cannot be told, as of a user's own task."""
        path = task.config.get("dataset_path")
        if task.folder or task.config.get("custom_dataset") or not path or path in _FILE_FORMATS:
            return None
        return files_id(self.mirror / path) if self.mirror else self._commit(path) or None

    def splits(self, task: Task, config: Any, download: Callable[[dict[str, Any]], Any], scratch: str) -> Any:
        """A task's splits by name. `download` is lm-eval's way to get them, from its arguments.

        They lie on disk, as lm-eval's do: a task that shuffles its rows then does so only once. The copy of a
        user's files, which may be private, is in the folder `scratch`.
        """
        path, arguments = config.dataset_path, dict(config.dataset_kwargs or {})
        arguments.pop("trust_remote_code", None)
        if config.custom_dataset:
            if self.mirror and not task.folder:
                raise _unmirrored(task, "gets its data by code of its own")
            return download(arguments)
        if not isinstance(path, str):
            raise HarmonyError(f"The task {task.name} names no data.\nGive it a dataset_path.")
        local = arguments | {"cache_dir": scratch}
        if path in _FILE_FORMATS:
            return self._from_files(task, local, download)
        if task.folder and any((start / path).is_dir() for start in (Path(task.folder), Path.cwd())):
            config.dataset_path = _located(task, path)
            return _read_locally(local, download)
        if not self.mirror:
            return self._from_hub(task, path, partial(download, arguments))
        if special := sorted(set(arguments) - {"verification_mode"}):
            raise _unmirrored(task, f"reads {path} with {special[0]}")
        return _Mirrored(self.mirror, path, config.dataset_name, scratch)

    def _from_files(self, task: Task, arguments: dict[str, Any], download: Any) -> Any:
        if not (files := arguments.get("data_files")):
            raise HarmonyError(
                f"The task {task.name} names no files.\nGive it dataset_kwargs with data_files."
            )
        arguments["data_files"] = _located(task, files)
        if "://" not in str(files):
            return _read_locally(arguments, download)
        if self.mirror:
            raise _unmirrored(task, "reads its data from a web address")
        return download(arguments)

    def _from_hub(self, task: Task, path: str, download: Callable[[], Any]) -> Any:
        if self._commit(path) is not None:
            return download()
        try:
            with hub.quietly(offline=True):
                return download()
        except Exception as error:  # datasets raises a dozen unrelated types
            raise TransientError(
                f"Could not get {path}, the data of {task.name}: the Hugging Face hub cannot be reached.\n"
                "Check the network, or set HARMONY_DATA to a mirror folder that holds it."
            ) from error

    def _commit(self, repository: str) -> str | None:
        if repository not in self._commits:
            self._commits[repository] = hub.latest_commit(repository)
        return self._commits[repository]


def _unmirrored(task: Task, how: str) -> HarmonyError:
    return HarmonyError(
        f"The task {task.name} {how}, which the data mirror cannot stand in for.\n"
        "Unset HARMONY_DATA to download it."
    )


def _read_locally(arguments: dict[str, Any], download: Callable[[dict[str, Any]], Any]) -> Any:
    with hub.quietly(offline=True):
        return download(arguments)


def _located(task: Task, files: Any) -> Any:
    """Paths or patterns made absolute. They start beside the task's file, or in the current folder."""
    if isinstance(files, dict):
        return {split: _located(task, part) for split, part in files.items()}
    if isinstance(files, list):
        return [_located(task, part) for part in files]
    if "://" in files:
        return files
    starts = Path(task.folder or "."), Path.cwd()
    paths = list(dict.fromkeys(str((start / Path(files).expanduser()).resolve()) for start in starts))
    there = [path for path in paths if Path(path).exists() or glob.glob(path, recursive=True)]  # noqa: PTH207
    if len(there) != 1:
        fault = f"could be {' or '.join(there)}" if there else f"is not at {' or '.join(paths)}"
        raise HarmonyError(f"The data of the task {task.name} {fault}.\nGive the task its absolute path.")
    return there[0]


class _Mirrored(dict[str, Any]):
    """A data set's splits in the mirror, each read when it is first needed."""

    def __init__(self, mirror: Path, repository: str, config: str | None, scratch: str) -> None:
        root, self._subject = mirror / repository, None
        if config is None:
            config = root.name if (root / root.name).is_dir() else "default"
        if repository == _BY_SUBJECT and not (root / config).is_dir():
            self._subject, config = config, "all"
        self._folder, self._scratch = root / config, scratch

    def __missing__(self, split: str) -> Any:
        import datasets
        import pyarrow.parquet as pq

        if not (file := self._folder / f"{split}.parquet").is_file():
            raise MissingSplitError(
                f"The data mirror has no file {file}.\nPut it there, or unset HARMONY_DATA to download it."
            )
        table = pq.read_table(file, filters=self._subject and [("subject", "==", self._subject)])
        datasets.Dataset(table, fingerprint=split).save_to_disk(copy := f"{self._scratch}/{split}")
        return self.setdefault(split, datasets.load_from_disk(copy))
