"""The actors' credentials, and a token for each set of abilities that a cell will need."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

from starlette.types import Scope

from broker.core.actor import Actor
from broker.core.outcome import Abort
from broker.core.request import ApiRequest
from broker.matrix.observers import call_hook
from broker.matrix.stage import MatrixError, Stage
from broker.product.forwarded import ForwardedContext

CALLER = "caller"


def authorization(token: str) -> str:
    """A token with a space in it names its own scheme."""
    return token if " " in token else f"Bearer {token}"


def forwarded_context(stage: Stage, token: str | None) -> ForwardedContext:
    settings = stage.broker.settings
    credential = authorization(token) if token else None
    return ForwardedContext.local(
        credential, settings.url or stage.url, stage.broker.state, settings.identity.credentials
    )


class Actors:
    """Holds each actor's tokens. They are made before the clean state is saved, so that they are part of it."""

    def __init__(self, stage: Stage) -> None:
        if CALLER not in stage.actors:
            raise MatrixError('the fixture names no caller; in `seed`, add stage.actor("caller", token)')
        self._stage = stage
        self._tokens: dict[tuple[str, str | None], str] = {}
        self.can_narrow = not isinstance(stage.actors[CALLER].token, str)
        """Whether the caller can be given a token that lacks an ability."""

    async def make_tokens(self, abilities: Iterable[str]) -> None:
        """Gives each actor a token with all of `abilities`, and the caller one more for each ability, without it."""
        stage = self._stage
        everything = sorted(abilities)
        for name in stage.actors:
            self._tokens[name, None] = await self._make(name, everything)
        if self.can_narrow:
            for lacking in everything:
                rest = [ability for ability in everything if ability != lacking]
                self._tokens[CALLER, lacking] = await self._make(CALLER, rest)
        if stage.actors[CALLER].token is None:
            await self._user_token_cases(everything)

    async def register_with_mcp(self) -> None:
        """Has MCP accept each token, as it would a client's. Under `mcp-only`, REST is governed only after that."""
        for token in self._tokens.values():
            # MCP refuses some tokens, such as the expired one, and a case tests that.
            with suppress(Abort):
                await self._stage.broker.services.authentication.admit(self._mcp_request(token))

    def token(self, name: str, lacking: str | None = None) -> str:
        return self._tokens[name, lacking]

    def secrets(self) -> set[str]:
        people = (each.person for each in self._stage.actors.values() if each.person)
        cookies = (each.cookie.partition("=")[2] for each in self._stage.actors.values() if each.cookie)
        return {token.rpartition(" ")[2] for token in (*self._tokens.values(), *people, *cookies)}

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
        given = self._stage.actors[name]
        if isinstance(given.token, str):
            return given.token
        if given.token is not None:
            return str(await call_hook(given.token, abilities))
        tokens = self._stage.broker.tokens
        person = await self.identify(given.person or "", name)
        known = tokens.abilities().intersection(abilities)
        return (await tokens.mint(person, name="Path matrix", abilities=known, expires=expires)).token

    async def _user_token_cases(self, abilities: list[str]) -> None:
        """Defines `revoked` and `expired` for user tokens. The broker issues those, so the fixture need not."""
        stage = self._stage
        caller = await self.identify(self.token(CALLER), CALLER)
        stage.changes.setdefault("revoked", lambda: stage.broker.tokens.revoke(caller, caller.connection))
        if "expired" not in stage.actors and "expired" not in stage.changes:
            stage.actors["expired"] = stage.actors[CALLER]
            self._tokens["expired", None] = await self._make(CALLER, abilities, timedelta(microseconds=1))
