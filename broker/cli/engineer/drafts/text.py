"""Writes YAML by the line, so that what a person has put in a file stays as it is."""

import json
import re
from pathlib import Path

from broker.config.files import PolicyError

_PLAIN = re.compile(r"(?!(true|false|null)$)[a-z][\w{}/.~@+=-]*( /[\w{}/.~@+=-]*)?", re.IGNORECASE)


def scalar(text: str) -> str:
    """`text` as a key or a value outside brackets, or inside them if it has no braces."""
    return text if _PLAIN.fullmatch(text) else json.dumps(text, ensure_ascii=not text.isprintable())


def one_line(text: str) -> str:
    """The product's words, unable to end the comment that they are put in."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def read(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig") if path.exists() else ""
    except UnicodeDecodeError:
        raise PolicyError(f"{path}:1", "init can add only to UTF-8; save it as that") from None


def append(path: Path, heading: list[str], lines: list[str]) -> None:
    """Add `lines`, with the file's own line endings. A new file starts with `heading`."""
    old = read(path)
    start = heading if not old else [] if old.endswith("\n") else [""]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8", newline="\r\n" if "\r\n" in old else "\n") as file:
        file.writelines(line + "\n" for line in (*start, *lines))
