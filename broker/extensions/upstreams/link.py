"""What the three kinds of upstream have in common."""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from typing import Any, Protocol

from broker.core.reply import Reply
from broker.core.secret import Secret
from broker.extensions.upstreams.definition import Definition
from broker.extensions.upstreams.settings import Upstream

Page = tuple[list[Any], str | None]
"""Some tools, and the cursor of the next page."""


class Fault(Exception):
    """No answer came. The message is in the broker's own words, and completes "The upstream …"."""


class NotSent(Fault):
    """The call did not leave this process."""


class Rejected(Fault):
    """The server turned the message away before any tool saw it."""


@dataclass(frozen=True, slots=True)
class Call:
    """`confirm` is called once the connection is ready, as the last step before sending. It may raise an Abort."""

    tool: Definition
    arguments: dict[str, Any]
    secret: Secret | None
    run_key: str | None
    confirm: Callable[[], None]


class Link(Protocol):
    def pages(self, secret: Secret | None) -> AsyncGenerator[Page]:
        """The upstream's list of tools, as it gives them. Raises a Fault."""

    async def call(self, call: Call) -> Reply:
        """The tool gets it at most once. A tool's own error has a 4xx status. Raises a Fault."""

    async def aclose(self) -> None: ...


def credential(spec: Upstream, secret: Secret | None) -> dict[str, str]:
    if secret is None:
        return {}
    return {spec.secret_header: secret.value} if spec.secret_header else {"authorization": f"Bearer {secret.value}"}
