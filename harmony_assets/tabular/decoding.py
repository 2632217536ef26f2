"""From a file to its bytes, and from bytes to text. Formats and encodings are recognised here alone."""

import gzip
import io
import logging
import math
import re
import zlib
from functools import cache
from pathlib import Path
from typing import Literal

from charset_normalizer import CharsetMatch, from_bytes

from harmony_assets.errors import HarmonyError
from harmony_assets.tabular.table import MAX_BYTES, check_size
from harmony_assets.text import some

BinaryFormat = Literal[
    "gzip",
    "zstd",
    "bzip2",
    "xz",
    "parquet",
    "arrow",
    "arrow stream",
    "zip",
    "xls",
    "pdf",
    "tar",
    "sqlite",
    "pickle",
    "image",
]

_SIGNATURES: dict[BinaryFormat, bytes] = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "parquet": rb"PAR1",
    "arrow": rb"ARROW1",
    "arrow stream": rb"\xff\xff\xff\xff",
    "zip": rb"PK\x03\x04",
    "xls": rb"\xd0\xcf\x11\xe0",
    "pdf": rb"%PDF-",
    "tar": rb"(?s).{257}ustar(?:\x0000|  \0)",
    "sqlite": rb"SQLite format 3\0",
    "pickle": rb"\x80[\x02-\x05]",
    "image": rb"\x89PNG|\xff\xd8\xff",
}
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be", "cp1252"]
# charset_normalizer's `chaos` is about 0 for prose, and 1 to 3 for Cyrillic or Chinese taken for cp1252.
_MOST_CHAOS = 0.5
_NO_LETTER = r"[^\w\x80-\uffff]"
_MOST_SHOWN = 8  # words
_FENCED = re.compile(r"(\s*)```\w*[ \t]*(\n.*\n)```\s*", re.DOTALL)


def binary_format(data: bytes) -> BinaryFormat | None:
    """The format that a file's first bytes announce, if any."""
    return next((name for name, signature in _SIGNATURES.items() if re.match(signature, data)), None)


def read_bytes(path: Path) -> bytes:
    """A whole file, unpacked if it is gzip. One that is over the size limit is refused."""
    try:
        check_size(path, path.stat().st_size)
        with path.open("rb") as file:
            data = file.read() if path.is_file() else file.read(MAX_BYTES + 1)  # a pipe tells no size
        if binary_format(data) == "gzip":
            size = 0
            with gzip.open(io.BytesIO(data)) as stream:  # measured first, so that a bomb is never held
                while chunk := stream.read(2**22):
                    check_size(path, size := size + len(chunk))
                stream.seek(0)
                data = stream.read(size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise HarmonyError(f"{path} is damaged or cut short ({error}).\nCopy it again.") from error
    except OSError as error:
        raise HarmonyError(f"Cannot read {path}: {error.strerror}.\nCheck the path.") from error
    check_size(path, len(data))
    return data


def detect_encoding(data: bytes) -> str:
    """Which of Unicode's encodings the bytes are in, or cp1252. Where none is plausible, it is UTF-8.

    >>> [detect_encoding("Où est le café ?".encode(name)) for name in ("utf-8", "utf-16-be", "cp1252")]
    ['utf_8', 'utf_16_be', 'cp1252']
    """
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    return next((match.encoding for match in matches if _is_plausible(match)), "utf_8")


def _is_plausible(match: CharsetMatch) -> bool:
    """Whether to accept a reading. Left alone, the library takes some short UTF-8 for cp1252 or UTF-16."""
    if match.bom or match.encoding == "utf_8":
        return True
    if match.chaos >= _MOST_CHAOS:
        return False
    if match.encoding == "cp1252":  # not if any of it is UTF-8, whose accents would all come out wrong
        return match.raw.decode(errors="ignore").isascii()
    return " " in str(match) or "\n" in str(match)  # other text read as UTF-16 has neither


def stream_encoding(start: bytes) -> str:
    """The Unicode encoding of a file of which only the start is known, perhaps cut within a character."""
    encoding = detect_encoding(start[:8192])
    return "utf_8" if encoding == "cp1252" else encoding


def decode(data: bytes, source: object, encoding: str | None = None) -> tuple[str, tuple[str, ...]]:
    """The text with plain line ends. If it was taken for Windows-1252, a note and a warning say so."""
    used = encoding or detect_encoding(data)
    try:
        content = _tidied(data.decode(used))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise HarmonyError(
            f"{source}, line {line}: this is not {(encoding or 'utf-8').upper()} text.\n"
            "Save the file as UTF-8, or name its encoding with --encoding (such as cp1252, gbk or shift_jis)."
        ) from None
    except (LookupError, ValueError):
        raise HarmonyError(f'There is no encoding "{encoding}".\nGive one such as cp1252 or gbk.') from None
    if not encoding and used == "cp1252" and (words := _accented_words(content)):
        # The note quotes the file, so it is withheld from a private benchmark, and Python shows none.
        _warn_once(f"{source} was read as Windows-1252. If that is wrong, save it as UTF-8.")
        shown = some(words, _MOST_SHOWN)
        return content, (f"Read as Windows-1252, which gives {shown}. If that is wrong, use --encoding.",)
    return content, ()


def decode_or_warn(data: bytes, source: object, encoding: str | None = None) -> str:
    """`decode` for a caller that has no notes to show."""
    return decode(data, source, encoding)[0]


def _accented_words(content: str) -> list[str]:
    """The first word with each character past ASCII. Code pages share some, so one word may look right."""
    words = []
    for at in sorted(content.find(letter) for letter in set(content) if not letter.isascii()):
        before = re.split(_NO_LETTER, content[max(0, at - 20) : at])[-1]
        words.append(f'"{before}{re.split(_NO_LETTER, content[at : at + 20])[0]}"')
    return list(dict.fromkeys(words))


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


def _tidied(content: str) -> str:
    """Drop byte-order marks, other systems' line ends and a code fence. Lines keep their numbers."""
    content = content.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")
    content = content.lstrip("\ufeff").removesuffix("\x1a")
    fenced = _FENCED.fullmatch(content)
    return fenced[1] + fenced[2] if fenced else content
