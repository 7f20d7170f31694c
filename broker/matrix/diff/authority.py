"""Defines the record of what an app lets assistants do. `broker check --json` writes it, and `broker diff` reads it."""

import json
from typing import Any, Final, Literal, Self

from pydantic import model_validator

from broker.core.ids import digest
from broker.core.model import Model

FORMAT: Final = 3
"""Raise this when a record gains a fact, so that an older one is refused and not compared without that fact."""

Schema = dict[str, Any]
CheckKind = Literal["check", "result", "logic", "constant"]


class Check(Model):
    """Something in the app's code whose loss may let more through."""

    kind: CheckKind
    """One check in a function, what a function returns, all that it does, or the value of a constant."""
    place: str
    """The name of the function or constant."""
    text: str
    """The start of one check's source, for the output."""
    digests: tuple[str, str]
    """One knows the function's parameters by name, and the other by position. It is unchanged if either is."""
    uses: tuple[str, ...]
    """The keys of the units that it calls or reads, in an order that the digests fix."""


class CodeUnit(Model):
    """A constant, or a function with its decorators."""

    checks: list[Check]


class HandlerIdentity(Model):
    name: str
    code: str
    """A digest of its source, without its name, docstring and comments."""


class GuardIdentity(Model):
    """A dependency, decorator, permission or filter that may keep a caller from a handler or from an object."""

    name: str
    code: str
    """A digest of its statements, without its logging, its errors' words and the names of its variables."""
    arguments: str
    """A digest of what it was made with, such as a role."""
    unit: str | None = None
    """Its key in `Authority.code`, which leads to what it calls and reads. A library's guard has none."""


class OpenRoute(Model):
    """A route that some delegated credential can reach."""

    rule: dict[str, Any]
    """Every key of its rule, with `base` and `check` as the gate works them out."""
    shown_objects: list[str]
    """The reads, other than `check`, from which an approval with default terms takes what it shows."""
    placeholders: dict[str, str]
    """What the router holds each one to, which is mostly a regular expression."""
    handler: HandlerIdentity | None
    """None if the route lies in an app whose router the broker cannot read."""
    handler_unit: str | None
    """The key of the handler's checks in `Authority.code`."""
    guards: list[GuardIdentity]
    overtaken_by: dict[str, list[str]]
    """The routes that take some of its paths first, each with what its placeholders are held to."""
    security: list[list[str]]
    """The ways to sign in that its OpenAPI states. Each lists the credentials and scopes that it needs."""
    inputs: dict[str, Schema]
    """By place: `path`, `query`, `header`, `cookie`, and `body` with its media type unless that is JSON."""
    answers: dict[str, Schema]
    """The successful ones, by status and media type."""
    answer_options: dict[str, Any]
    """How the framework passes an answer through its model, as far as `answers` does not show that."""
    unseen: Literal["routes", "inputs"] | None
    """What a change of code could add here without the broker seeing it."""


class OfferedTool(Model):
    entry: dict[str, Any]
    """Every key of its entry in tools/*.yaml. It is empty for a tool that has none, such as `call_api`."""
    definition: dict[str, Any]
    own_headers: list[str]
    """The headers and cookies that its route takes, and that `call_api` cannot send."""


class Authority(Model):
    format: Literal[3]
    version: str
    """That of the broker which made the record."""
    settings: dict[str, Any]
    """Those in force. A value that may hold a secret is replaced by its digest."""
    written_settings: dict[str, str]
    """A digest of each value in broker.yaml, by its dotted key."""
    overridden_settings: list[str]
    """The dotted keys whose value in force does not come from that file."""
    routes: dict[str, OpenRoute | None]
    """None stands for a route that is unlisted or non-delegable."""
    families: list[str]
    """What the names of an upstream's routes start with. The member `*` stands for each that has no rule of its own."""
    tools: dict[str, OfferedTool]
    schemas: dict[str, Schema]
    """What each `$ref` in the routes' schemas stands for."""
    code: dict[str, CodeUnit]
    """The app's functions and constants that the guards and the open handlers reach."""
    definitions: list[str]
    """The functions and classes that the app's modules define."""
    sources: dict[str, str]
    """A digest of each file of the app's code. It is empty unless something about a route is `unseen`."""

    def checksum(self) -> str:
        # A tool that reformats JSON may write 900.0 as 900.
        return digest(json.loads(self.model_dump_json(), parse_int=float))[:32]

    def open_route(self, name: str) -> OpenRoute | None:
        if name in self.routes:
            return self.routes[name]
        for family in self.families:
            if name.startswith(family):
                return self.routes.get(f"{family}*")
        return None


class CheckReport(Model):
    """The file that `broker check --json` writes."""

    ok: bool
    findings: list[dict[str, Any]]
    authority: Authority
    checksum: str

    @model_validator(mode="after")
    def _is_as_written(self) -> Self:
        """A record that a merge or an edit has damaged could make a widening look like none."""
        if self.checksum != self.authority.checksum():
            raise ValueError("its `authority` has been changed since it was written")
        return self
