"""Asks the host who is calling. The answer is never kept from one request to the next."""

import inspect
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from operator import countOf, itemgetter
from typing import Any, NamedTuple

from starlette.requests import HTTPConnection
from starlette.types import Scope

from broker.config.files import PolicyError
from broker.config.settings import Settings
from broker.core.actor import EVERY_ABILITY, Actor
from broker.core.outcome import Abort, Outcome, Refusal, refused, unavailable
from broker.core.reply import header
from broker.gate.secrets.echoes import scrub_error
from broker.identity.claims import connection_in
from broker.identity.linked import READS_BY_LINK, SWAP, LinkedActor, count_broker_tokens
from broker.identity.presented import has_bearer, presented_in
from broker.identity.remembered import RememberedCredentials
from broker.identity.tokens import user_token_in
from broker.product.bare_requests import NoAnswer
from broker.product.console_cookies import without_console_cookies
from broker.store.database import StoreDown

log = logging.getLogger("broker")
Authenticate = Callable[[HTTPConnection], Awaitable[Any] | Actor | None]
Challenge = Callable[[Scope, Actor | None, Outcome], Awaitable[str]]
"""Gives the WWW-Authenticate value for a refusal. One that says `insufficient_scope` is sent with a 403 too."""
FindLinked = Callable[[Scope, Actor | None], Awaitable[LinkedActor | None]]
"""Gives the actor behind the broker's token. It is also given the actor that this same call has already found."""

_NAME = itemgetter(0)
_ALL = frozenset([EVERY_ABILITY])
UNAUTHENTICATED = refused("unauthenticated", "The credential is missing, unknown, expired or revoked.", 401)
_NOT_DIRECT = (
    "This server does not take the product's own tokens. "
    "Give the client the URL alone, with no Authorization header, and sign in when it opens a browser."
)
_STRAY_TOKEN = "A token of the broker's is taken only while it is live, and only as `Authorization: Bearer`."
_CANNOT_TELL = unavailable("authentication_unavailable", "The credential could not be checked. Nothing was started.")


def as_delegated(actor: Actor) -> Actor:
    """When a tool uses a person's own credential, it has every ability, and only the rules hold it back."""
    return actor if actor.delegated else replace(actor, delegated=True, service=False, abilities=_ALL)


class ConsoleSignIn(NamedTuple):
    """A sign-in of the console's own. It counts only on the routes that are for a person."""

    person: Callable[[Scope], Awaitable[Actor | None]]
    path: str
    """Where a signed-out browser is sent, from the app's root."""
    is_by_pasted_token: bool = False
    """Whoever signs in this way can decide only for a linked connection."""


async def _plain_challenge(scope: Scope, actor: Actor | None, outcome: Outcome) -> str:
    was_sent = outcome.http_status == 401 and header(scope["headers"], b"authorization")
    return 'Bearer error="invalid_token"' if was_sent else "Bearer"


class Authentication:
    """`is_configured` says that `authenticate` is `whoami` or `jwt`, and not a function of the host's."""

    def __init__(
        self, authenticate: Authenticate, settings: Settings, remembered: RememberedCredentials, *, is_configured: bool
    ) -> None:
        self._authenticate, self._places, self.remembered = authenticate, settings.identity.credentials, remembered
        self.is_configured = is_configured
        self._takes_product_tokens = settings.identity.direct
        if not (settings.identity.direct or settings.identity.link or settings.user_tokens.enabled):
            raise PolicyError("identity.direct", "with it off, no client could connect; set `identity.link` too")
        # Under `mcp-only` nothing tells a person from their assistant, so no credential counts as a person's.
        self._all_delegated = settings.governs == "mcp-only"
        self.has_seen_browser_sign_in = False
        """Whether this process has recognized a person with no Bearer token, as a link opened in a browser needs."""
        self.challenge: Challenge = _plain_challenge
        self.console_sign_in: ConsoleSignIn | None = None
        self.find_linked: FindLinked | None = None
        """Set under `identity.link`."""

    async def identify(self, scope: Scope, expected: Actor | None = None) -> Actor | None:
        # With two such headers, `authenticate` might read one and the product's handlers the other.
        if countOf(map(_NAME, scope["headers"]), b"authorization") > 1:
            raise Refusal("unauthenticated", "The request has more than one Authorization header.", 401)
        try:
            if self.find_linked:
                if SWAP in scope or READS_BY_LINK in scope or user_token_in(scope):
                    return await self.find_linked(scope, expected)
                # Asking who is calling would send the product a token of the broker's that is in a credential's place.
                self.refuse_stray_tokens(scope, None)
            actor = await self._ask(scope)
        except Exception as error:
            raise _as_abort(error) from None
        if actor and not actor.delegated and actor.in_person and not has_bearer(scope):
            self.has_seen_browser_sign_in = True
        return actor

    async def owner_of(self, scope: Scope) -> Actor | None:
        """Whose the product says that a linked credential is. `scope` has that credential in place."""
        try:
            return await self._ask(scope)
        except Exception as error:
            scrub_error(error, scope[SWAP].linked)
            raise _as_abort(error) from None

    async def admit(self, scope: Scope) -> Actor:
        """The actor of a request to the MCP endpoint, whose credential is remembered. Raises Abort unless delegated."""
        if not self._takes_product_tokens and not user_token_in(scope):
            raise Refusal("unauthenticated", _NOT_DIRECT, 401)
        actor = await self.identify(scope)
        if actor is None:
            raise Abort(UNAUTHENTICATED)
        if not actor.delegated:
            raise Refusal("unauthenticated", "This endpoint takes a delegated credential, not a sign-in.", 401)
        # Only a POST is served. Any site can make a browser send a GET here, with the person's cookie.
        # A linked caller's token is known by its form, and the credential behind it was never the client's.
        if scope["method"] == "POST" and not isinstance(actor, LinkedActor):
            try:
                await self.remembered.remember(scope, actor, self._ask)
            except Exception as error:
                raise _as_abort(error) from None
        return actor

    def for_product(self, scope: Scope) -> Scope:
        """The request as the host's code may see it. If the console keeps no sign-ins, every cookie is the host's."""
        if self.console_sign_in is None:
            return scope
        return without_console_cookies(scope)

    def carries_broker_token(self, scope: Scope) -> bool:
        """Whether a request has one of the broker's tokens in it, which under `identity.link` no product may get."""
        return self.find_linked is not None and count_broker_tokens(scope) > 0

    def refuse_stray_tokens(self, scope: Scope, actor: Actor | None) -> None:
        """Refuses a request in which a token of the broker's would reach the product, as the swap would not take it."""
        swapped = 1 if isinstance(actor, LinkedActor) else 0
        if self.find_linked and count_broker_tokens(scope) > swapped:
            raise Refusal("unauthenticated", _STRAY_TOKEN, 401)

    def must_be_recognized(self, scope: Scope) -> bool:
        """Whether an unrecognized request has a credential that the product might honour. A stale cookie is not one."""
        if has_bearer(scope):
            return True
        if not self.is_configured:
            return False
        return any(each.place != "cookie" and each.value.strip() for each in presented_in(scope, self._places))

    async def confirm(self, scope: Scope, expected: Actor | None) -> Actor:
        """The actor of a request that a tool wrote. It must be the one that the way in has seen, if it has seen one."""
        actor = await self.identify(scope, expected)
        if actor is None:
            raise Abort(UNAUTHENTICATED)
        actor = as_delegated(actor)
        if expected and (expected.key != actor.key or expected.connection != actor.connection):
            raise Refusal("unauthenticated", "The request carries the credentials of two different callers.", 401)
        return actor

    async def _ask(self, scope: Scope) -> Actor | None:
        answer = self._authenticate(HTTPConnection(self.for_product(scope)))
        actor = await answer if inspect.isawaitable(answer) else answer
        if not actor:
            return None
        if not isinstance(actor, Actor):
            raise TypeError(f"authenticate must return an Actor or None, not {type(actor).__name__}")
        if not actor.connection:
            connection = connection_in(scope, self._places)
            if connection:
                actor = actor.on_connection(connection)
        return as_delegated(actor) if self._all_delegated else actor


def _as_abort(error: Exception) -> Abort:
    if isinstance(error, Abort):
        return error
    if isinstance(error, StoreDown):
        log.error("A credential could not be looked up or remembered: %s", error)
    elif isinstance(error, NoAnswer) and error.__cause__ is None:
        log.error("The product did not say who is calling: %s", error)
    else:
        log.error("authenticate raised", exc_info=error)
    return Abort(_CANNOT_TELL)
