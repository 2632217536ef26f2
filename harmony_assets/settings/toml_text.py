"""Parsing a settings file, with keys in any case and advice on the usual mistakes."""

import re
import tomllib
from typing import Any

from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.decoding import decode_or_warn

_PATH_KEY = re.compile(r"path|.*_file|folders")
# Tables whose keys are users' names.
_NAMED = ("benchmarks", "models", "weights", "chance", "item_counts", "replicates")
_SYNTAX = (
    'Fix it: text stands in straight quotes ("), true and false are in lower case, and spaces are plain.'
)
_QUOTES = "Write a path with backslashes in single quotes, such as 'C:\\data\\quiz.csv'."


def parse_toml(data: bytes, source: object) -> dict[str, Any]:
    """Parse TOML. Keys come back in lower case, with _ for -, but for names of benchmarks and models."""
    try:
        content = decode_or_warn(data, source)
    except HarmonyError as error:  # no option names this file's encoding
        raise HarmonyError(f"{str(error).splitlines()[0]}\nSave the file as UTF-8.") from None
    try:
        return dict(_with_plain_keys(tomllib.loads(content), source))
    except (ValueError, RecursionError) as error:
        number = re.search(r"line (\d+)", str(error))
        backslash = number and "\\" in content.split("\n")[int(number[1]) - 1]
        raise HarmonyError(
            f"{source} cannot be read: {error}.\n{_QUOTES if backslash else _SYNTAX}"
        ) from None


def _with_plain_keys(value: Any, source: object, under: str = "") -> Any:
    """Normalize the keys below the key `under`, and refuse a path whose backslash became an escape."""
    if isinstance(value, list):
        inside = "" if under in _NAMED else under  # [[watch.models]] has settings for keys
        return [_with_plain_keys(entry, source, inside) for entry in value]
    if isinstance(value, str) and _PATH_KEY.fullmatch(under) and re.search(r"[\b\t\n\f\r]", value):
        raise HarmonyError(f"{source}: a backslash in {under} = {value!r} was read as an escape.\n{_QUOTES}")
    if not isinstance(value, dict):
        return value
    table: dict[str, Any] = {}
    for key, inner in value.items():
        name = key if under in _NAMED else key.lower().replace("-", "_")
        if name in table:
            raise HarmonyError(f"{source} sets {name} twice, spelt in two ways.\nRemove one.")
        table[name] = _with_plain_keys(inner, source, "" if under in _NAMED else name)
    return table
