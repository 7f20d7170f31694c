"""A governed request: as a way in hands it to the gate, and as the gate has authorized it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from starlette.types import Scope, Send

from broker.core.actor import Actor
from broker.core.outcome import Abort, refused
from broker.core.rules import Rule
from broker.core.values import value
from broker.gate.departure import Departure
from broker.gate.ledger.headers import BoundHeaders
from broker.gate.ledger.intent import Intent
from broker.gate.secrets.redaction import Redactor
from broker.openapi.declarations import Declarations
from broker.product.forwarded import ForwardedContext
from broker.product.table import RouteMatch

AUTHORIZED = "broker.authorized"
"""The key in the ASGI scope under which a built-in route finds its AuthorizedRequest."""
STALE = refused("stale_snapshot", "This tool was replaced after it was chosen. Look it up again.", 409)


class DirectClient(NamedTuple):
    """The connection of a direct REST request. The gate reads its body, and a read streams back over it."""

    departure: Departure
    send: Send


@value
class GateRequest:
    """What a way in asks of the gate. No step changes it."""

    forwarded: ForwardedContext
    scope: Scope
    way: str
    """`tool`, `call_api`, `read_api`, `python` or `rest`; or `check`, `terms` or `verify` for the gate's own reads."""
    body: bytes = b""
    """Empty for a direct request, whose body is read only once its rule has allowed it."""
    client: DirectClient | None = None
    tool: str | None = None
    supplied_headers: tuple[str, ...] = ()
    """The names of the headers that a tool wrote, in lower case."""
    approval_id: str | None = None
    idempotency_key: str | None = None
    actor: Actor | None = None
    """Set for a direct request, which was authenticated in order to learn that it is governed."""
    expected_actor: Actor | None = None
    """Who the way in took the caller for. The gate asks again, and must get the same answer."""
    expected_route: str | None = None
    """The route that a named tool is for. Arguments that lead to any other are refused."""
    expected_snapshot: str | None = None
    """The tool as the caller saw it when they chose it."""
    snapshot: str | None = None
    """The tool that wrote this request, as it is now."""
    reads_only: bool = False
    needs_abilities: bool = True
    """False only for a read of the gate's own, whose answer nobody is shown."""
    parent: "AuthorizedRequest | None" = None
    """The request on whose behalf this one is made, and whose concurrency slot it uses."""

    @property
    def is_subrequest(self) -> bool:
        """Whether the gate made this read itself."""
        return self.way in ("check", "terms", "verify")

    @property
    def depth(self) -> int:
        if self.parent is None:
            return 0
        return self.parent.request.depth + 1


@dataclass(frozen=True)
class Target:
    """What a request stands for, on a built-in route that stands for many. See `BuiltInRoute.resolve`."""

    route: str
    """The name under which the request is recorded."""
    params: Mapping[str, str]
    """Values for the placeholders of the rule's `check`, `terms` and `verify`."""
    snapshot: str
    """The target as it is now. An approval binds it."""
    declared: Declarations
    value: Any
    """Whatever the route's handler needs in order to act on exactly this target."""


class DeferredError(NamedTuple):
    """Why a write cannot start, and the step that found it."""

    step: str
    error: Abort


@value
class AuthorizedRequest:
    """A request that its rule allows, with all that the later steps rely on."""

    request: GateRequest
    actor: Actor
    rule: Rule
    match: RouteMatch
    body: bytes
    redactor: Redactor
    bound_headers: BoundHeaders
    is_builtin: bool = False
    has_steps: bool = False
    """Its handler makes requests of its own, which may have to wait for approvals."""
    target: Target | None = None
    deferred_error: DeferredError | None = None
    """It is raised unless the write repeats one that the ledger can answer."""

    @property
    def route(self) -> str:
        return self.target.route if self.target else self.rule.route

    @property
    def is_sensitive(self) -> bool:
        """A request that is made for a sensitive one, such as the read of its terms, is given the same body."""
        parent = self.request.parent
        return self.rule.spec.sensitive or (parent is not None and parent.is_sensitive)

    @cached_property
    def intent(self) -> Intent:
        request, documented = self.request, self.redactor.secrets.declared.headers
        headers = self.bound_headers.split(request.scope, request.supplied_headers, documented)
        params = self.target.params if self.target else self.match.params
        return Intent.of(request.scope, self.match.path, params, headers, has_body=bool(self.body))

    @property
    def forwarded(self) -> ForwardedContext:
        """What the requests that are made for this one keep of it."""
        if self.request.client is None:
            return self.request.forwarded
        return replace(self.request.forwarded, undeclared=self.intent.undeclared)


def check_snapshot(expected: str | None, present: str | None) -> None:
    if expected is not None and expected != present:
        raise Abort(STALE)
