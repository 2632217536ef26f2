"""What the harnesses' readers share: reading their JSON and its fields, and telling who wrote a file."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.decoding import binary_format, decode, decode_or_warn, read_bytes, stream_encoding
from harmony_assets.tabular.documents import NOT_JSON, check_json_size, json_rows
from harmony_assets.tabular.table import plain, within_memory

Json = dict[str, Any]
STAMP = r"\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d(?:\.\d+)?"
WAIT_OR_COPY = "If it is still being written, wait; else copy it again."
CUT_SHORT = "The last line is cut short, and is left out"
Kind = Literal["lm-eval", "inspect", "lighteval", "helm", "promptfoo", "results", "table"]
_HEAD = 2**17  # bytes
_BY_KEYS: tuple[tuple[Kind, tuple[str, ...]], ...] = (
    ("helm", (r'"adapter_spec"\s*:', r'"request_states"\s*:')),
    ("inspect", (r'"eval"\s*:\s*\{', r'"task_id"\s*:', r'"status"\s*:')),
    ("promptfoo", (r'\A\s*\{\s*"evalId"\s*:', r'"results"\s*:\s*\{')),
    ("promptfoo", (r'\A\s*\{\s*"results"\s*:\s*\{\s*"(version"\s*:\s*\d|results"\s*:\s*\[)',)),
    ("promptfoo", (r'"provider"\s*:\s*\{\s*"id"', r'"(testIdx|gradingResult)"\s*:', r'"success"\s*:')),
    ("results", (r'\A\s*\{\s*"(results|config_general)"\s*:\s*\{',)),
    ("lm-eval", (r'"doc_id"\s*:', r'"doc"\s*:\s*\{', r'"(filtered_)?resps"\s*:')),
    ("results", (r'"results"\s*:\s*\{', r'"(versions|configs?|config_general)"\s*:\s*\{')),
)


def read_json(path: Path, encoding: str | None = None) -> Any:
    return parse_json(decode_or_warn(read_bytes(path), path, encoding), path)


def parse_json(content: str | bytes, source: object) -> Any:
    try:
        if isinstance(content, bytes):
            content = content.decode("utf-8-sig", "surrogatepass")
        check_json_size(content, source)
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        line = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        why = getattr(error, "msg", "it is nested too deep, or is not text").removesuffix(" at")
        raise HarmonyError(f"{source}{line}: {NOT_JSON} ({why}).\n{WAIT_OR_COPY}") from None


def read_records(path: Path, encoding: str | None) -> tuple[list[Json], list[str]]:
    """The objects of JSON Lines or of one array, and notes. A last line that was cut short is left out."""
    data = read_bytes(path)
    if data.startswith(b"{") and b"\n" in data and not encoding:
        data = data[:-3] + re.sub(rb"[\xc2-\xf4][\x80-\xbf]{0,2}\Z", b"", data[-3:])  # cut within a letter
    content, notes = decode(data, path, encoding)
    rows = json_rows(content, str(path), json.JSONDecoder())
    if len(rows) > 1 and NOT_JSON in (rows[-1].problem or "") and not content.rstrip(" ").endswith("}\n"):
        rows, notes = rows[:-1], (*notes, f"{CUT_SHORT}: {path.name}.")
    if broken := next((row for row in rows if row.problem), None):
        raise HarmonyError(f"{path}, {broken.place}: {broken.problem}.\n{WAIT_OR_COPY}")
    return [row.cells for row in rows], list(notes)


@contextmanager
def expecting_layout(harness: str, source: object) -> Iterator[None]:
    """Turn the errors caused by valid JSON of another shape than the harness writes into a message."""
    try:
        with within_memory(source):
            yield
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        why = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:100]
        raise HarmonyError(
            f"{source} is not laid out as {harness} writes its logs ({why}).\n"
            "Copy it again, or export its results as a table of model, item and score."
        ) from error


def iso_time(stamp: str) -> str:
    """The ISO time of a stamp in a file's name, which has dashes for colons."""
    return stamp[:11] + stamp[11:].replace("-", ":")


def as_text(value: object) -> str:
    """A scalar as text that can be stored: a model may write half of a character. Anything else is ""."""
    return (
        str(value).encode(errors="replace").decode().strip() if isinstance(value, str | int | float) else ""
    )


def field(doc: Mapping[str, Any], names: Sequence[str]) -> Any:
    """The first of these fields that is filled, whatever its case and punctuation."""
    filled = {plain(name): value for name, value in doc.items() if value not in (None, "", [])}
    return next((filled[name] for name in names if name in filled), None)


def comparable_settings(value: Any) -> Any:
    """Settings for a fingerprint: without what is unset, or a function's address in memory."""
    if isinstance(value, dict):
        return {
            key: comparable_settings(inner) for key, inner in value.items() if inner not in (None, "", [], {})
        }
    if isinstance(value, list):
        return [comparable_settings(inner) for inner in value]
    if isinstance(value, float):
        return f"{value:.12g}"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", str(value))


def kind_of(path: Path) -> Kind:
    """Which harness wrote a file, by its name or else by its start, since people rename files.

    Whatever is no harness's is taken for a table, whose reader explains what is wrong with it.
    """
    if path.suffix.lower() == ".eval":
        return "inspect"
    if re.fullmatch(rf"details_.+_{STAMP}\.parquet", path.name):
        return "lighteval"
    if re.fullmatch(rf"samples_.+_{STAMP}\.jsonl(\.gz)?", path.name):
        return "lm-eval"
    head = _head(path)
    return next((kind for kind, keys in _BY_KEYS if all(re.search(key, head) for key in keys)), "table")


def _head(path: Path) -> str:
    """The start of a file's text, or nothing if it is binary or cannot be read."""
    try:
        with path.open("rb") as file:
            data = file.read(_HEAD)
        if binary_format(data) == "gzip":
            with gzip.open(path) as stream:
                data = stream.read(_HEAD)
    except (OSError, EOFError, zlib.error):
        return ""
    return "" if binary_format(data) else data.decode(stream_encoding(data), "replace").lstrip("\ufeff")
