"""One governed request on its way through the gate."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send

from broker.core.actor import Actor
from broker.core.outcome import Abort, refused
from broker.core.rules import Rule
from broker.gate.ledger.headers import BoundHeaders
from broker.gate.secrets.redaction import Redactor
from broker.product.forwarded import ForwardedContext
from broker.product.table import RouteMatch

AUTHORIZED = "broker.admitted"
STALE = refused("stale_snapshot", "This tool was replaced after it was chosen. Look it up again.", 409)


@dataclass(slots=True)
class GateRequest:
    """A way in fills the first group of fields, and the gate's steps fill the second."""

    forwarded: ForwardedContext
    scope: Scope
    way: str
    """`tool`, `call_api`, `read_api`, `python` or `rest`; or `check`, `terms` or `verify` for the gate's own reads."""
    body: bytes = b""
    supplied: tuple[str, ...] = ()
    """The names of the headers that a tool wrote."""
    tool: str | None = None
    approval_id: str | None = None
    idempotency_key: str | None = None
    expected: str | None = None
    """The route that the request has to match."""
    reads_only: bool = False
    outer: Actor | None = None
    """Who the way in took the caller for. The gate asks again, and must get the same answer."""
    parent: "GateRequest | None" = None
    """The request on whose behalf this one is made, and whose concurrency slot it uses."""
    client: tuple[Receive, Send] | None = None
    """The connection of a direct REST request."""
    expected_snapshot: str | None = None
    """The tool as the caller saw it when they chose it."""
    snapshot: str | None = None
    """The tool that wrote this request, as it is now. An upstream is asked instead."""
    needs_abilities: bool = True
    """False only for a read of the gate's own, whose answer nobody is shown."""

    started: float = field(default_factory=time.perf_counter)
    stage: str = "authenticate"
    actor: Actor | None = None
    route: str | None = None
    write: bool = False
    sensitive: bool = False
    """Its rule is, or its parent is: a `terms` route is given the same body."""
    running: asyncio.Task[Any] | None = None
    """A write's task, which may outlive the request."""

    @property
    def is_the_gates_own(self) -> bool:
        return self.way in ("check", "terms", "verify")

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0


@dataclass(slots=True)
class AuthorizedRequest:
    """A passage that its rule allows, with all that the later steps rely on."""

    passage: GateRequest
    actor: Actor
    rule: Rule
    found: RouteMatch
    app: ASGIApp
    has_steps: bool
    """The handler is a Python tool, whose own steps may wait for approvals."""
    redactor: Redactor
    bound_headers: BoundHeaders
    release_slots: Callable[[], None] = lambda: None
    """Ends the request's share of the concurrency limits. It may be called more than once."""
    snapshot: str | None = None
    """Of an upstream tool. An approval binds it."""
    bound: Any = None
    """What the route's `bind` leaves for its handler."""
    obstacle: Abort | None = None
    """Why a write cannot start. One that repeats an earlier write still gets that one's outcome."""
    effects: str = "not_started"
    """What a Python tool had done before it paused, if this call resumes it."""


def check_snapshot(expected: str | None, present: str | None) -> None:
    if expected is not None and expected != present:
        raise Abort(STALE)
