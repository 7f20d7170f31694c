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
    """`shown` is JSON, and must hold everything that decides what the effect does: it is what a person approves."""

    shown: Mapping[str, Any]
    touches: tuple[str, ...]
    """What the destination and a permit must cover."""
    resource: str | None = None
    """What the lease is on. With none, the effect stands in no other's way."""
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
    schemes: tuple[str, ...] = ("https", "http")
    """Those that a destination's URL may have. An owner's has the first."""
    options: tuple[str, ...] = ()
    """The keys that a destination's `options` may have."""
    always_confirms = False
    """It does nothing before `confirm()`, so a failure until then is known to have had no effect."""

    def check(self, destination: Destination) -> None:  # noqa: B027
        """Raise ValueError if this adapter could not use the destination."""

    @abstractmethod
    def describe(self, destination: Destination, arguments: Any) -> Terms:
        """With no I/O. Raises BadArguments."""

    @abstractmethod
    async def execute(self, attempt: Attempt, arguments: Any, content: bytes, confirm: Confirm) -> Mapping[str, Any]:
        """Act once, and give what the caller may be told. `content` is the upload's.

        Every check has been made. Await `confirm()` just before the step that cannot be taken back: it makes them
        again, and stores `attempt.sought` as it is then. Raise an Abort only if nothing was done; any other exception
        makes the outcome unknown. With `pending` true in the result, the destination may not have acted yet.
        """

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
