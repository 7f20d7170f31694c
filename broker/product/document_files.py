"""Parses an OpenAPI document, and reads the files that it refers to from the policies folder."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ruamel.yaml.error import YAMLError

from broker.config.files import load_yaml
from broker.config.kept import kept
from broker.openapi import Unsupported
from broker.openapi.bundle import bundle


def read_document(content: bytes, folder: Path, name: str | None) -> Any:
    """Returns the data of a document, with the files that it refers to. Raises Unsupported if it cannot be parsed.

    `name` is its path from the policies folder. One that the product served has none, and may refer to no file.
    """
    root = _parsed(content)
    if isinstance(root, dict):
        bundle(root, name or "", partial(_load, folder) if name else _refuse)
    return root


def files_of(content: bytes, name: str, read: Callable[[str], bytes]) -> dict[str, bytes]:
    """Returns a document and each file that it refers to, by their paths. `read` raises Unsupported to skip one."""
    files = {name: content}

    def load(path: str) -> Any:
        text = read(path)
        data = _structure(text)
        files[path] = text
        return data

    # A document that cannot be parsed is reported when it is used.
    with suppress(Unsupported):
        root = _parsed(content)
        if isinstance(root, dict):
            bundle(root, name, load)
    return files


def _parsed(content: bytes) -> Any:
    try:
        text = content.decode(json.detect_encoding(content))
        if not text.lstrip().startswith("{"):
            # YAML reads a status code as a number. Going through JSON turns each key into text.
            text = json.dumps(load_yaml(content)[0])
        return json.loads(text)
    except (ValueError, TypeError, RecursionError, YAMLError) as error:
        raise Unsupported(f"is not JSON or YAML: {' '.join(str(error).split())[:200]}") from None


def _load(folder: Path, path: str) -> Any:
    content = kept(f"part of a document {folder / path}", partial(_content_or_fault, folder, path))
    if isinstance(content, str):
        raise Unsupported(content)
    return _structure(content)


def _content_or_fault(folder: Path, path: str) -> bytes | str:
    """A fault is a value, so that a file which the first worker could not read is unread in every worker."""
    try:
        # Links are resolved first, so that none leads out of the folder.
        file = (folder / path).resolve()
        if not file.is_relative_to(folder.resolve()):
            return "lies outside the policies folder; move it in"
        return file.read_bytes()
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    except (ValueError, RuntimeError):
        return "cannot be read: its path is not valid"


def _structure(content: bytes) -> Any:
    data = _parsed(content)
    if not isinstance(data, dict | list):
        raise Unsupported("is empty, or holds only text")
    return data


def _refuse(path: str) -> Any:
    raise Unsupported("is not read for a document that a route serves; save both in the policies folder")
