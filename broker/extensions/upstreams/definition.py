"""One tool as an upstream describes it. None of it is trusted, so it is bounded before anything works on it."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

from broker.config.tools import TOOL_NAME
from broker.core.ids import digest
from broker.core.outcome import BadArguments
from broker.core.request import path_fault
from broker.extensions.upstreams.bounds import is_affordable, weight_of
from broker.openapi import Checker, Signature, Unsupported, from_schema
from broker.openapi.declarations import Declarations
from broker.openapi.dialect import Dialect

SEPARATOR = "__"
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
    input_weight: int
    output: Checker | None
    output_weight: int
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
            input_weight = weight_of(taken)
            weight = 0 if given is None else weight_of(given)
            signature = from_schema("POST", f"{quote(path)}/{quote(name)}", taken)
            # Worked out now, so that a schema which cannot be used costs no search or call an error.
            _ = signature.input_schema, signature.operation.body_checker
            output = None if given is None else _checker(given)
        except (TypeError, AttributeError, LookupError, RecursionError):
            raise Unsupported("Its schema is malformed.") from None
        pin = "sha256:" + digest(name, title or "", description or "", taken, given)[:32]
        return cls(name, title or "", description or "", taken, given, signature, input_weight, output, weight, pin)

    @cached_property
    def declarations(self) -> Declarations:
        return Declarations.of_schemas(self.input_schema, self.output_schema)

    def check_cost(self, arguments: bytes) -> None:
        """Raises BadArguments for JSON that would take too long to check."""
        if not is_affordable(self.input_weight, arguments):
            raise BadArguments("The arguments are too large to be checked against so complex a schema.")


def _checker(schema: dict[str, Any]) -> Checker:
    """Rewritten first, so that no `$id` or dynamic reference leads anywhere but where it was weighed."""
    dialect = Dialect(schema)
    return Checker({**dialect.translate(schema), "$defs": dialect.definitions})


def tool_name(source: str, name: str) -> str:
    """Depends on nothing but its arguments, so no other tool or source can change it."""
    plain = f"{source}{SEPARATOR}{name}"
    if re.fullmatch(TOOL_NAME, plain):
        return plain
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', plain)[:55]}-{digest(name)[:8]}"
