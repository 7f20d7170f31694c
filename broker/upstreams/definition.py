"""One tool as an upstream describes it. None of it is trusted, so it is bounded before anything works on it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import pydantic_core

from broker.config.tools import TOOL_NAME
from broker.core.digest import digest
from broker.core.outcome import Refusal
from broker.core.request import path_fault
from broker.core.sizes import check_nesting
from broker.signatures import Checker, Signature, Unsupported, from_schema
from broker.signatures.dialect import look_up

SEPARATOR = "__"
MAX_BYTES = 256 * 2**10
MAX_DEPTH = 48
MAX_BRANCHES = 1000
FIELDS = ("name", "title", "description", "inputSchema", "outputSchema")


@dataclass(frozen=True, eq=False)
class Definition:
    """`pin` is the hash of all that a model is shown of the tool."""

    name: str
    title: str
    description: str
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None
    signature: Signature
    output: Checker | None
    pin: str

    @classmethod
    def of(cls, listed: dict[str, Any], path: str) -> "Definition":
        """`path` is that of the source's routes. Raises Unsupported."""
        name, (title, description, taken, given) = listed["name"], map(listed.get, FIELDS[1:])
        if not re.fullmatch(r"[^{}*]{1,128}", name) or name != name.strip() or path_fault(f"/{name}", b""):
            raise Unsupported("Its name cannot be part of a route.")
        if not isinstance(title, str | None) or not isinstance(description, str | None):
            raise Unsupported("Its title and description must be text.")
        taken = {"type": "object"} if taken is None else taken
        try:
            for schema in (taken, {} if given is None else given):
                _check_schema(schema)
            signature = from_schema("POST", f"{quote(path)}/{quote(name)}", taken)
            # Worked out now, so that a schema which cannot be used costs no search or call an error.
            _ = signature.input_schema, signature.operation.body_checker
            output = None if given is None else Checker(given)
        except (TypeError, AttributeError, LookupError, RecursionError):
            raise Unsupported("Its schema is malformed.") from None
        pin = "sha256:" + digest(name, title or "", description or "", taken, given)[:32]
        return cls(name, title or "", description or "", taken, given, signature, output, pin)


def tool_name(source: str, name: str) -> str:
    """Depends on nothing but its arguments, so no other tool or source can change it."""
    plain = f"{source}{SEPARATOR}{name}"
    if re.fullmatch(TOOL_NAME, plain):
        return plain
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', plain)[:55]}-{digest(name)[:8]}"


def _check_schema(schema: Any) -> None:
    if not isinstance(schema, dict):
        raise Unsupported("A schema must be an object.")
    text = pydantic_core.to_json(schema)
    if len(text) > MAX_BYTES:
        raise Unsupported(f"A schema is over the limit of {MAX_BYTES:,} bytes.")
    try:
        if text.count(b"{") + text.count(b"[") > MAX_DEPTH:
            check_nesting(schema, MAX_DEPTH)
    except Refusal:
        raise Unsupported(f"A schema is nested more than {MAX_DEPTH} levels.") from None
    if re.search(rb'"\$(dynamic|recursive)Ref":"', text):
        raise Unsupported("A schema has a dynamic reference.")
    if b'"$ref"' in text:
        counted: dict[int, int] = {}
        for node in _objects(schema):
            _branches(schema, node, counted)


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _objects(inner)


def _branches(root: dict[str, Any], node: Any, counted: dict[int, int]) -> int:
    """How many schemas `node` applies to one value. References can double that at each step, or never end."""
    if not isinstance(node, dict):
        return 0
    if id(node) not in counted:
        counted[id(node)] = MAX_BRANCHES
        inner = [node.get(key) for key in ("not", "if", "then", "else")]
        inner += [each for key in ("allOf", "anyOf", "oneOf") if isinstance(node.get(key), list) for each in node[key]]
        if isinstance(reference := node.get("$ref"), str):
            inner.append(look_up(root, reference))
        counted[id(node)] = 1 + sum(_branches(root, each, counted) for each in inner)
        if counted[id(node)] > MAX_BRANCHES:
            raise Unsupported(f"A schema's references loop, or give one value over {MAX_BRANCHES:,} branches.")
    return counted[id(node)]
