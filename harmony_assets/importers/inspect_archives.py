"""Inspect's .eval file, a zip of JSON, which is unpacked a member at a time."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from harmony_assets.errors import HarmonyError
from harmony_assets.importers.documents import WAIT_OR_COPY, Json, parse_json
from harmony_assets.tabular.table import MAX_BYTES, check_size

MAX_ARCHIVE = 16 * MAX_BYTES  # once unpacked; only one member is held at a time
_ZSTD = 93  # zipfile reads it only from Python 3.14


def archive_members(path: Path) -> Iterator[Json]:
    """Yield an .eval file's header, with its reductions, and then each sample."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {
                entry.filename: entry for entry in archive.infolist()
            }  # a sample that was redone comes last
            check_size(path, sum(entry.file_size for entry in members.values()), MAX_ARCHIVE)
            header = _member(path, archive, members.get("header.json") or members["_journal/start.json"])
            if "reductions.json" in members:
                header["reductions"] = _member(path, archive, members["reductions.json"])
            yield header
            for name, member in members.items():
                if name.startswith("samples/") and name.endswith(".json"):
                    yield _member(path, archive, member)
    except (
        zipfile.BadZipFile,
        zlib.error,
        struct.error,
        OSError,
        EOFError,
        RuntimeError,
        pa.ArrowException,
    ) as error:
        raise HarmonyError(f"{path} is damaged or cut short ({error}).\n{WAIT_OR_COPY}") from error


def _member(path: Path, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    source = f"{path} ({member.filename})"
    check_size(source, max(member.file_size, member.compress_size))
    if member.compress_type == _ZSTD:
        return parse_json(_zstd(path, member), source)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile("it is packed in a way that Inspect does not use")
    with archive.open(member) as stream:
        return parse_json(stream.read(member.file_size), source)


def _zstd(path: Path, member: zipfile.ZipInfo) -> bytes:
    """Unpack a member that is compressed with zstd."""
    with path.open("rb") as file:
        file.seek(member.header_offset + 26)
        file.seek(sum(struct.unpack("<HH", file.read(4))), 1)  # past the name and the extra field
        packed = file.read(member.compress_size)
    data: bytes = pa.CompressedInputStream(pa.BufferReader(packed), "zstd").read(member.file_size)
    if zlib.crc32(data) != member.CRC:
        raise zipfile.BadZipFile(f"the checksum of {member.filename} is wrong")
    return data
