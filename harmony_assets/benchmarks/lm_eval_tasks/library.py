"""The installed lm-eval: where it is, how it is called, and a cache of what is slow to get from it."""

import io
import json
import logging
import os
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import cache, lru_cache
from importlib import metadata, util
from pathlib import Path
from typing import Any

from harmony_assets.benchmarks.hub import write_cache
from harmony_assets.errors import HarmonyError
from harmony_assets.ids import content_id

_RELEASES = (0, 4, 13), (0, 5)  # as the extra has them
_INSTALL = "In Harmony's folder, run: pip install '.[lm-eval]'"
_IN_USE = threading.RLock()


def package() -> Path:
    """lm-eval's folder, found without importing it."""
    found = util.find_spec("lm_eval")
    if not (found and found.origin):
        raise HarmonyError(f"lm-eval's tasks need lm-eval, which is not installed.\n{_INSTALL}")
    if not _RELEASES[0] <= tuple(map(int, re.findall(r"\d+", version())[:3])) < _RELEASES[1]:
        raise HarmonyError(f"Harmony cannot run the tasks of lm-eval {version()}.\n{_INSTALL}")
    return Path(found.origin).resolve().parent


@cache
def version() -> str:
    return metadata.version("lm_eval")


@cache
def rules_id() -> str:
    """An id of lm-eval's release, and of its own filters and metrics: it is often a clone that is edited."""
    files = (file for part in ("api", "filters") for file in sorted((package() / part).glob("*.py")))
    return content_id(version(), [file.read_bytes().hex() for file in files])


def files_id(folder: Path) -> str:
    """An id that changes when a file under the folder does. It reads none of them."""
    files = []
    for root, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if name != "__pycache__"]
        for path in (f"{root}/{name}" for name in names):
            with suppress(OSError):
                status = os.stat(path)  # noqa: PTH116, for 15,000 files
                files.append((path, status.st_size, status.st_mtime_ns))
    return content_id(sorted(files))


@cache
def _code_id() -> str:
    return content_id(files_id(package()), files_id(Path(__file__).parent))


def cached(key: object, data_id: str | None, make: Callable[[], Any]) -> Any:
    """What `make` gives, from a file while lm-eval and the data stay the same. With no `data_id`, afresh."""
    if data_id is None:
        return make()
    from huggingface_hub import constants

    file = Path(constants.HF_ASSETS_CACHE) / "harmony" / f"lm-eval-{content_id(key)}.json"
    state = [_code_id(), data_id]
    with suppress(OSError, ValueError, LookupError, TypeError):
        if (held := json.loads(file.read_bytes()))["state"] == state:
            return held["value"]
    value = make()
    write_cache(file, {"state": state, "value": value})
    return value


@contextmanager
def swapped(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@contextmanager
def calling(what: str, way_out: str) -> Iterator[None]:
    """Run lm-eval's code or a task's in silence, and turn a failure to do `what` into a message."""
    package()
    log = logging.getLogger("lm_eval")
    with _IN_USE, ExitStack() as stack:
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        stack.enter_context(redirect_stdout(io.StringIO()))
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        try:
            from lm_eval import utils

            stack.enter_context(swapped(utils, "apply_template", _filled))
            yield
        except HarmonyError:
            raise
        except Exception as error:  # a task is a program, and can fail in any way
            cause = " ".join(str(error).split())[:300].rstrip(".")
            if isinstance(error, ImportError):
                way_out = "Install the package that the task needs, or correct the name."
            raise HarmonyError(
                f"lm-eval cannot {what} ({type(error).__name__}: {cause}).\n{way_out}"
            ) from error


def _filled(template: str, doc: dict[str, Any]) -> str:
    """A task's template, filled in. lm-eval would compile it again for every item."""
    return str(_compiled(template).render(**doc))


@lru_cache(maxsize=256)
def _compiled(template: str) -> Any:
    from lm_eval import utils

    return utils.env.from_string(template)
