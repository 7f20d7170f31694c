"""Makes small files of the types that an upload often insists on."""

import base64
import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from broker.matrix.values import MARK
from broker.matrix.ways import MatrixCall

_PDF = (
    "%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
    "3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]>>endobj\ntrailer<</Root 1 0 R>>\n%%EOF\n"
)
_TEXT_FILE = {"filename": f"{MARK}.txt", "text": MARK}


def with_other_files(call: MatrixCall) -> Iterator[MatrixCall]:
    """Yields the request with each other type of file in place of the text file that it has, if it has one."""
    for file in _files():
        body = _replaced(call.body, file)
        if body != call.body:
            yield replace(call, body=body)


def _replaced(value: Any, file: dict[str, str]) -> Any:
    if value == _TEXT_FILE:
        return file
    if isinstance(value, dict):
        return {name: _replaced(item, file) for name, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, file) for item in value]
    return value


@cache
def _files() -> list[dict[str, str]]:
    texts = {"pdf": _PDF, "csv": f"name,title\n{MARK},{MARK}\n", "json": "[]"}
    found = [{"filename": f"{MARK}.{suffix}", "text": text} for suffix, text in texts.items()]
    for suffix, content in (("zip", _zip()), ("png", _png())):
        found.insert(0, {"filename": f"{MARK}.{suffix}", "base64": base64.b64encode(content).decode()})
    return found


def _png() -> bytes:
    """Returns an image of one black pixel."""
    chunks = (b"IHDR" + struct.pack(">2I5B", 1, 1, 8, 0, 0, 0, 0), b"IDAT" + zlib.compress(b"\0\0"), b"IEND")
    framed = (struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def _zip() -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.txt"), "a")
    return content.getvalue()
