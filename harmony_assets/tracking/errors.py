"""What goes wrong in a call to MLflow, as errors for people, and how long such a call may take.

Left to itself, MLflow's client retries a dead server for four minutes, and a silent one for twenty. Harmony
keeps what it could not send and tries again later, so its own calls get one short try.
"""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import requests
from mlflow.environment_variables import MLFLOW_HTTP_REQUEST_MAX_RETRIES, MLFLOW_HTTP_REQUEST_TIMEOUT
from mlflow.exceptions import MlflowException

from harmony_assets.errors import HarmonyError, TransientError
from harmony_assets.tracking.links import without_password

SILENT_SECONDS = 12  # before an upload, MLflow may spend another 6 on asking what the server supports
PAUSE_SECONDS = 60  # for which a silent server is left alone, so that a command waits for it only once

_impatient = ContextVar("impatient", default=False)
_silent_until: dict[str, float] = {}  # by address


class RefusedError(TransientError):
    """MLflow answered, and will not do it until someone changes the user's rights."""


def _set_own_default(variable: Any, value: int) -> None:
    """Give one of MLflow's settings another default, which holds only inside `mlflow_errors`.

    The client takes these from the environment alone, which other threads and child processes share.
    """
    usual = variable.get
    variable.get = lambda: value if _impatient.get() and variable.name not in os.environ else usual()


_set_own_default(MLFLOW_HTTP_REQUEST_TIMEOUT, SILENT_SECONDS)
_set_own_default(MLFLOW_HTTP_REQUEST_MAX_RETRIES, 0)


@contextmanager
def mlflow_errors(uri: str, *, patient: bool = False) -> Iterator[None]:
    """Turn whatever MLflow's stores raise into one `TransientError`, and keep its logging quiet.

    With `patient`, requests keep MLflow's own timeout and retries.
    """
    if time.monotonic() < _silent_until.get(uri, 0):
        raise _silent(uri)
    logger = logging.getLogger("mlflow")
    level, token = logger.level, _impatient.set(not patient)
    logger.setLevel(logging.ERROR)
    try:
        yield
    except HarmonyError:
        raise
    except Exception as error:
        if _caused_by(error, TimeoutError):
            _silent_until[uri] = time.monotonic() + PAUSE_SECONDS
            raise _silent(uri) from error
        raise _explained(error, without_password(uri)) from error
    finally:
        logger.setLevel(level)
        _impatient.reset(token)


def http_status(error: Exception) -> int | None:
    """The status with which a server answered, if the error is such an answer."""
    if isinstance(error, requests.HTTPError) and error.response is not None:  # from an artifact's transfer
        return int(error.response.status_code)
    return error.get_http_status_code() if isinstance(error, MlflowException) else None


def _silent(uri: str) -> TransientError:
    seconds = os.environ.get(MLFLOW_HTTP_REQUEST_TIMEOUT.name, SILENT_SECONDS)
    return TransientError(
        f"MLflow at {without_password(uri)} does not answer within {seconds} seconds. "
        f"If it is only slow, set {MLFLOW_HTTP_REQUEST_TIMEOUT.name} to more."
    )


def _explained(error: Exception, address: str) -> TransientError:
    reason = without_password(str(error) or type(error).__name__).splitlines()[0][:300]
    if _caused_by(error, ConnectionError):
        return TransientError(f"MLflow at {address} does not answer.")
    if http_status(error) == 401:
        return TransientError(
            f"MLflow at {address} does not let you in: the credentials are missing or wrong. "
            "Set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
        )
    if http_status(error) == 403 or isinstance(error, PermissionError):  # artifacts may be in a shared folder
        return RefusedError(f"MLflow at {address} refused: {reason}\nAsk its admin for the rights.")
    return TransientError(f"MLflow at {address} failed: {reason}")


def _caused_by(error: BaseException | None, kind: type[Exception]) -> bool:
    return error is not None and (
        isinstance(error, kind)
        or any(_caused_by(other, kind) for other in {error.__cause__, error.__context__})
    )
