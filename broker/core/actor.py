"""Defines the actor, which says who is calling and what their credential allows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from broker.core.text import storable

EVERY_ABILITY = "*"
# A subject and a tenant share an index, and PostgreSQL refuses an entry of over 2,704 bytes.
_ID_BYTES = 1000
_NAME_CHARACTERS = 255
_NO_ROLES: frozenset[str] = frozenset()
_ROLES_ARE_NAMES = 'An Actor\'s roles must be a list of names, as in ["admin", "finance"].'


@dataclass(frozen=True, init=False)
class Actor:
    """The owner of a credential, and the ceiling that the credential puts on them.

    `delegated` is true of a credential handed to an assistant and false of a person's own sign-in.
    `service` marks a program's own credential, which passes the gate but never stands for a person.
    `connection` identifies the credential across refreshes, and `client` is its name as people see it.
    `name` is what pages call the person, and `roles` are theirs in the product. Neither grants an ability.
    """

    subject: str
    abilities: frozenset[str]
    delegated: bool
    tenant: str
    connection: str
    client: str
    service: bool
    name: str
    roles: frozenset[str]

    def __init__(
        self,
        *,
        subject: object,
        delegated: bool,
        abilities: Iterable[str] | None = (),
        tenant: object = None,
        connection: object = None,
        client: str | None = None,
        service: bool = False,
        name: str | None = None,
        roles: Iterable[str] | None = (),
    ) -> None:
        if subject is None or subject == "":
            raise ValueError("An Actor needs a subject; return None from authenticate for nobody.")
        if delegated is not True and delegated is not False:
            raise TypeError(f"delegated must be True or False, not {delegated!r}.")
        if service not in (True, False, None):
            raise TypeError(f"service must be True or False, not {type(service).__name__}.")
        self._set(
            subject=_id("subject", subject),
            abilities=_abilities(abilities),
            delegated=delegated,
            tenant="" if tenant is None else _id("tenant", tenant),
            connection="" if connection is None else _id("connection", connection),
            client="" if client is None else _displayed("client", client),
            service=bool(service),
            name="" if name is None else _displayed("name", name),
            roles=_roles(roles) if roles else _NO_ROLES,
        )

    def _set(self, **fields: object) -> None:
        """The class is frozen, so its fields cannot be assigned. A subclass may keep them in slots."""
        if type(self) is Actor:
            vars(self).update(fields)
            return
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    def on_connection(self, connection: str) -> "Actor":
        """Returns a copy with another connection.

        Most requests need one, and `dataclasses.replace` would check every field again.
        """
        if type(self) is not Actor:
            return replace(self, connection=connection)
        copy = object.__new__(Actor)
        vars(copy).update(vars(self), connection=connection)
        return copy

    @property
    def key(self) -> tuple[str, str]:
        """The tenant and subject, which identify the actor in stored rows and in limits."""
        return self.tenant, self.subject

    @property
    def in_person(self) -> bool:
        """Whether this is a person's own sign-in. It is not for an assistant, a service or a TokenHolder."""
        return not self.delegated and not self.service

    def sees(self, connection: str) -> bool:
        """Whether this actor may be told what one of their own connections asked for or did."""
        return True

    def decides_for(self, connection: str) -> bool:
        """Whether this actor may approve, deny or rule on what one of their own connections asked for."""
        return self.in_person

    def lacks(self, needed: frozenset[str]) -> frozenset[str]:
        """Returns the abilities in `needed` that the credential lacks. Only a delegated credential can lack any."""
        if not self.delegated or EVERY_ABILITY in self.abilities:
            return frozenset()
        return needed - self.abilities


@dataclass(frozen=True, init=False)
class TokenHolder(Actor):
    """A visitor to the console who pasted one of the product's tokens.

    A script could hold that token too, so the visitor is not `in_person`, and has no roles. They deal only with
    `connections`, which are linked to that very token, and so can do nothing that the token could not do directly.
    For the same reason, they decide nothing if the token itself `is_governed`, and would need an approval too.
    """

    connections: frozenset[str]
    is_governed: bool

    def __init__(self, *, connections: Iterable[str], is_governed: bool = False, **fields: Any) -> None:
        Actor.__init__(self, **{"delegated": False, **fields, "roles": ()})
        self._set(connections=frozenset(connections), is_governed=is_governed)

    @property
    def in_person(self) -> bool:
        return False

    def sees(self, connection: str) -> bool:
        return connection in self.connections

    def decides_for(self, connection: str) -> bool:
        return self.sees(connection) and not self.delegated and not self.is_governed


def _id(field: str, value: object) -> str:
    """Returns an id as text.

    A bad id is refused and not repaired, because a repair could give two callers the same id. No error quotes the id.
    """
    if type(value) is str and value.isascii() and len(value) <= _ID_BYTES and "\0" not in value:
        return value
    if type(value) is not str and not _reads_as_id(value):
        raise TypeError(f"An Actor's {field} must be text, a whole number or a UUID, not {type(value).__name__}.")
    text = str(value)
    if storable(text) != text:
        raise ValueError(f"An Actor's {field} cannot hold a NUL or a lone surrogate; encode the id, as in hex.")
    if len(text.encode()) > _ID_BYTES:
        raise ValueError(f"An Actor's {field} has at most {_ID_BYTES} bytes; use a shorter id, or its digest.")
    return text


def _reads_as_id(value: object) -> bool:
    """Whether `str(value)` is a stable id, as it is for a UUID.

    An object with no `__str__` of its own gives a dump of its fields or its address in memory.
    """
    if isinstance(value, bool | bytes | bytearray):
        return False
    return isinstance(value, int) or type(value).__str__ is not object.__str__


def _displayed(field: str, name: object) -> str:
    """Repairs a bad name instead of refusing it, because it is only displayed and its owner often chooses it."""
    if not isinstance(name, str):
        raise TypeError(f"An Actor's {field} must be text or None, not {type(name).__name__}.")
    return storable(name[:_NAME_CHARACTERS])


def _roles(given: Iterable[str]) -> frozenset[str]:
    """Text is one role. It is not split as abilities are, because `finance intern` must not pass for `finance`."""
    if isinstance(given, str):
        return frozenset([given])
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise TypeError(_ROLES_ARE_NAMES)
    roles = list(given)
    if not all(isinstance(role, str) for role in roles):
        raise TypeError(_ROLES_ARE_NAMES)
    return frozenset(roles)


def _abilities(given: Iterable[str] | None) -> frozenset[str]:
    if given is None:
        return frozenset()
    if isinstance(given, str):
        return frozenset(given.split())
    try:
        abilities = frozenset(given)
        # Joining is the quickest way to check that each is text.
        "".join(abilities)
    except TypeError:
        raise TypeError('An Actor\'s abilities must be names, as in ["read", "write"] or "read write".') from None
    return abilities
