"""Defines the keys of a tool in tools/*.yaml."""

import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, JsonValue

from broker.config.files import PolicyError
from broker.core.model import Jmespath, Model, RouteName

TOOL_NAME = r"[a-zA-Z0-9_-]{1,64}"


def check_tool_name(name: object, origin: str) -> None:
    if not isinstance(name, str) or not re.fullmatch(TOOL_NAME, name):
        raise PolicyError(origin, f"`{name}` cannot name a tool; use up to 64 letters, digits, _ and -")


class ToolSpec(Model):
    route: RouteName
    """The method and pattern, as in routes.yaml."""
    title: str | None = None
    """The name that people see. By default it is made from the tool's name."""
    description: Annotated[str, Field(max_length=2000)] | None = None
    """What a model reads to choose the tool, in up to 2,000 characters. By default the route's own, from OpenAPI."""
    arguments: tuple[str, ...] | dict[str, dict[str, JsonValue]] | None = None
    """A list offers only these arguments and the path's. A mapping declares them, for a route with no OpenAPI."""
    fixed: dict[str, JsonValue] = {}
    """Arguments that are always sent and never offered."""
    select: Jmespath | None = None
    """JMESPath that narrows a successful answer."""
    output: dict[str, JsonValue] | None = None
    """A JSON Schema for the answer, after `select`. An answer that breaks it is `failed`, although the route ran."""
    destructive: bool | None = None
    """Has a client ask first. By default a write does, but not a POST that documents a 201 and needs no approval."""
    open_world: bool | None = None
    """Hints that it reaches beyond the product, as mail does. By default only a Python tool or an upstream's does."""


@dataclass(frozen=True)
class CuratedTool:
    name: str
    spec: ToolSpec
    origin: str
