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
    settings, state = stage.broker.settings, stage.broker.state
    return ForwardedContext.local(
        token and authorization(token), settings.url or stage.url, state, settings.identity.credentials
    )


class Actors:
    """Tokens are made before the clean state is saved, so that they are part of it."""

    def __init__(self, stage: Stage) -> None:
        if CALLER not in stage.actors:
            raise MatrixError('the fixture names no caller; in `seed`, add stage.actor("caller", token)')
        self._stage = stage
        self._tokens: dict[tuple[str, str | None], str] = {}
        self.can_narrow = not isinstance(stage.actors[CALLER].token, str)
        """Whether the caller can be given a token that lacks an ability."""

    async def make_tokens(self, abilities: Iterable[str]) -> None:
        stage, everything = self._stage, sorted(abilities)
        for name in stage.actors:
            self._tokens[name, None] = await self._make(name, everything)
        for lacking in everything if self.can_narrow else ():
            self._tokens[CALLER, lacking] = await self._make(CALLER, [each for each in everything if each != lacking])
        if stage.actors[CALLER].token is None:
            await self._user_token_cases(everything)

    async def register_with_mcp(self) -> None:
        """Have MCP accept each token, as it will have accepted a client's. Under `mcp-only`, that governs its REST."""
        for token in self._tokens.values():
            # One that MCP refuses, such as the expired one, is the subject of a case.
            with suppress(Abort):
                await self._stage.broker.services.authentication.admit(self._mcp_request(token))

    def token(self, name: str, lacking: str | None = None) -> str:
        return self._tokens[name, lacking]

    def secrets(self) -> set[str]:
        people = (each.person for each in self._stage.actors.values() if each.person)
        cookies = (each.cookie.partition("=")[2] for each in self._stage.actors.values() if each.cookie)
        return {token.rpartition(" ")[2] for token in (*self._tokens.values(), *people, *cookies)}

    async def identify(self, token: str, name: str) -> Actor:
        if actor := await self._stage.broker.services.authentication.identify(self._mcp_request(token)):
            return actor
        raise MatrixError(f"the app does not know the credential of `{name}`; check the fixture's stage.actor(…)")

    def _mcp_request(self, token: str) -> Scope:
        return forwarded_context(self._stage, token).scope(
            ApiRequest("POST", self._stage.broker.services.builtin.mcp_path)
        )

    async def _make(self, name: str, abilities: list[str], expires: timedelta | None = None) -> str:
        given, tokens = self._stage.actors[name], self._stage.broker.tokens
        if given.token is not None:
            return given.token if isinstance(given.token, str) else str(await call_hook(given.token, abilities))
        person, known = await self.identify(given.person or "", name), tokens.abilities().intersection(abilities)
        return (await tokens.mint(person, name="Path matrix", abilities=known, expires=expires)).token

    async def _user_token_cases(self, abilities: list[str]) -> None:
        """The broker knows how its own tokens end, so the fixture need not say."""
        stage, forwarded = self._stage, await self.identify(self.token(CALLER), CALLER)
        stage.changes.setdefault("revoked", lambda: stage.broker.tokens.revoke(forwarded, forwarded.connection))
        if "expired" not in stage.actors and "expired" not in stage.changes:
            stage.actors["expired"] = stage.actors[CALLER]
            self._tokens["expired", None] = await self._make(CALLER, abilities, timedelta(microseconds=1))
