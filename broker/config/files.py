"""Reads one YAML file, and reports each error with the line that caused it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

M = TypeVar("M", bound=BaseModel)
Keys = Sequence[str | int]

_MOST_ALIASED = 100_000
_SHAPES = {
    "tuple_type": "must be a list, such as [a, b]",
    "dict_type": "must be a mapping of keys to values",
    "model_type": "must be a mapping of keys to values; write {} for an empty one",
    "missing": "is missing",
}


class PolicyError(Exception):
    """A fault in the configuration. The message has the file, the line, the cause and the likely fix."""

    def __init__(self, origin: str, cause: str) -> None:
        super().__init__(f"{origin}: {cause}")


class NoPolicyFolder(PolicyError):
    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder), "no such policies folder; `broker init MODULE:APP` writes one")
        self.folder = folder


class _Constructor(SafeConstructor):
    """Leaves a date as the text it was written in, since JSON has no dates."""

    def text(self, node: Node) -> str:
        """Joins the two surrogates with which JSON escapes an emoji, because the library leaves them apart."""
        return str(self.construct_scalar(node)).encode("utf-16", "surrogatepass").decode("utf-16")


_Constructor.add_constructor("tag:yaml.org,2002:str", _Constructor.text)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.text)
# The library gives a bare `=`, as in `enum: [=, ">"]`, a type of its own, which it then cannot construct.
_Constructor.add_constructor("tag:yaml.org,2002:value", _Constructor.text)


def load_yaml(content: bytes) -> tuple[Any, Node | None]:
    """Returns the data, and the tree of nodes that has its line numbers. Raises YAMLError."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        root = yaml.compose(content)
        if root is None:
            return None, None
        if _size(root, {}) > _MOST_ALIASED + 10 * len(content):
            raise YAMLError("its aliases hold themselves, or repeat too much; write more of it out")
        return yaml.constructor.construct_document(root), root
    # The library raises these for a bad tag, directive or escape.
    except (ArithmeticError, AssertionError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise YAMLError(str(error)) from None


def _size(node: Node, known: dict[int, float]) -> float:
    """Counts the values that a node stands for once each alias is written out. A node that holds itself is infinite."""
    if isinstance(node, ScalarNode):
        return 1
    if id(node) not in known:
        known[id(node)] = math.inf
        children = chain(*node.value) if isinstance(node, MappingNode) else node.value
        known[id(node)] = 1 + sum(_size(child, known) for child in children)
    return known[id(node)]


def content_of(path: Path) -> bytes:
    """A file that is missing is empty."""
    try:
        return path.read_bytes() if path.exists() else b""
    except OSError as error:
        raise PolicyError(f"{path}:1", f"cannot be read as YAML: {error}") from None


@dataclass(frozen=True)
class YamlFile:
    path: Path
    data: dict[Any, Any]
    root: Node | None = None

    @classmethod
    def read(cls, path: Path) -> "YamlFile":
        """A file that is missing or holds only comments reads as empty."""
        return cls.of(path, content_of(path))

    @classmethod
    def of(cls, path: Path, content: bytes) -> "YamlFile":
        """Parses what was read from `path`."""
        try:
            data, root = load_yaml(content)
        except DuplicateKeyError as error:
            key = str(error.problem).split('"')[1]
            raise PolicyError(f"{path}:{error.problem_mark.line + 1}", f"`{key}` is repeated; keep one") from None
        except MarkedYAMLError as error:
            line = error.problem_mark.line + 1
            last_lines = content.splitlines()[:line][-2:]
            fix = _likely_fix(str(error.problem), last_lines)
            raise PolicyError(f"{path}:{line}", f"bad YAML: {error.problem}{fix}") from None
        except ReaderError as error:
            line = content[: error.position].count(b"\n") + 1
            raise PolicyError(f"{path}:{line}", f"not readable as text ({error.reason}); save it as UTF-8") from None
        except YAMLError as error:
            raise PolicyError(f"{path}:1", f"cannot be read as YAML: {error}") from None
        if not isinstance(data, dict | None):
            raise PolicyError(f"{path}:1", "the file must be a mapping, with one `key: value` for each entry")
        return cls(path, data or {}, root)

    def origins(self) -> dict[str, str]:
        """Returns the `file:line` of each top-level key."""
        pairs = self.root.value if isinstance(self.root, MappingNode) else ()
        return {str(key.value): f"{self.path}:{key.start_mark.line + 1}" for key, _ in pairs}

    def origin(self, *keys: str | int) -> str:
        """Returns the `file:line` that `keys` lead to. If the file lacks a key, it gives the nearest one above."""
        node = self.root
        line = 0
        for key in keys:
            if isinstance(node, MappingNode):
                for key_node, value_node in node.value:
                    if key_node.value == str(key):
                        node = value_node
                        line = key_node.start_mark.line
                        break
            elif isinstance(node, SequenceNode) and isinstance(key, int) and key < len(node.value):
                line = node.value[key].start_mark.line
                node = node.value[key]
        return f"{self.path}:{line + 1}"

    def parse(self, model: type[M], data: Any, *keys: str | int) -> M:
        """Validates `data` as `model`. `keys` say where the data lies in the file, for the error message."""
        try:
            return model.model_validate(data)
        except ValidationError as invalid:
            where, cause = explain(invalid)
            raise PolicyError(self.origin(*keys, *where), cause) from None


def _likely_fix(problem: str, last_lines: list[bytes]) -> str:
    if "'\\t'" in problem:
        return "; indent with spaces, not tabs"
    if any(line.startswith(b"```") for line in last_lines):
        return "; remove the Markdown fence"
    if any("\N{NO-BREAK SPACE}".encode() in line for line in last_lines):
        return "; this line or the one above has a no-break space, so type it again"
    return ""


def explain(invalid: ValidationError) -> tuple[Keys, str]:
    """Returns the keys that lead to the first validation error, and its cause in plain words."""
    error = invalid.errors()[0]
    where = error["loc"]
    if error["type"] == "unknown_key":
        return (*where, error["ctx"]["key"]), error["msg"]
    cause = _SHAPES.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    name = ".".join(str(key) for key in where if "[" not in str(key))
    if name:
        cause = f"`{name}`: {cause}"
    return where, cause
