"""Writes YAML by the line, so that what a person has put in a file stays as it is."""

import json
import re
from pathlib import Path

from broker.config.files import PolicyError

_PLAIN = re.compile(r"(?!(true|false|null)$)[a-z][\w{}/.~@+=-]*( /[\w{}/.~@+=-]*)?", re.IGNORECASE)


def scalar(text: str) -> str:
    """Writes `text` as a YAML key or value. Inside brackets, the result is safe only if `text` has no braces."""
    return text if _PLAIN.fullmatch(text) else json.dumps(text, ensure_ascii=not text.isprintable())


def one_line(text: str) -> str:
    """Puts the product's text on one line, so that it cannot end the comment that holds it."""
    return "".join(filter(str.isprintable, " ".join(text.split())))


def read(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig") if path.exists() else ""
    except UnicodeDecodeError:
        raise PolicyError(f"{path}:1", "init can add only to UTF-8; save it as that") from None


def append(path: Path, heading: list[str], lines: list[str]) -> None:
    """Adds `lines`, with the file's own line endings. A new file starts with `heading`."""
    old = read(path)
    start = []
    if not old:
        start = heading
    elif not old.endswith("\n"):
        start = [""]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8", newline="\r\n" if "\r\n" in old else "\n") as file:
        file.writelines(line + "\n" for line in (*start, *lines))
