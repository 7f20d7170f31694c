"""One YAML file, and errors that point into it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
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


class _Constructor(SafeConstructor):
    """Leaves a date as the text it was written in, since JSON has no dates."""

    def text(self, node: Node) -> str:
        """JSON escapes an emoji as two surrogates, which the library leaves apart."""
        return str(self.construct_scalar(node)).encode("utf-16", "surrogatepass").decode("utf-16")


_Constructor.add_constructor("tag:yaml.org,2002:str", _Constructor.text)
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.text)


def load_yaml(content: bytes) -> tuple[Any, Node | None]:
    """The data and its tree. Raises YAMLError."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        if (root := yaml.compose(content)) is None:
            return None, None
        if _size(root, {}) > _MOST_ALIASED + 10 * len(content):
            raise YAMLError("its aliases hold themselves, or repeat too much; write more of it out")
        return yaml.constructor.construct_document(root), root
    # What the library raises for a bad tag, directive or escape.
    except (ArithmeticError, AssertionError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise YAMLError(str(error)) from None


def _size(node: Node, known: dict[int, float]) -> float:
    """How many values it stands for, with each alias written out."""
    if id(node) not in known:
        known[id(node)] = math.inf
        inner = chain(*node.value) if isinstance(node, MappingNode) else node.value
        known[id(node)] = 1 if isinstance(node, ScalarNode) else 1 + sum(_size(each, known) for each in inner)
    return known[id(node)]


@dataclass(frozen=True)
class YamlFile:
    path: Path
    data: dict[Any, Any]
    root: Node | None = None

    @classmethod
    def read(cls, path: Path) -> "YamlFile":
        """A file that is missing or holds only comments reads as empty."""
        if not path.exists():
            return cls(path, {})
        try:
            data, root = load_yaml(path.read_bytes())
        except DuplicateKeyError as error:
            key = str(error.problem).split('"')[1]
            raise PolicyError(f"{path}:{error.problem_mark.line + 1}", f"`{key}` is repeated; keep one") from None
        except MarkedYAMLError as error:
            fix = _likely_fix(str(error.problem), path.read_bytes().splitlines()[: error.problem_mark.line + 1][-2:])
            raise PolicyError(f"{path}:{error.problem_mark.line + 1}", f"bad YAML: {error.problem}{fix}") from None
        except ReaderError as error:
            line = path.read_bytes()[: error.position].count(b"\n") + 1
            raise PolicyError(f"{path}:{line}", f"not readable as text ({error.reason}); save it as UTF-8") from None
        except (YAMLError, OSError) as error:
            raise PolicyError(f"{path}:1", f"cannot be read as YAML: {error}") from None
        if not isinstance(data, dict | None):
            raise PolicyError(f"{path}:1", "the file must be a mapping, with one `key: value` for each entry")
        return cls(path, data or {}, root)

    def origins(self) -> dict[str, str]:
        """`file:line` of each top-level key."""
        pairs = self.root.value if isinstance(self.root, MappingNode) else ()
        return {str(key.value): f"{self.path}:{key.start_mark.line + 1}" for key, _ in pairs}

    def origin(self, *keys: str | int) -> str:
        """`file:line` of as much of the path of keys as the file has."""
        node, line = self.root, 0
        for key in keys:
            if isinstance(node, MappingNode) and (found := [p for p in node.value if p[0].value == str(key)]):
                node, line = found[0][1], found[0][0].start_mark.line
            elif isinstance(node, SequenceNode) and isinstance(key, int) and key < len(node.value):
                node, line = node.value[key], node.value[key].start_mark.line
        return f"{self.path}:{line + 1}"

    def parse(self, model: type[M], data: Any, *keys: str | int) -> M:
        """`data`, which lies at `keys`, as a model."""
        try:
            return model.model_validate(data)
        except ValidationError as invalid:
            where, cause = explain(invalid.errors()[0])
            raise PolicyError(self.origin(*keys, *where), cause) from None


def _likely_fix(problem: str, last_lines: list[bytes]) -> str:
    if "'\\t'" in problem:
        return "; indent with spaces, not tabs"
    if any(line.startswith(b"```") for line in last_lines):
        return "; remove the Markdown fence"
    if any("\N{NO-BREAK SPACE}".encode() in line for line in last_lines):
        return "; this line or the one above has a no-break space, so type it again"
    return ""


def explain(error: ErrorDetails) -> tuple[Keys, str]:
    """The keys that lead to a validation error, and its cause in plain words."""
    where = error["loc"]
    if error["type"] == "unknown_key":
        return (*where, error["ctx"]["key"]), error["msg"]
    cause = _SHAPES.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    name = ".".join(str(key) for key in where if "[" not in str(key))
    return where, f"`{name}`: {cause}" if name else cause
