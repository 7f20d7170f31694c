"""Asks the product itself whose credential a request carries. It asks every time."""

import hashlib
import logging
from pathlib import Path

from starlette.requests import HTTPConnection
from starlette.types import Scope

from broker.background import Background
from broker.config.identity import WhoAmISettings
from broker.config.policy import setting_fault
from broker.config.settings import Settings
from broker.core.actor import Actor
from broker.core.model import did_you_mean
from broker.core.reply import Reply
from broker.identity.claims import actor_of, connection_in, connection_of
from broker.identity.linked import SWAP
from broker.identity.presented import credential_lines, presented_in
from broker.product.bare_requests import NoAnswer, ask, request_for
from broker.product.forwarded import ForwardedContext
from broker.product.product import Product

log = logging.getLogger("broker")

_ANSWER_BYTES = 2**20
_MOST_DESCRIBED = 2000
_SAYS_NOTHING = (405, 408, 429)


class WhoAmIAuthenticator:
    """The `authenticate` function for `identity.whoami`.

    It raises whenever the product has said neither yes nor no, and the caller then gets 503.
    """

    def __init__(self, whoami: WhoAmISettings, settings: Settings, product: Product, background: Background) -> None:
        self._whoami = whoami
        self._product = product
        self._background = background
        self._places = settings.identity.credentials
        self._deadline = settings.limits.deadline
        self._request = request_for(whoami.route)
        self._has_warned = False
        self._described: dict[tuple[bytes, str | None, bool], Actor] = {}
        """By the digest of each answer. The same bytes describe the same actor, and need not be read again."""

    async def __call__(self, connection: HTTPConnection) -> Actor | None:
        lines = credential_lines(connection.scope, self._places)
        connection_id = connection_in(connection.scope, self._places)
        if not connection_id and not lines:
            return None
        scope = ForwardedContext.of(connection.scope, self._places).scope(self._request)
        scope["scheme"] = scope["scheme"].replace("ws", "http")
        # The credential headers are sent as they came, so that this route reads the same credential as the request's
        # own handler will.
        replaced = dict(lines)
        scope["headers"] = [pair for pair in scope["headers"] if pair[0] not in replaced] + lines
        reply = await ask(self._product.app, scope, self._background, limit=_ANSWER_BYTES, deadline=self._deadline)
        # A linked credential is deleted once it is refused, and a proxy may answer 404 while the product is redeployed.
        is_unsure = reply.status == 404 and SWAP in connection.scope
        if reply.status >= 500 or reply.status in _SAYS_NOTHING or is_unsure:
            raise NoAnswer(f"{self._whoami.route} answered {reply.status}")
        if reply.status == 404:
            log.warning("%s answered 404, so the caller is nobody; check identity.whoami.route", self._whoami.route)
        if reply.status >= 300 or not reply.body:
            return None
        key = hashlib.sha256(reply.body).digest(), connection_id, self._is_session(connection.scope)
        actor = self._described.get(key) or self._actor_in(reply, *key[1:])
        if actor:
            if len(self._described) >= _MOST_DESCRIBED:
                self._described.clear()
            self._described[key] = actor
        return actor

    def _is_session(self, scope: Scope) -> bool:
        if not self._places.cookies or SWAP in scope:
            return False
        return {each.place for each in presented_in(scope, self._places)} == {"cookie"}

    def _actor_in(self, reply: Reply, connection_id: str | None, is_session: bool) -> Actor | None:
        answer = reply.json()
        facts = answer
        if isinstance(answer, dict):
            # Few products say whether a session or a token was sent, and `interactive` has to know.
            facts = {**answer, "broker_credential": "cookie" if is_session else "token"}
        actor = actor_of(self._whoami, facts, connection=connection_id or connection_of(()))
        if actor is None and not self._has_warned and isinstance(answer, dict) and any(answer.values()):
            self._has_warned = True
            subject = self._whoami.subject.text
            log.warning("The caller is nobody: `%s` finds no subject in an answer with %.200r", subject, list(answer))
        return actor


def check_whoami(settings: Settings, folder: Path, product: Product) -> None:
    """Raises PolicyError if the product's router lacks the route."""
    whoami = settings.identity.whoami
    if whoami is None:
        return
    forwarded = ForwardedContext.local(None, settings.url or "http://localhost", {}, settings.identity.credentials)
    if not product.serves(forwarded.scope(request_for(whoami.route))):
        cause = f"no route {whoami.route}{did_you_mean(whoami.route, product.table.routes())}"
        raise setting_fault(folder, cause, "identity", "whoami", "route")
