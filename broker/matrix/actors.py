"""The actors' credentials, and a token for each set of abilities that a cell will need."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import timedelta

from starlette.types import Scope

from broker.core.actor import Actor
from broker.core.outcome import Abort
from broker.core.request import ApiRequest
from broker.core.secret import base64_forms
from broker.identity.linked import LinkedActor
from broker.matrix.linking import Linker
from broker.matrix.observers import call_hook
from broker.matrix.stage import MatrixError, Stage
from broker.matrix.stage import authorization as authorization
from broker.product.forwarded import ForwardedContext

CALLER = "caller"
OUTSIDER = "outsider"
"""This actor shares nothing with any other."""


def forwarded_context(stage: Stage, token: str | None) -> ForwardedContext:
    settings = stage.broker.settings
    headers = stage.credential_headers(token) if token else {}
    context = ForwardedContext.local(
        headers.pop("authorization", None), settings.url or stage.url, stage.broker.state, settings.identity.credentials
    )
    context.headers |= {name.encode(): value.encode() for name, value in headers.items()}
    return context


class Actors:
    """Holds each actor's tokens. They are made before the clean state is saved, so that they are part of it."""

    def __init__(self, stage: Stage) -> None:
        if CALLER not in stage.actors:
            raise MatrixError('the fixture names no caller; in `seed`, add stage.actor("caller", token)')
        self._stage = stage
        self._tokens: dict[tuple[str, str | None], str] = {}
        self._dead = {"expired", "revoked"}
        self._known: dict[str, Actor | None] = {}
        self._linker = Linker(stage)
        self.linked_credentials: set[str] = set()
        """Each credential that stands behind a token of the broker's, as it is, in hex and in base64."""
        self.further_secrets: set[str] = set()
        """Credentials that a cell has been given, such as a session's cookie."""
        self.cannot_revoke_at_product = False
        """Whether the caller is linked, and the fixture has no `revoked` to end the product's credential."""

    def can_narrow(self, name: str) -> bool:
        """Whether this actor can be given a token that lacks an ability."""
        return self._linker.links(name) or not isinstance(self._stage.actors[name].token, str)

    def people(self) -> list[str]:
        """Returns the actors, without those that only stand for a dead credential."""
        return [name for name in self._stage.actors if name not in self._dead]

    def colleagues(self) -> list[str]:
        return [name for name in self.people() if name not in (CALLER, OUTSIDER)]

    async def make_tokens(self, abilities: Iterable[str], callers: Collection[str]) -> None:
        """Gives each actor a token with all of `abilities`, and each of `callers` one for each ability, without it."""
        stage = self._stage
        everything = sorted(abilities)
        for name in stage.actors:
            if stage.broker.settings.identity.link:
                await self._linker.adopt(name, everything, is_needed=name in (*callers, OUTSIDER))
            self._tokens[name, None] = await self._make(name, everything)
        for name in filter(self.can_narrow, callers):
            for lacking in everything:
                rest = [ability for ability in everything if ability != lacking]
                self._tokens[name, lacking] = await self._make(name, rest)
        if self._linker.links(CALLER):
            self.cannot_revoke_at_product = "revoked" not in stage.changes
            await self._replace_dead_tokens(everything)
        if stage.actors[CALLER].token is None or self._linker.links(CALLER):
            await self._user_token_cases(everything)

    async def register_with_mcp(self) -> None:
        """Has MCP accept each token, as it would a client's. Under `mcp-only`, REST is governed only after that."""
        for token in self._tokens.values():
            # MCP refuses some tokens, such as the expired one, and a case tests that.
            with suppress(Abort):
                await self._stage.broker.services.authentication.admit(self._mcp_request(token))

    def token(self, name: str, lacking: str | None = None) -> str:
        return self._tokens[name, lacking]

    def narrowed_tokens(self, name: str, *, keeping: Collection[str]) -> list[str]:
        """Returns the actor's further tokens. Those that have all of `keeping` come first."""
        lacked = [lacking for owner, lacking in self._tokens if owner == name and lacking]
        return [self.token(name, lacking) for lacking in sorted(lacked, key=keeping.__contains__)]

    def own_credential(self, name: str) -> str:
        """Returns the actor's own sign-in or, if the fixture gives none, their token."""
        return self._stage.actors[name].person or self.token(name)

    async def learn_who_they_are(self) -> None:
        """Asks once, in the clean state, so that a request past the gate costs no second request to who-am-I."""
        authentication = self._stage.broker.services.authentication
        for name in self.people():
            actor = None
            # `authenticate` may know only delegated tokens, and leave a person's own sign-in to the product.
            for token in (self.own_credential(name), self.token(name)):
                with suppress(Abort):
                    actor = actor or await authentication.identify(self._mcp_request(token))
            if actor is None and name in (CALLER, OUTSIDER):
                actor = await self.identify(self.token(name), name)
            if actor is None:
                self._dead.add(name)
            self._known[self.own_credential(name)] = actor
        if authentication.find_linked:
            for name in self.people():
                await self._learn_linked_credential(name)

    async def _learn_linked_credential(self, name: str) -> None:
        actor = await self.identify(self.token(name), name)
        if isinstance(actor, LinkedActor):
            secret = actor.credential.secret.value
            self.linked_credentials |= {secret, secret.encode().hex(), *base64_forms(secret.encode())}

    def known_as(self, token: str | None) -> Actor | None:
        return self._known.get(token or "")

    async def subject(self, name: str) -> str:
        actor = self.known_as(self.own_credential(name)) or await self.identify(self.token(name), name)
        return actor.subject

    def secrets(self) -> set[str]:
        people = (each.person for each in self._stage.actors.values() if each.person)
        cookies = (each.cookie.partition("=")[2] for each in self._stage.actors.values() if each.cookie)
        tokens = (*self._tokens.values(), *self.linked_credentials, *self.further_secrets, *people, *cookies)
        return {token.rpartition(" ")[2] for token in tokens}

    async def identify(self, token: str, name: str) -> Actor:
        actor = await self._stage.broker.services.authentication.identify(self._mcp_request(token))
        if actor is None:
            raise MatrixError(f"the app does not know the credential of `{name}`; check the fixture's stage.actor(…)")
        return actor

    def _mcp_request(self, token: str) -> Scope:
        return forwarded_context(self._stage, token).scope(
            ApiRequest("POST", self._stage.broker.services.builtin.mcp_path)
        )

    async def _make(self, name: str, abilities: list[str], expires: timedelta | None = None) -> str:
        if self._linker.links(name):
            return await self._linker.token(name, abilities, expires)
        given = self._stage.actors[name]
        if isinstance(given.token, str):
            return given.token
        if given.token is not None:
            return str(await call_hook(given.token, abilities))
        tokens = self._stage.broker.tokens
        person = await self.identify(given.person or "", name)
        known = tokens.abilities().intersection(abilities)
        return (await tokens.mint(person, name="Path matrix", abilities=known, expires=expires)).token

    async def _replace_dead_tokens(self, abilities: list[str]) -> None:
        """A dead token of the product's cannot be linked, so a dead one of the broker's takes its place."""
        if "expired" in self._stage.actors:
            self._tokens["expired", None] = await self._make(CALLER, abilities, timedelta(microseconds=1))
        if "revoked" in self._stage.actors:
            token = self._tokens["revoked", None] = await self._make(CALLER, abilities)
            actor = await self.identify(token, CALLER)
            await self._stage.broker.tokens.revoke(actor, actor.connection)

    async def _user_token_cases(self, abilities: list[str]) -> None:
        """Defines `revoked` and `expired` for user tokens. The broker issues those, so the fixture need not."""
        stage = self._stage
        caller = await self.identify(self.token(CALLER), CALLER)
        stage.changes.setdefault("revoked", lambda: stage.broker.tokens.revoke(caller, caller.connection))
        if "expired" not in stage.actors and "expired" not in stage.changes:
            stage.actors["expired"] = stage.actors[CALLER]
            self._tokens["expired", None] = await self._make(CALLER, abilities, timedelta(microseconds=1))
