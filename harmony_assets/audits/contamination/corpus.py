"""A corpus's files, and their text in pieces of bounded size, however long a file's lines are."""

import bz2
import codecs
import gzip
import json
import lzma
import os
import re
import stat
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import IO, Any

from harmony_assets.audits.contamination.markup import without_markup
from harmony_assets.tabular.decoding import binary_format, stream_encoding

PIECE = 2**18  # bytes: what the scan makes of one stays in the processor's cache
UNPACKERS: dict[str | None, Callable[[IO[bytes]], Any]] = {
    "gzip": gzip.open,
    "zstd": lambda file: import_module("pyarrow").CompressedInputStream(file, "zstd"),
    "bzip2": bz2.open,
    "xz": lzma.open,
}
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_JSON_START = re.compile(r'[\s\ufeff\[]*\{\s*"')
_OPEN_ESCAPE = re.compile(r"(\\u[dD][89abAB]\w\w)?(\\(u\w{0,3})?)?\Z")
_NO_ESCAPE = re.compile(r"\\(?![/bfnrt]|u[0-9a-fA-F]{4})")


@dataclass(frozen=True)
class File:
    """A corpus file, with what tells whether it has changed."""

    path: str
    size: int
    modified: int
    mode: int  # so that a file which has been made readable counts as changed


@dataclass
class Listing:
    """The files of a corpus, and the paths that are not read."""

    files: list[File] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)  # why a path cannot be read
    hidden: list[str] = field(default_factory=list)  # such as .git, which are left out

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def list_corpus(paths: Iterable[str]) -> Listing:
    """List the files under these paths. Links are followed, and what two paths lead to is listed once."""
    listing, seen = Listing(), set()
    waiting = [Path(path) for path in paths][::-1]
    while waiting:
        path = waiting.pop()
        try:
            facts = path.stat()
            if (real := os.path.realpath(path)) in seen:
                continue
            seen.add(real)
            if stat.S_ISDIR(facts.st_mode):
                inside = sorted(path.iterdir(), reverse=True)
                listing.hidden += [str(entry) for entry in inside if entry.name.startswith(".")]
                waiting += [entry for entry in inside if not entry.name.startswith(".")]
            elif stat.S_ISREG(facts.st_mode):
                listing.files.append(File(str(path), facts.st_size, facts.st_mtime_ns, facts.st_mode))
            else:
                listing.problems[str(path)] = "it is a pipe or a device, not a file"
        except OSError as error:
            listing.problems[str(path)] = (error.strerror or str(error)).lower()
    return listing


class UnreadableError(Exception):
    """A file cannot be read. The message is the reason, to follow the file's name."""


def read_text(path: Path, doubt: Callable[[str], None], piece: int = PIECE) -> Iterator[str]:
    """Yield the text of a plain, JSON, compressed or Parquet file. `doubt` is told what may be misread."""
    import pyarrow as pa

    try:
        with ExitStack() as stack:
            file = stack.enter_context(path.open("rb"))
            kind = binary_format(file.read(16))
            file.seek(0)
            if kind == "parquet":
                yield from without_markup(_parquet(file, piece))
                return
            unpack = UNPACKERS.get(kind)
            texts = _decoded(stack.enter_context(unpack(file)) if unpack else file, doubt, piece)
            first = next(texts, "")
            is_json = _JSON_SUFFIXES & {suffix.lower() for suffix in path.suffixes} or _JSON_START.match(
                first
            )
            texts = chain([first], texts)
            yield from without_markup(_unescaped(texts) if is_json else texts)
    except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None)
        raise UnreadableError(reason.lower() if reason else "it is damaged or cut short") from error


def _decoded(stream: IO[bytes], doubt: Callable[[str], None], piece: int) -> Iterator[str]:
    """Decode a stream. Bytes that are not UTF-8 become surrogates, which `normalize` reads as cp1252."""
    data = stream.read(max(piece, 16))
    encoding = stream_encoding(data)
    errors = "surrogateescape" if encoding == "utf_8" else "replace"
    sample = data[:8192].decode(encoding, errors)
    if binary_format(data) or len(_CONTROL.findall(sample)) > 1 + len(sample) / 100:
        raise UnreadableError("it is not text, JSONL or Parquet")
    decoder = codecs.getincrementaldecoder(encoding)(errors)
    while data:
        text = decoder.decode(data)
        try:
            text.encode()
        except UnicodeEncodeError:
            doubt("some of it is not UTF-8, and was read as Windows-1252")
        yield text
        data = stream.read(piece)


def _unescaped(texts: Iterable[str]) -> Iterator[str]:
    """JSON with its escapes decoded. It is not parsed, so no record need be whole, valid or small."""
    held = ""
    for text in texts:
        text = (held + text).replace("\\\\", " ").replace('\\"', " ").replace('"', " ")
        unfinished = _OPEN_ESCAPE.search(text, max(len(text) - 12, 0))
        assert unfinished, "it matches the empty end"
        text, held = text[: unfinished.start()], unfinished[0]
        try:
            yield json.loads(f'"{text}"', strict=False)
        except json.JSONDecodeError:
            yield json.loads(f'"{_NO_ESCAPE.sub(" ", text)}"', strict=False)


def _parquet(file: IO[bytes], piece: int) -> Iterator[str]:
    """Yield a Parquet file's text row by row, so that a question stays beside its choices.

    A row group is never read whole.
    """
    import pyarrow.parquet as pq

    table = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
    columns = [field.name for field in table.schema_arrow if _holds_text(field.type)]
    if not columns:
        raise UnreadableError("it has no column of text")
    for number in range(table.num_row_groups):
        group = table.metadata.row_group(number)
        rows = min(max(piece * group.num_rows // max(group.total_byte_size, 1), 1), 256)
        for batch in table.iter_batches(rows, [number], columns, use_threads=False):
            text = " ".join(
                _strings(list(zip(*(column.to_pylist() for column in batch.columns), strict=True)))
            )
            yield from (text[start : start + piece] for start in range(0, len(text), piece))


def _holds_text(kind: Any) -> bool:
    import pyarrow as pa

    if pa.types.is_dictionary(kind):
        return _holds_text(kind.value_type)
    inner = [kind.field(number).type for number in range(kind.num_fields)]
    return any(map(_holds_text, inner)) if inner else bool(re.search("string|binary|json", str(kind)))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, bytes):
        yield value.decode(errors="ignore")
    elif isinstance(value, list | tuple | dict):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _strings(member)
