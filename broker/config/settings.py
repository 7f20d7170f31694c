"""Defines the core's keys of broker.yaml."""

import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, Field, IPvAnyNetwork, NonNegativeInt, PositiveInt, model_validator

from broker.config.address import Url
from broker.config.identity import Identity, UserTokenSettings
from broker.config.product import ProductSettings
from broker.core.model import Ability, Duration, Model, Rate

T = TypeVar("T")

_NOT_FOR_MODELS = re.compile(
    r"(proxy-)?authorization|(set-)?cookie|host|forwarded|x-forwarded-.*|idempotency-key|broker-.*|transfer-encoding",
    re.IGNORECASE,
)


def _api_root(path: str) -> str:
    if not re.fullmatch(r"(/[\w.~-]+)*/?", path):
        raise ValueError("must be a path that starts with a slash, such as /v1")
    return path.rstrip("/")


def _mcp_path(path: str) -> str:
    if not re.fullmatch(r"(/[\w.~-]+)+/?", path):
        raise ValueError("must be a path that starts with a slash, such as /assistants/mcp")
    return path.rstrip("/")


def _origin(origin: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/*\s]+/?", origin, re.IGNORECASE):
        raise ValueError("must be a scheme and a host with no path, such as https://app.example.com")
    return origin.rstrip("/").lower()


def _page_url(url: str) -> str:
    if not re.fullmatch(r"(/(?![/\\])|https?://[^/\s])\S*", url):
        raise ValueError("must be a path that starts with a slash, or an http address")
    return url


def _logout_url(url: str) -> str:
    _page_url(url.removeprefix("POST "))
    return url


def _header(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise ValueError(f"`{name}` is not a header name")
    if _NOT_FOR_MODELS.fullmatch(name):
        raise ValueError(f"{name} carries credentials or is the broker's own, so a model cannot set or see it")
    return name


Header = Annotated[str, AfterValidator(_header)]
ArgumentName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]


class DeclaredHeaders(Model):
    request: dict[ArgumentName, Header] = {}
    """Headers that a model may set: each argument's name, and the header that it is sent in."""
    response: tuple[Header, ...] = ()
    """Headers of an answer that the model is shown."""
    unbound: tuple[Annotated[str, Field(pattern=r"^([Cc]ookie:)?[A-Za-z0-9_.-]+\*?$")], ...] = ()
    """More headers that approvals and keys ignore. A final `*` matches any ending; `cookie:NAME` is one cookie."""


class Limits(Model):
    request_bytes: PositiveInt = 4 * 2**20
    """The largest MCP request, or body of a governed request."""
    nesting: Annotated[int, Field(ge=8, le=128)] = 64
    """How many levels of JSON such a request may have."""
    response_bytes: PositiveInt = 16 * 2**20
    """How much of a route's answer a tool reads."""
    result_chars: Annotated[int, Field(ge=1000)] = 80_000
    """How many characters of text a tool result holds."""
    binary_bytes: PositiveInt = 3 * 2**20
    """The largest image or file that a tool result holds."""
    deadline: Duration = 20
    """How long a caller waits for a route. Keep it below the clients' own timeouts."""
    write_timeout: Duration = 600
    """How long a write may go on after the deadline. It is then cancelled, and is `unknown`."""
    read_timeout: Duration = 300
    """How long a tool's read may go on after the deadline. It is then stopped, and is `unavailable`."""
    long_reads: NonNegativeInt = 8
    """How many of one actor's reads may go on after the deadline at once, in each process. With 0, none does."""
    rate: Rate = "6000/m"
    """How often one actor may call, in each process. The gate's own reads count too, as does each 32 KiB of a body."""
    concurrency: PositiveInt = 64
    """How many requests one actor may have running at once, in each process."""
    capacity: PositiveInt = 1024
    """How many governed requests may run at once, in each process."""
    depth: PositiveInt = 4
    """How deeply Python tools may call one another."""
    pending_approvals: PositiveInt = 20
    """How many approvals one person may have waiting, across all processes."""

    @property
    def longest_call(self) -> float:
        return self.deadline + max(self.write_timeout, self.read_timeout)


class Retention(Model):
    operations: Duration = 30 * 86400
    """How long settled operations, their keys and ended approvals are kept."""
    audit: Duration = 90 * 86400
    """How long audit events and expired tokens are kept."""


class Settings(Model):
    """The settings in broker.yaml. Each extension adds keys of its own."""

    api_root: Annotated[str, AfterValidator(_api_root)] = ""
    """The API's prefix, such as `/v1`. The broker's own routes are under `{api_root}/broker/`."""
    mcp_path: Annotated[str, AfterValidator(_mcp_path)] | None = None
    """Where MCP is served, from the app's root. By default `{api_root}/mcp`."""
    url: Url | None = None
    """The public address of the app, with any path prefix. Without it, MCP is served on loopback only."""
    name: str = "Tool Broker"
    """What clients and the console call the product."""
    instructions: str = ""
    """Added to what the server tells models about itself."""
    database: str = "sqlite:///broker.db"
    """A SQLite file of the broker's own, or a PostgreSQL database, which it may share with the product."""
    governs: Literal["all", "mcp-only"] = "all"
    """`all` governs every delegated credential. `mcp-only` governs only those that MCP has accepted."""
    cors_origins: tuple[Annotated[str, AfterValidator(_origin)], ...] = ()
    """The origins of web pages that may call MCP and read the gate's answers."""
    trusted_proxies: tuple[IPvAnyNetwork, ...] = ()
    """The addresses or networks of proxies whose X-Forwarded-Host is believed."""
    login_url: str | None = None
    """The product's sign-in page. A signed-out browser is sent there, with `next` in the query."""
    logout_url: Annotated[str, AfterValidator(_logout_url)] | None = None
    """The product's sign-out page. With `POST ` before it, the console sends an empty form there."""
    home_url: Annotated[str, AfterValidator(_page_url)] | None = None
    """Where the console's link back to the product leads. By default, the app's root."""
    approval_url: Annotated[str, Field(pattern=r"\{id\}")] | None = None
    """The address of your own approval page, with `{id}` where the approval's id goes."""
    abilities: dict[Ability, str] = {}
    """Each ability in plain words, for the consent page."""
    headers: DeclaredHeaders = DeclaredHeaders()
    product: ProductSettings = ProductSettings()
    identity: Identity = Identity()
    user_tokens: UserTokenSettings = UserTokenSettings()
    limits: Limits = Limits()
    retention: Retention = Retention()

    @model_validator(mode="before")
    @classmethod
    def _linking_needs_no_governs(cls, data: Any) -> Any:
        """Where nothing tells a person's credential from an assistant's, `mcp-only` is the one value that can work."""
        match data:
            case {"identity": {"link": dict(), "whoami": dict(claims)} | {"link": dict(), "jwt": dict(claims)}}:
                if "interactive" not in claims:
                    return {"governs": "mcp-only", **data}
        return data

    def section(self, key: str, kind: type[T]) -> T:
        """Returns an extension's settings, or their defaults if broker.yaml has no such key."""
        return getattr(self, key, None) or kind()

    @property
    def mcp_endpoint(self) -> str:
        return self.mcp_path or f"{self.api_root}/mcp"
