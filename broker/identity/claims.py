"""Turns a who-am-I answer, or a token's claims, into an actor."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from starlette.types import Scope

from broker.config.identity import Claims, Credentials
from broker.core.actor import EVERY_ABILITY, Actor
from broker.core.expression import Expression
from broker.identity.presented import Presented, basic_key, is_password, presented_in, sole_bearer_token, token_in


def fingerprint(secrets: Iterable[str]) -> str:
    """Returns a digest that is stored in place of a credential, and cannot be turned back into it."""
    return hashlib.sha256("\n".join(["connection", *sorted(set(secrets))]).encode()).hexdigest()[:32]


def connection_of(values: Iterable[Presented]) -> str:
    """Returns the default connection id for the credentials of a request.

    A password could be guessed from its digest, so all of a person's requests with a password share one connection.
    """
    secrets = []
    for each in values:
        if is_password(each):
            secrets.append(basic_key(each.value) or "basic")
        else:
            secrets.append(token_in(each.value))
    return fingerprint(secrets)


def connection_in(scope: Scope, places: Credentials) -> str | None:
    """The connection that a request's credentials stand for, or None if it has none."""
    token = sole_bearer_token(scope, places)
    if token:
        return _connection_of_token(token)
    values = list(presented_in(scope, places))
    return connection_of(values) if values else None


# A call is authenticated twice in a row.
@lru_cache(maxsize=8)
def _connection_of_token(token: str) -> str:
    return fingerprint([token])


def actor_of(claims: Claims, facts: Any, *, connection: str, client: str = "") -> Actor | None:
    """Returns the actor that `facts` describe, or None if they have no subject.

    `connection` is used if the settings give none. Raises TypeError for an id that is a list or an object.
    """
    if facts is None:
        return None
    subject = _id(claims.subject, facts)
    if subject is None:
        return None
    return Actor(
        subject=subject,
        tenant=_id(claims.tenant, facts),
        connection=_id(claims.connection, facts) or connection,
        abilities=_abilities(_value(claims.abilities, facts)) if claims.abilities else [EVERY_ABILITY],
        delegated=is_delegated(claims, facts),
        service=_value(claims.service, facts) is True,
        client=client,
        name=_text(_value(claims.name, facts)),
        roles=_roles(_value(claims.roles, facts)),
    )


def is_delegated(claims: Claims, facts: Any) -> bool:
    """A credential is delegated unless a claim is exactly `true`.

    A looser test would take the text "false" for true.
    """
    return not any(_value(each, facts) is True for each in (claims.service, claims.interactive))


def _value(expression: Expression | None, facts: Any) -> Any:
    """Evaluates an expression. One that fails on a missing claim, as `contains(roles, 'staff')` can, gives None."""
    try:
        return expression.search(facts) if expression else None
    except ValueError:
        return None


def _id(expression: Expression | None, facts: Any) -> str | None:
    value = _value(expression, facts)
    if expression is None or value is False or value in (None, "", [], {}):
        return None
    if value is True or not isinstance(value, str | int):
        raise TypeError(f"`{expression.text}` must give text or a whole number, not {type(value).__name__}")
    return str(value)


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _abilities(value: Any) -> list[str]:
    if isinstance(value, str):
        return value.split()
    return _names(value)


def _roles(value: Any) -> list[str]:
    """Text is one role, since the name of a role may have spaces in it."""
    if isinstance(value, str):
        return _names([value])
    return _names(value)


def _names(value: Any) -> list[str]:
    if not isinstance(value, list):
        return []
    return [each for each in value if each and isinstance(each, str)]
