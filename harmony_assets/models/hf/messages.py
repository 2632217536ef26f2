"""What transformers says: keeping it quiet, and quoting its errors."""

import contextlib
import warnings
from collections.abc import Iterator
from logging import CRITICAL

from transformers.utils import logging


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Silence transformers for a while, then put the caller's settings back."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            logging.disable_progress_bar()
            yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            with warnings.catch_warnings(action="ignore"):
                logging.enable_progress_bar()


def cause_of(error: Exception) -> str:
    """The first line of an error, to stand in a sentence."""
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
