"""Asks the host who is calling. The answer is never kept from one request to the next."""

import inspect
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from operator import countOf, itemgetter
from typing import Any

from starlette.requests import HTTPConnection
from starlette.types import Scope

from broker.core.actor import EVERY_ABILITY, Actor
from broker.core.outcome import Refusal, Stop, refused, unavailable
from broker.identity.presented import has_bearer
from broker.store.database import StoreDown

log = logging.getLogger("broker")
Authenticate = Callable[[HTTPConnection], Awaitable[Any] | Actor | None]

_NAME = itemgetter(0)
_ALL = frozenset([EVERY_ABILITY])
UNAUTHENTICATED = refused("unauthenticated", "The credential is missing, unknown, expired or revoked.", 401)
_CANNOT_TELL = unavailable("authentication_unavailable", "The credential could not be checked. Nothing was started.")


def as_delegated(actor: Actor) -> Actor:
    """A person's own credential in the hands of a tool: it has every ability, and the rules are its ceiling."""
    return actor if actor.delegated else replace(actor, delegated=True, service=False, abilities=_ALL)


class Authentication:
    """With `all_delegated`, nothing tells a person from their assistant, so no credential counts as a person's."""

    def __init__(self, authenticate: Authenticate, *, all_delegated: bool) -> None:
        self._authenticate, self._all_delegated = authenticate, all_delegated
        self.has_seen_browser_sign_in = False
        """Whether this process has recognized a person with no Bearer token, as a link opened in a browser needs."""

    async def identify(self, scope: Scope) -> Actor | None:
        # The host might read one and its handlers the other.
        if countOf(map(_NAME, scope["headers"]), b"authorization") > 1:
            raise Refusal("unauthenticated", "The request has more than one Authorization header.", 401)
        try:
            answer = self._authenticate(HTTPConnection(scope))
            actor = (await answer if inspect.isawaitable(answer) else answer) or None
            if not isinstance(actor, Actor | None):
                raise TypeError(f"authenticate must return an Actor or None, not {type(actor).__name__}")
        except Stop:
            raise
        except StoreDown as error:
            log.error("A token could not be looked up: %s", error)
            raise Stop(_CANNOT_TELL) from None
        except Exception:
            log.exception("authenticate raised")
            raise Stop(_CANNOT_TELL) from None
        if actor is None:
            return None
        if self._all_delegated:
            return as_delegated(actor)
        if actor.in_person and not has_bearer(scope):
            self.has_seen_browser_sign_in = True
        return actor

    async def admit(self, scope: Scope) -> Actor:
        """The actor of a request to the MCP endpoint. Raises Stop unless it is a delegated one."""
        actor = await self.identify(scope)
        if actor is None:
            raise Stop(UNAUTHENTICATED)
        if not actor.delegated:
            raise Refusal("unauthenticated", "This endpoint takes a delegated credential, not a sign-in.", 401)
        return actor

    async def confirm(self, scope: Scope, outer: Actor | None) -> Actor:
        """The actor of a dispatched request, who must be the one that its way in saw."""
        actor = await self.identify(scope)
        if actor is None:
            raise Stop(UNAUTHENTICATED)
        actor = as_delegated(actor)
        if outer and (outer.subject, outer.tenant, outer.connection) != (actor.subject, actor.tenant, actor.connection):
            raise Refusal("unauthenticated", "The request carries the credentials of two different callers.", 401)
        return actor
