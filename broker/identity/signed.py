"""Knows a caller by a JSON Web Token."""

import os
from collections.abc import Callable

from starlette.requests import HTTPConnection

from broker.config.identity import Credentials, JwtSettings
from broker.core.actor import Actor
from broker.core.outcome import Refusal
from broker.core.reply import header
from broker.identity.claims import actor_of, fingerprint, is_delegated
from broker.identity.jwt import Verifier
from broker.identity.presented import presented, token_in

# RFC 9068, OpenID Connect, Okta and Microsoft Entra each have a name for it.
_CLIENT_CLAIMS = ("client_id", "azp", "cid", "appid")
_MAX_TOKENS = 4


class SignedTokens:
    """An `authenticate`. Raises ValueError for a key that is missing or unfit."""

    def __init__(self, jwt: JwtSettings, places: Credentials, clock: Callable[[], float]) -> None:
        self._jwt, self._places = jwt, places
        secret = None if jwt.secret_env is None else os.environ.get(jwt.secret_env)
        if jwt.secret_env is not None and not secret:
            # Its value is left out, in case the secret itself was written there.
            raise ValueError("`secret_env` names an environment variable that is not set")
        self._verifier = Verifier(
            issuer=jwt.issuer,
            audience=jwt.audience,
            jwks_url=jwt.jwks_url,
            public_key=jwt.public_key,
            secret=secret,
            algorithm=jwt.algorithm,
            clock=clock,
        )

    async def __call__(self, connection: HTTPConnection) -> Actor | None:
        values = set(presented(connection.scope, self._places))
        tokens = set(map(token_in, values))
        if len(tokens) > _MAX_TOKENS:
            raise Refusal("unauthenticated", f"The request carries more than {_MAX_TOKENS} credentials.", 401)
        known = {token: actor for token in tokens if (actor := await self._actor(token))}
        # Libraries forgive padding, stray characters and a recent expiry, so the product might honour what we do not.
        unread = (
            value.rstrip().removesuffix(token_in(value)) if token_in(value) in known else value for value in values
        )
        if any(is_delegated(self._jwt, claims) for text in unread for claims in self._verifier.claimed_in(text)):
            raise Refusal("unauthenticated", "The request carries a delegated token that is not valid.", 401)
        # The product may read any one of them, so a sign-in beside a delegated token does not lift the gate.
        actors = {actor for actor in known.values() if actor.delegated} or set(known.values())
        if len(actors) > 1 or len({actor.key for actor in known.values()}) > 1:
            raise Refusal("unauthenticated", "The request carries the credentials of two different callers.", 401)
        actor, authorization = next(iter(actors), None), header(connection.scope["headers"], b"authorization")
        unknown_bearer = (authorization or "").lower().startswith("bearer") and token_in(
            authorization or ""
        ) not in known
        return None if unknown_bearer else actor

    async def _actor(self, token: str) -> Actor | None:
        if (claims := await self._verifier.verify(token)) is None:
            return None
        client = next((value for name in _CLIENT_CLAIMS if isinstance(value := claims.get(name), str) and value), "")
        return actor_of(self._jwt, claims, connection=client or fingerprint([token]), client=client)
