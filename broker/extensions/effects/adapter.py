"""The interface between the executor and the code that acts on one kind of destination."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from broker.core.outcome import Abort, Refusal, unavailable
from broker.core.secret import Secret
from broker.egress import AddressDeniedError, Egress, NotSentError
from broker.extensions.effects.destination import Destination


@dataclass(frozen=True, slots=True)
class Effect:
    """What a handler proposes. The adapter of `kind` says what `arguments` holds."""

    kind: str
    destination: str
    arguments: Any


@dataclass(frozen=True, slots=True, kw_only=True)
class Terms:
    """An adapter's description of an effect.

    `shown` is the JSON that a person approves, so it must hold everything that decides what the effect does.
    """

    shown: Mapping[str, Any]
    touches: tuple[str, ...]
    """The names, such as branches, that both the destination and a permit must cover."""
    resource: str | None = None
    """What the lease is on. An effect with no resource never holds up another."""
    upload: str | None = None
    """The digest of the caller's upload that the effect sends."""
    sought: Mapping[str, Any] = field(default_factory=dict)
    """JSON that is stored for the read-back."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Attempt:
    """One try at an effect. `id` is never used twice, so it serves as an idempotency key."""

    id: str
    destination: Destination
    fence: int
    sought: dict[str, Any]
    secret: Secret | None
    egress: Egress

    async def addresses(self, port: int) -> tuple[str, ...]:
        """The checked addresses of the destination's host, for an adapter that opens its own connection."""
        host = urlsplit(self.destination.url).hostname or ""
        try:
            return await self.egress.resolve(host, port, allow_private=self.destination.by_operator)
        except NotSentError as error:
            raise not_sent(error) from None


Confirm = Callable[[], Awaitable[None]]


class Adapter(ABC):
    """Performs one kind of effect. Subclass it to add a kind of your own."""

    schemes: tuple[str, ...] = ("https", "http")
    """The schemes that a destination's URL may have. A destination that an owner names must use the first."""
    options: tuple[str, ...] = ()
    """The keys that a destination's `options` may have."""
    always_confirms = False
    """Set this if the adapter changes nothing before `confirm()`. An earlier failure then counts as no effect."""

    def check(self, destination: Destination) -> None:  # noqa: B027
        """Raise ValueError if this adapter could not use the destination."""

    @abstractmethod
    def describe(self, destination: Destination, arguments: Any) -> Terms:
        """Return the effect's terms, without any I/O. Raise BadArguments if the arguments are wrong."""

    @abstractmethod
    async def execute(self, attempt: Attempt, arguments: Any, content: bytes, confirm: Confirm) -> Mapping[str, Any]:
        """Act once, and return what the caller may be told. `content` is the content of the upload.

        The executor has made every check. Await `confirm()` just before the step that cannot be taken back: it makes
        the checks again, and stores `attempt.sought` as it is then. Raise an Abort only if nothing was done; any other
        exception makes the outcome unknown. Put `pending: True` in the result if the destination may not have acted
        yet.
        """

    def look_for(self, attempt: Attempt) -> dict[str, str]:
        """What a person can look for at the destination, by its label, when the outcome is unknown."""
        sought = attempt.sought.items()
        return {name.replace("_", " ").capitalize(): each for name, each in sought if each and isinstance(each, str)}

    async def read_back(self, attempt: Attempt) -> bool | None:
        """Whether the destination shows the effect. None if it cannot tell."""
        return None


def unreachable(cause: str) -> Abort:
    return Abort(unavailable("destination_unavailable", f"{cause} Nothing was done.", retry_after=30))


def rejected(cause: str) -> Refusal:
    return Refusal("destination_refused", f"{cause} Nothing was done.", 409)


def not_sent(error: NotSentError) -> Abort:
    if isinstance(error, AddressDeniedError):
        return Refusal("destination_denied", f"{error}. Only an operator can name such a destination.")
    return unreachable(f"{error}.")
