"""Splits a multipart form into its parts, but only if it is so plain that every parser would find the same ones."""

import re
from dataclasses import dataclass

_CONTENT_TYPE = re.compile(r'multipart/form-data; ?boundary=("?)([\w\'+.-]{1,70})\1', re.IGNORECASE | re.ASCII)
_QUOTED = r'[^"\\\x00-\x1f\x7f]'
_HEAD = re.compile(
    rf'Content-Disposition: form-data; name="(?P<name>{_QUOTED}+)"(; filename="(?P<filename>{_QUOTED}*)")?'
    r"(\r\nContent-Type: (?P<type>[\w.+-]+/[\w.+-]+(; ?charset=utf-8)?))?",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True)
class Part:
    name: str
    filename: str | None
    content_type: str | None
    content: bytes


def delimiter_of(content_type: str) -> bytes | None:
    """What stands before each part, or None if parsers might not agree on that."""
    declared = _CONTENT_TYPE.fullmatch(content_type)
    return b"--" + declared[2].encode() if declared else None


def parts_of(body: bytes, content_type: str, most: int) -> list[Part]:
    """Raises ValueError if there are more than `most` parts, or if a product could read a byte that is in none."""
    delimiter = delimiter_of(content_type)
    if delimiter is None:
        raise ValueError("not a form with a plain boundary")
    # Lenient parsers find a delimiter after a bare line feed too, so the body is split at every one.
    preamble, *sections = body.split(delimiter, most + 1)
    if preamble or len(sections) < 2 or sections[-1] not in (b"--", b"--\r\n"):
        raise ValueError("something comes before the first part or after the last")
    return [_part(section) for section in sections[:-1]]


def _part(section: bytes) -> Part:
    if not (section.startswith(b"\r\n") and section.endswith(b"\r\n")):
        raise ValueError("a delimiter is not on a line of its own")
    head, blank_line, content = section[2:-2].partition(b"\r\n\r\n")
    found = _HEAD.fullmatch(head.decode())
    if found is None or not blank_line:
        raise ValueError("a part has unusual headers")
    return Part(found["name"], found["filename"], found["type"], content)
