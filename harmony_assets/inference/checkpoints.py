"""From a model's name to its files and its identity, without importing torch."""

import json
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.inference import files
from harmony_assets.inference.digests import file_digest
from harmony_assets.inference.options import LoadOptions

__all__ = ["Checkpoint", "LoadOptions", "locate"]

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@[\w][\w./-]*)?")
_BOOKKEEPING = {"_name_or_path", "_commit_hash", "transformers_version", "use_cache", "dtype", "torch_dtype"}


@dataclass(frozen=True)
class Checkpoint:
    """A model's files on this machine."""

    id: str  # from the content of the weights, config and tokenizer, wherever they lie
    folder: Path
    family: str | None  # the config's model_type
    parameters: int | None  # unknown for pickled or quantised weights
    revision: str | None  # the hub's commit
    source: str = ""  # as the user named it
    pickled: bool = False
    own_code: bool = False

    @property
    def name(self) -> str:
        """What to call it in a message."""
        return self.source or str(self.folder)


def locate(source: str, options: LoadOptions, digests: Path) -> Checkpoint:
    """Find a folder, `org/name` or `org/name@revision`, downloading what is missing.

    `digests` is a folder in which the hashes of large files are remembered.
    """
    path = Path(source).expanduser() if source.startswith("~/") else Path(source)
    try:
        if source and path.is_dir():
            return _inspect(path.resolve(), None, options, digests, source)
        if path.is_file():
            raise HarmonyError(f"{source} is a file. Name the folder that holds config.json and the weights.")
        if not _HUB_ID.fullmatch(source):
            raise HarmonyError(
                f'There is no folder "{source}". Name a folder written by save_pretrained, '
                "or a model on the Hugging Face hub as org/name or org/name@revision."
            )
        from harmony_assets.inference.hub import snapshot

        folder = snapshot(source, options)
        return _inspect(folder, folder.name, options, digests, source)
    except OSError as error:
        raise HarmonyError(
            f"{source} could not be read: {error}. Check the path and its permissions."
        ) from error


def _inspect(
    folder: Path, revision: str | None, options: LoadOptions, digests: Path, source: str
) -> Checkpoint:
    names = {path.name for path in folder.iterdir() if path.is_file()}
    files.require_config(names, source)
    config = files.read_json(folder / files.CONFIG, source)
    files.require_causal(config, source)
    own_code = files.needs_own_code(config, options, source)
    entry = files.weights_entry(names, options, source)
    if config.get("transformers_weights", entry) != entry:
        raise HarmonyError(
            f'{source}: remove "transformers_weights" from config.json, so that {entry} is used.'
        )
    weights = files.weight_files(folder / entry, source)
    parameters = _check_weights([folder / name for name in weights], source)
    content = [
        *weights,
        *files.tokenizer_files(names, source),
        *(files.code_files(names) if own_code else ()),
    ]
    # As text, because a config may hold Infinity (Mamba 2's does), which an id may not.
    settings = json.dumps({key: config[key] for key in config.keys() - _BOOKKEEPING}, sort_keys=True)
    family = config.get("model_type")
    return Checkpoint(
        id=content_id(settings, {name: file_digest(folder / name, digests) for name in content}),
        folder=folder,
        family=family if isinstance(family, str) else None,
        parameters=None if config.get("quantization_config") else parameters,
        revision=revision,
        source=source,
        pickled=files.is_pickle(entry),
        own_code=own_code,
    )


def _check_weights(paths: list[Path], source: str) -> int | None:
    """Make sure every file is whole, and count the parameters where headers tell."""
    for path in paths:
        if not path.is_file() or (path.suffix == ".bin" and _is_cut_archive(path)):
            raise files.unfinished(path, source)
    if paths[0].suffix == ".bin":
        return None
    return sum(files.count_parameters(path, source) for path in paths)


def _is_cut_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) in (b"PK", b"") and not zipfile.is_zipfile(path)
