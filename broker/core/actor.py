"""Who is calling."""

from collections.abc import Iterable
from dataclasses import dataclass

EVERY_ABILITY = "*"


@dataclass(frozen=True, slots=True, init=False)
class Actor:
    """The owner of a credential, and the ceiling that the credential puts on them.

    `delegated` is true of a credential handed to an assistant and false of a person's own sign-in.
    `service` marks a program's own credential, which passes the gate but never stands for a person.
    `connection` identifies the credential across refreshes, and `client` is its name as people see it.
    """

    subject: str
    abilities: frozenset[str]
    delegated: bool
    tenant: str
    connection: str
    client: str
    service: bool

    def __init__(
        self,
        *,
        subject: object,
        delegated: bool,
        abilities: Iterable[str] = (),
        tenant: object = None,
        connection: object = None,
        client: str = "",
        service: bool = False,
    ) -> None:
        if subject is None or subject == "":
            raise ValueError("An Actor needs a subject; return None from authenticate for nobody.")
        if delegated is not True and delegated is not False:
            raise TypeError(f"delegated must be True or False, not {delegated!r}.")
        put = object.__setattr__
        put(self, "subject", str(subject))
        put(self, "abilities", frozenset(abilities.split() if isinstance(abilities, str) else abilities))
        put(self, "delegated", delegated)
        put(self, "tenant", "" if tenant is None else str(tenant))
        put(self, "connection", "" if connection is None else str(connection))
        put(self, "client", client)
        put(self, "service", service)

    @property
    def key(self) -> tuple[str, str]:
        """What everything stored or limited is keyed by."""
        return self.tenant, self.subject

    @property
    def in_person(self) -> bool:
        return not self.delegated and not self.service

    def lacks(self, needed: frozenset[str]) -> frozenset[str]:
        """Those of `needed` that are above the ceiling. Only a delegated credential has one."""
        if not self.delegated or EVERY_ABILITY in self.abilities:
            return frozenset()
        return needed - self.abilities
