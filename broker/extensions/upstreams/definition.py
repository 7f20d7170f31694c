"""Reads one tool as an upstream describes it. The description is not trusted, so its size is checked first."""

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
    """One tool of an upstream. `pin` is the hash of all that a model is shown of it."""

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
        """Reads one entry of a list of tools. `path` is the prefix of the upstream's routes. Raises Unsupported."""
        name = listed["name"]
        title = listed.get("title")
        description = listed.get("description")
        input_schema = listed.get("inputSchema")
        output_schema = listed.get("outputSchema")
        if not re.fullmatch(r"[^{}*]{1,128}", name) or name != name.strip() or path_fault(f"/{name}", b""):
            raise Unsupported("Its name cannot be part of a route.")
        if not isinstance(title, str | None) or not isinstance(description, str | None):
            raise Unsupported("Its title and description must be text.")
        if input_schema is None:
            input_schema = {"type": "object"}
        try:
            input_weight = weight_of(input_schema)
            output_weight = 0 if output_schema is None else weight_of(output_schema)
            signature = from_schema("POST", f"{quote(path)}/{quote(name)}", input_schema)
            # These are computed now, so that an unusable schema fails here and not in a later search or call.
            _ = signature.input_schema, signature.operation.body_checker
            output = None if output_schema is None else _checker(output_schema)
        except (TypeError, AttributeError, LookupError, RecursionError):
            raise Unsupported("Its schema is malformed.") from None
        title = title or ""
        description = description or ""
        return cls(
            name=name,
            title=title,
            description=description,
            input_schema=input_schema,
            output_schema=output_schema,
            signature=signature,
            input_weight=input_weight,
            output=output,
            output_weight=output_weight,
            pin="sha256:" + digest(name, title, description, input_schema, output_schema)[:32],
        )

    @cached_property
    def declarations(self) -> Declarations:
        return Declarations.of_schemas(self.input_schema, self.output_schema)

    def check_cost(self, arguments: bytes) -> None:
        """Raises BadArguments for JSON that would take too long to check."""
        if not is_affordable(self.input_weight, arguments):
            raise BadArguments("The arguments are too large to be checked against so complex a schema.")


def _checker(schema: dict[str, Any]) -> Checker:
    """Rewrites the schema first, so that no `$id` or dynamic reference can lead to a part that was not weighed."""
    dialect = Dialect(schema)
    return Checker({**dialect.translate(schema), "$defs": dialect.definitions})


def tool_name(source: str, name: str) -> str:
    """The name by which clients call a tool. It depends only on the arguments, so no other tool can change it."""
    plain = f"{source}{SEPARATOR}{name}"
    if re.fullmatch(TOOL_NAME, plain):
        return plain
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', plain)[:55]}-{digest(name)[:8]}"
