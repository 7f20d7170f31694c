"""Lays an operation's parameters and body fields side by side, each under a legal name of its own."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, count
from typing import Literal

from broker.openapi.operation import ApiOperation
from broker.openapi.shapes import Schema
from broker.openapi.styles import STYLES, Parameter

_LONGEST = 64
_ILLEGAL = re.compile(r"[^\w.-]+", re.ASCII)


@dataclass(frozen=True, slots=True)
class Argument:
    """Where an argument goes: to a parameter, one field of the body, its unnamed fields, or the whole of it."""

    role: Literal["parameter", "field", "others", "body"]
    target: Parameter


def arguments_of(operation: ApiOperation) -> dict[str, Argument]:
    order = list(STYLES)
    parameters = sorted(operation.parameters, key=lambda each: order.index(each.location))
    found = [Argument("parameter", each) for each in parameters]
    if (body := operation.body) and (fields := body.fields):
        for name, schema in fields.schemas.items():
            found.append(Argument("field", Parameter(name, "body", schema, body.required and name in fields.required)))
        if fields.others is not None:
            found.append(Argument("others", Parameter("additional_fields", "body", _others(fields.others))))
    elif body:
        found.append(Argument("body", Parameter("body", "request", body.schema, body.required)))
    return _named(found)


def free_name(wanted: str, location: str, taken: Collection[str]) -> str:
    """`wanted` made legal; if that is taken, with its location in front, and then a number behind."""
    name = _ILLEGAL.sub("_", wanted).strip("_.-") if _ILLEGAL.search(wanted) else wanted
    located = f"{location}_{name or 'value'}"[: _LONGEST - 5]
    choices = chain((name[:_LONGEST], located), (f"{located}_{number}" for number in count(2)))
    return next(choice for choice in choices if choice and choice not in taken)


def _named(arguments: Iterable[Argument]) -> dict[str, Argument]:
    """A name that is legal on the wire is never lost to one that had to be rewritten."""
    listed = list(arguments)
    on_wire = {each.target.name for each in listed}
    named: dict[str, Argument] = {}
    for argument in listed:
        name = argument.target.name
        if name in named or free_name(name, "", ()) != name:
            name = free_name(name, argument.target.location, on_wire | named.keys())
        named[name] = argument
    return named


def _others(schema: Schema) -> Schema:
    description = "Further fields of the body, beside those named here."
    return {"type": ["object"], "additionalProperties": schema, "description": description}
