"""From a model's name to its files and its identity, without importing torch."""

import hashlib
import json
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id
from harmony_assets.models.base import ModelIdentity, ModelSettings, Precision
from harmony_assets.models.hf import files
from harmony_assets.models.hf.files import FilePolicy, Layout, read_layout
from harmony_assets.models.progress import step_in_name, trainer_progress
from harmony_assets.models.reasoning import provides_for_reasoning

if TYPE_CHECKING:
    from harmony_assets.models.hf.hub import Tokenizer

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@[\w][\w./-]*)?")
_SNAPSHOT = re.compile(r".*/models--([^/]+)/snapshots/([0-9a-f]{40})")
_SHA256 = re.compile(r"[0-9a-f]{64}")
_WORTH_REMEMBERING = 8 << 20  # bytes; smaller files are hashed in milliseconds
# Keys of a config that change no answer, and so stay out of the id.
_BOOKKEEPING = {"_name_or_path", "_commit_hash", "transformers_version", "use_cache", "dtype", "torch_dtype"}
_ADAPTER_BOOKKEEPING = {"base_model_name_or_path", "revision", "peft_version", "inference_mode"}


@dataclass(frozen=True, kw_only=True)
class Checkpoint(ModelIdentity):
    """A model's files on this machine.

    Its id comes from the content of the weights, config, adapter and tokenizer, wherever they lie.
    Its parameters are unknown for pickled or quantised weights, and an adapter's are not counted.
    """

    folder: Path  # the whole model, or the adapter's base
    adapter: Path | None
    tokenizer: Path
    borrowed_tokenizer: bool  # it has none, and uses the one in the settings
    pickled: bool
    own_code: bool

    @property
    def is_there(self) -> bool:
        return all(folder.is_dir() for folder in (self.folder, self.adapter, self.tokenizer) if folder)


@dataclass(frozen=True, kw_only=True)
class Borrowed(ModelIdentity):
    """A model in its owner's memory. It has no files, and can be run only while it is borrowed."""

    model: Any = field(compare=False, repr=False)
    tokenizer: Any = field(compare=False, repr=False)


@dataclass(frozen=True)
class _Part:
    """A folder whose files have been checked, and what its id is made from."""

    folder: Path
    settings: dict[str, Any]
    content: list[str]
    parameters: int | None = None
    own_code: bool = False
    precision: Precision | None = None


class _NeedsHubError(Exception):
    """The rest cannot be checked without the network."""


def locate(source: str, settings: ModelSettings, digests: Path, *, encoder: bool = False) -> Checkpoint:
    """Find a folder, `org/name` or `org/name@revision`, downloading what is missing.

    `digests` is a folder in which the hashes of large files are remembered.
    An `encoder` is to embed text, and so need not be a model that predicts it.
    """
    with _reading(source):
        folder = _folder(source)
        layout = read_layout(folder, source) if folder else Layout(source)
        return _identify(layout, FilePolicy.of(settings, encoder=encoder), digests, source)


def locate_artifacts(folder: Path, source: str, settings: ModelSettings, digests: Path) -> Checkpoint:
    """The checkpoint in `folder`, or the only one below it, under the name `source`."""
    with _reading(source):
        layout = read_layout(folder.resolve(), source, search=True)
        return _identify(layout, FilePolicy.of(settings), digests, source)


def check_folder(folder: Path, settings: ModelSettings) -> None:
    """Refuse a folder that cannot be loaded, or not yet. Reads only headers, and never asks the hub."""
    with _reading(str(folder)), suppress(_NeedsHubError):
        _parts(read_layout(folder, str(folder)), FilePolicy.of(settings), str(folder), online=False)


def resolve_on_worker(checkpoint: Checkpoint, settings: ModelSettings, digests: Path) -> Checkpoint:
    """Find, on this machine, a checkpoint that another machine located.

    Folders must lie at the same paths, with the same content. What came from the hub is downloaded.
    """
    main = checkpoint.adapter or checkpoint.folder
    base = checkpoint.folder if checkpoint.adapter else None
    tokenizer = None if checkpoint.tokenizer == main else checkpoint.tokenizer
    layout = Layout(_on_worker(main), base and _on_worker(base), tokenizer and _on_worker(tokenizer))
    with _reading(checkpoint.source):
        local = _identify(layout, FilePolicy.of(settings), digests, checkpoint.source)
    if local.id != checkpoint.id:
        raise HarmonyError(
            f"The files in {main} are not those of {checkpoint.source} that the run read.\n"
            "Give every machine the same files there, and score it again."
        )
    return replace(checkpoint, folder=local.folder, adapter=local.adapter, tokenizer=local.tokenizer)


def _on_worker(folder: Path) -> Path | str:
    """The folder if it is here, or else the hub's name for the snapshot that it was."""
    if os.path.isdir(folder):  # noqa: PTH112 - Path.is_dir raises where a parent may not be read
        return folder
    if snapshot := _SNAPSHOT.fullmatch(folder.as_posix()):
        return f"{snapshot[1].replace('--', '/')}@{snapshot[2]}"
    raise HarmonyError(f"There is no folder {folder}.\nMount it at that path on every machine.")


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HarmonyError(
            f"{source} could not be read: {error}. Check the path and its permissions."
        ) from error


def _identify(layout: Layout, policy: FilePolicy, digests: Path, source: str) -> Checkpoint:
    """Check a layout's files, fetching those on the hub, and hash them into the checkpoint's id."""
    model, adapter, tokenizer, borrowed = _parts(layout, policy, source, online=True)

    def hashes(*parts: _Part) -> dict[str, str]:
        return {name: file_digest(part.folder / name, digests) for part in parts for name in part.content}

    # As text, because a config may hold Infinity (Mamba 2's does), which an id may not.
    identity: list[object] = [json.dumps(model.settings, sort_keys=True), hashes(model, tokenizer)]
    if adapter:
        identity += [json.dumps(adapter.settings, sort_keys=True), hashes(adapter)]
    main, architecture = (adapter or model).folder, model.settings.get("model_type")
    on_hub = isinstance(layout.main, str) and not _folder(layout.main)
    step, tokens_seen = trainer_progress(main)
    return Checkpoint(
        id=content_id(*identity),
        folder=model.folder,
        architecture=architecture if isinstance(architecture, str) else None,
        parameters=None if model.settings.get("quantization_config") else model.parameters,
        revision=main.name if on_hub else None,
        source=source,
        pickled=files.is_pickle(model.content[0]),
        own_code=model.own_code,
        precision=model.precision,
        adapter=adapter.folder if adapter else None,
        tokenizer=tokenizer.folder,
        borrowed_tokenizer=borrowed,
        step=step,
        named_step=step_in_name(str(layout.main).partition("@")[2] if on_hub else main.name),
        tokens_seen=tokens_seen,
        thinks=provides_for_reasoning(files.chat_template(tokenizer.folder, source)),
    )


def _parts(
    layout: Layout, policy: FilePolicy, source: str, *, online: bool
) -> tuple[_Part, _Part | None, _Part, bool]:
    """The model, its adapter, its tokenizer, and whether that is the one in the settings."""

    def place(name: Path | str, tokenizer: "Tokenizer", role: str = "") -> Path:
        try:
            return name if isinstance(name, Path) else _place(name, policy, tokenizer, online)
        except HarmonyError as error:
            if not role:
                raise
            raise type(error)(f"The {role} of {source} cannot be had. {error}") from error

    main = place(layout.main, "optional" if layout.tokenizer or policy.tokenizer else "required")
    adapter, base = None, main
    if (main / files.ADAPTER_CONFIG).is_file():
        adapter, named = _adapter(main, policy, source)
        base = place(layout.base or named, "optional", "base model")
    model = _model(base, policy, f"{source}: its base model" if adapter else source)
    own = [*([place(layout.tokenizer, "only", "tokenizer")] if layout.tokenizer else []), main, base]
    chosen = next((folder for folder in own if files.has_tokenizer(_names(folder))), None)
    if chosen is None and policy.tokenizer:
        lent = place(policy.tokenizer, "only", "configured tokenizer")
        return model, adapter, _Part(lent, {}, files.tokenizer_files(_names(lent), policy.tokenizer)), True
    chosen = chosen or main
    return model, adapter, _Part(chosen, {}, files.tokenizer_files(_names(chosen), source)), False


def _folder(name: str) -> Path | None:
    path = Path(name).expanduser() if name.startswith("~/") else Path(name)
    if path.is_file():
        raise HarmonyError(f"{name} is a file. Name the folder that holds config.json and the weights.")
    return path.resolve() if name and path.is_dir() else None


def _place(name: str, policy: FilePolicy, tokenizer: "Tokenizer", online: bool) -> Path:
    """The folder for a name: itself, or the hub's snapshot."""
    if folder := _folder(name):
        return folder
    repo = re.sub(r"^hf://(models/(?=.+/))?", "", name)
    if not _HUB_ID.fullmatch(repo):
        raise HarmonyError(
            f'There is no folder "{name}". Name a folder written by save_pretrained, '
            "or a model on the Hugging Face hub as org/name or org/name@revision."
        )
    if not online:
        raise _NeedsHubError
    from harmony_assets.models.hf.hub import snapshot

    return snapshot(repo, policy, tokenizer=tokenizer)


def _names(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir() if path.is_file()}


def _model(folder: Path, policy: FilePolicy, source: str) -> _Part:
    """Check a whole model's folder."""
    names = _names(folder)
    if files.ADAPTER_CONFIG in names:
        raise HarmonyError(f"{source} is itself a PEFT adapter. Merge that one first (merge_and_unload).")
    files.require_config(names, source)
    config = files.read_json(folder / files.CONFIG, source)
    files.require_causal(config, source, policy)
    own_code = files.needs_own_code(config, policy, source)
    entry = files.weights_entry(names, policy, source)
    if config.get("transformers_weights", entry) != entry:
        raise HarmonyError(
            f'{source}: remove "transformers_weights" from config.json, so that {entry} is used.'
        )
    weights = files.weight_files(folder / entry, source)
    parameters = _check_weights([folder / name for name in weights], source)
    settings = {key: config[key] for key in config.keys() - _BOOKKEEPING}
    if ends := files.further_end_tokens(folder, config, source):
        settings[files.GENERATION_CONFIG] = ends
    code = files.code_files(names) if own_code else []
    return _Part(folder, settings, [*weights, *code], parameters, own_code, files.own_precision(config))


def _adapter(folder: Path, policy: FilePolicy, source: str) -> tuple[_Part, str]:
    """A PEFT adapter, and the name that it gives its base."""
    entry = files.adapter_entry(_names(folder), policy, source)
    config = files.read_json(folder / files.ADAPTER_CONFIG, source)
    files.require_causal_adapter(config, source)
    _check_weights([folder / entry], source)
    # PEFT writes its sets of module names in an order that changes from run to run.
    settings = {
        key: sorted(map(str, value)) if key.endswith("modules") and isinstance(value, list) else value
        for key, value in config.items()
        if key not in _ADAPTER_BOOKKEEPING
    }
    base, revision = str(config.get("base_model_name_or_path") or ""), config.get("revision")
    return _Part(folder, settings, [entry]), f"{base}@{revision}" if revision and not _folder(base) else base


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


def file_digest(path: Path, memos: Path) -> str:
    """The file's SHA-256. That of a large file is kept in `memos` until the file changes."""
    path = path.resolve()
    if path.parent.name == "blobs" and _SHA256.fullmatch(path.name):
        return path.name  # the hub's cache names large files by their digest
    stat = path.stat()
    if stat.st_size < _WORTH_REMEMBERING:
        return _hash(path)
    # A copy can keep the size and mtime of what it overwrites, but not the ctime.
    memo = memos / content_id(str(path), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    with suppress(OSError, ValueError):
        if _SHA256.fullmatch(digest := memo.read_text()):
            return digest
    digest = _hash(path)
    with suppress(OSError):  # a full disk only costs the next call its speed
        memos.mkdir(parents=True, exist_ok=True)
        memo.write_text(digest)  # a torn write fails the pattern above
    return digest


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
