"""Bring a model from the Hugging Face hub into its local cache."""

import errno
import glob
import re
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Literal

import httpx2
from huggingface_hub import HfApi, errors, snapshot_download, try_to_load_from_cache

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.models.hf import files

_TIMEOUT_WITH_COPY = 3.0  # seconds to wait for the hub when the cache could answer instead
_TIMEOUT = 15.0
_COMMIT = re.compile(r"[0-9a-f]{40}")
_SIGNS = (files.ADAPTER_CONFIG, files.CONFIG, "tokenizer_config.json", "tokenizer.json")

Tokenizer = Literal["required", "optional", "only"]
Fetch = Callable[[list[str]], Path]
Needed = Callable[[Collection[str], Fetch], list[str]]


def snapshot(source: str, policy: files.FilePolicy, *, tokenizer: Tokenizer = "required") -> Path:
    """The cache's folder for `org/name[@revision]`, which is named after its commit.

    The hub is asked once where the revision points, since branches move. If it cannot be
    reached, the cached copy is used.
    """
    repo, _, revision = source.partition("@")
    revision = revision or "main"
    cached, needed = None, partial(_needed, policy=policy, tokenizer=tokenizer, source=source)
    try:
        cached = _cached(repo, revision)
        if cached and _COMMIT.fullmatch(revision) and _is_complete(cached, needed):
            return cached
        runnable = partial(files.require_runnable, policy=policy, source=source)
        return _download(repo, revision, cached, needed, runnable)
    except (httpx2.HTTPError, OSError, errors.HFValidationError) as error:
        explained = _explain(error, source)
        if isinstance(explained, TransientError) and cached and _is_complete(cached, needed):
            return cached
        raise explained from error


def _cached(repo: str, revision: str) -> Path | None:
    """The cache's folder for this revision, if it has any of a model's files."""
    paths = (try_to_load_from_cache(repo, name, revision=revision) for name in _SIGNS)
    return next((Path(path).parent for path in paths if isinstance(path, str)), None)


def _is_complete(folder: Path, needed: Needed) -> bool:
    names = {path.name for path in folder.iterdir() if path.is_file()}
    try:
        return names.issuperset(needed(names, lambda _: folder))
    except HarmonyError:
        return False


def _download(
    repo: str, revision: str, cached: Path | None, needed: Needed, runnable: Callable[[Path], None]
) -> Path:
    """Ask the hub where the revision points, and fetch the needed files that the cache lacks.

    `runnable` is given the config before any weights are fetched, and may refuse the model.
    """
    # Unlike a download, this request is not retried for minutes when there is no network.
    info = HfApi().model_info(repo, revision=revision, timeout=_TIMEOUT_WITH_COPY if cached else _TIMEOUT)

    def fetch(names: list[str]) -> Path:
        if cached and cached.name == info.sha and all((cached / name).is_file() for name in names):
            return cached
        if files.CONFIG in names and files.has_weights(names):
            runnable(fetch([files.CONFIG]) / files.CONFIG)
        # By revision, not commit: that records where the branch points, for use offline.
        patterns = [glob.escape(name) for name in names]
        return Path(snapshot_download(repo, revision=revision, allow_patterns=patterns))

    return fetch(needed({file.rfilename for file in info.siblings or ()}, fetch))


def _needed(
    names: Collection[str], fetch: Fetch, policy: files.FilePolicy, tokenizer: Tokenizer, source: str
) -> list[str]:
    """The files to have. Whatever can be refused is refused before the weights are fetched."""
    if tokenizer == "only":
        # The config can be what tells transformers the tokenizer's class.
        return [*files.tokenizer_files(names, source), *({files.CONFIG} & set(names))]
    words = files.tokenizer_files(names, source) if files.has_tokenizer(names) else []
    if files.ADAPTER_CONFIG in names:
        return [files.ADAPTER_CONFIG, files.adapter_entry(names, policy, source), *words]
    files.require_config(names, source)
    config = files.read_json(fetch([files.CONFIG]) / files.CONFIG, source)
    files.require_causal(config, source, policy)
    files.needs_own_code(config, policy, source)
    code = files.code_files(names) if policy.trust_remote_code else []
    entry = files.weights_entry(names, policy, source)
    if tokenizer == "required":
        files.tokenizer_files(names, source)
    shards = files.weight_files(fetch([entry]) / entry, source) if entry.endswith(".json") else []
    return [files.CONFIG, entry, *shards, *words, *code, *({files.GENERATION_CONFIG} & set(names))]


def _explain(error: BaseException, source: str) -> HarmonyError:
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    if isinstance(error, errors.GatedRepoError) or status == 403:
        return HarmonyError(
            f"{source} is gated, closed to your token, or misspelt. Ask for access on its page on the "
            "Hugging Face hub, then log in with `hf auth login` or set HF_TOKEN."
        )
    if isinstance(error, errors.RevisionNotFoundError):
        repo, _, revision = source.partition("@")
        return HarmonyError(
            f'{repo} has no revision "{revision}". Name one of its branches, tags or commits.'
        )
    if isinstance(error, errors.HFValidationError) or status in (400, 401, 404, 410):
        return HarmonyError(
            f"{source} is neither a folder nor a model on the Hugging Face hub. Check the spelling "
            "(org/name); if the model is private, log in with `hf auth login` or set HF_TOKEN."
        )
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EACCES, errno.EROFS):
        kind = TransientError if error.errno == errno.ENOSPC else HarmonyError
        return kind(f"{source} could not be saved: {error.strerror}. Set HF_HOME to a folder with room.")
    if isinstance(error, errors.OfflineModeIsEnabled):
        return TransientError(
            f"{source} is not in the Hugging Face cache, and HF_HUB_OFFLINE is set. "
            "Unset it to download the model, or name a local folder."
        )
    cause = f"HTTP {status}" if status else type(error).__name__
    return TransientError(
        f"{source} is not in the Hugging Face cache, and the hub could not be reached ({cause}). "
        "Check the network and try again, or name a local folder."
    )
