"""The interface that the links to all three kinds of upstream share: an HTTP server, a child process and a hub."""

from collections.abc import AsyncGenerator, Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from broker.core.reply import Reply
from broker.core.secret import Secret
from broker.extensions.upstreams.definition import Definition
from broker.extensions.upstreams.settings import Upstream

Page = tuple[Iterable[Any], str | None]
"""Some tools, and the cursor of the next page."""


class UpstreamError(Exception):
    """No answer came. The message is in the broker's own words, and completes "The upstream …"."""


class NotSent(UpstreamError):
    """The call did not leave this process."""


class Rejected(UpstreamError):
    """The server rejected the message before any tool saw it."""


@dataclass(frozen=True, slots=True)
class UpstreamCall:
    """One call of a tool. A link runs `confirm`, which may raise Abort, as its last step before it sends the call."""

    tool: Definition
    arguments: dict[str, Any]
    secret: Secret | None
    run_key: str | None
    confirm: Callable[[], None]


class UpstreamLink(Protocol):
    def pages(self, secret: Secret | None) -> AsyncGenerator[Page]:
        """Yields the upstream's list of tools, page by page. Raises UpstreamError."""

    async def call(self, call: UpstreamCall) -> Reply:
        """Delivers the call at most once. A tool's own error gives a reply with a 4xx status. Raises UpstreamError."""

    async def aclose(self) -> None: ...


def credential(spec: Upstream, secret: Secret | None) -> dict[str, str]:
    """The header that carries the upstream's secret."""
    if secret is None:
        return {}
    if spec.secret_header:
        return {spec.secret_header: secret.value}
    return {"authorization": f"Bearer {secret.value}"}
