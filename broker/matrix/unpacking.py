"""Reads the text in a download, so that an export which is packed is searched like any other reply."""

import io
import re
import zipfile
import zlib
from contextlib import suppress

_MOST_BYTES = 4_000_000
_MOST_FILES = 200
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


def unpacked(content: bytes) -> str | None:
    """Returns what is in a zip (as a spreadsheet is), a gzip or a PDF's streams, and None for anything else."""
    parts: list[bytes] = []
    with suppress(zipfile.BadZipFile, zlib.error, RuntimeError, NotImplementedError, EOFError):
        if content.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                for member in archive.infolist()[:_MOST_FILES]:
                    with archive.open(member) as file:
                        parts += [member.filename.encode(), file.read(_room_after(parts))]
        elif content.startswith(b"\x1f\x8b"):
            parts.append(_inflated(content, parts))
        elif content.startswith(b"%PDF"):
            parts.append(content)
            for stream in list(re.finditer(rb"stream\r?\n(?=x)", content))[:_MOST_FILES]:
                parts.append(_inflated(content[stream.end() :], parts))
    return b"\n".join(parts).decode(errors="replace") if parts else None


def _inflated(content: bytes, earlier: list[bytes]) -> bytes:
    return zlib.decompressobj(_GZIP_OR_ZLIB).decompress(content, _room_after(earlier))


def _room_after(parts: list[bytes]) -> int:
    # To zlib, a limit of 0 is no limit.
    return max(1, _MOST_BYTES - sum(map(len, parts)))
