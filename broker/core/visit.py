"""What the gate tells a handler about its request, and what the handler's effects tell the gate."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from broker.core.actor import Actor
from broker.core.grant import Grant
from broker.core.outcome import Outcome

VISIT = "broker.visit"


@dataclass(slots=True)
class Visit:
    """Lives in the ASGI scope, where no header or body can reach it.

    `reauthenticate` asks again who the request's credential belongs to, and `recheck` raises Stop if the product would
    now refuse them. `verdict` is set by an effect or an upstream that knows more than the status code says, and becomes
    the outcome.
    """

    actor: Actor | None
    reauthenticate: Callable[[], Awaitable[Actor | None]]
    recheck: Callable[[], Awaitable[None]] | None = None
    governed: bool = False
    grant: Grant | None = None
    operation_id: str | None = None
    run_key: str | None = None
    verdict: Outcome | None = None
    error: Exception | None = None
    """What left the router, whatever the product's middleware then made of it."""
    attempts: int = 0
    """How many times a write has reached its handler, or been refused at a router after it had."""
    handler_status: int | None = None
    """What a write's handler last answered, before any middleware saw it."""
    task: asyncio.Task[Any] | None = None
    """The task in which a write's handler runs."""
    has_sensitive_step: bool = False
    """A step of this handler was for a sensitive route, so its own bodies must not be kept either."""


def current_visit(request: Mapping[str, Any]) -> Visit | None:
    """`request` is a Starlette request or websocket, or a bare ASGI scope."""
    visit: Visit | None = getattr(request, "scope", request).get(VISIT)
    return visit


def current_actor(request: Mapping[str, Any]) -> Actor | None:
    """Who the broker found to be calling, or None."""
    visit = current_visit(request)
    return visit.actor if visit else None


def current_grant(request: Mapping[str, Any]) -> Grant | None:
    """The grant of an approved write. None if no approval was needed, as when a person acts for themselves."""
    visit = current_visit(request)
    return visit.grant if visit else None
