"""What `upstreams` in broker.yaml may say."""

import re
import shlex
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from broker.core.model import Duration, Model
from broker.tools.descriptors import LOCAL_SOURCES


def _source_name(name: str) -> str:
    # With no `__` in a source's name, `source__tool` can be read in only one way.
    if len(name) > 24 or not re.fullmatch(r"[A-Za-z0-9]+([_-][A-Za-z0-9]+)*", name):
        raise ValueError(f"`{name}` cannot name a source; use up to 24 letters and digits, with single _ or - between")
    if name in LOCAL_SOURCES:
        raise ValueError(f"`{name}` is one of the broker's own sources; choose another name")
    return name


def _address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.fragment or "@" in parts.netloc:
        raise ValueError("must be an http or https address with no credential in it; name a `secret` for that")
    return url


def _exposed(written: Any) -> Any:
    """YAML has several ways to say all tools, and `false` says none."""
    if written in (True, "*", ["*"]):
        return "all"
    if written is False:
        return ()
    return written


SourceName = Annotated[str, AfterValidator(_source_name)]
Address = Annotated[str, AfterValidator(_address)]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Word = Annotated[str, Field(pattern=r"^[^\x00]*$", coerce_numbers_to_str=True)]


class Upstream(Model):
    url: Address | None = None
    """An MCP server's Streamable HTTP endpoint. Give this, `command` or `hub`."""
    command: Annotated[tuple[Word, ...], Field(min_length=1)] | None = None
    """An MCP server to run over stdio: the program and its arguments. No shell reads them."""
    hub: Address | None = None
    """The address below which a hub answers `GET /tools`."""
    secret: str | None = None
    """The name of its credential in the vault."""
    secret_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")] | None = None
    """The header that holds the bare secret. By default it is sent as a Bearer token."""
    secret_env: Variable | None = None
    """The variable in which a `command` gets the secret."""
    env: dict[Variable, Word] = {}
    """The variables of a `command`."""
    inherit: tuple[Variable, ...] = ("PATH",)
    """The broker's own variables that a `command` gets too. It gets no others."""
    cwd: Word | None = None
    """The working folder of a `command`. By default the broker's."""
    expose: Annotated[
        Literal["all"] | tuple[str, ...], BeforeValidator(_exposed, json_schema_input_type=bool | str | list[str])
    ] = ()
    """The tools that `tools/list` shows, by their upstream names, or `all`. `search_api` finds the rest."""
    ttl: Duration = 30
    """How long its list of tools is used before it is fetched again."""
    wait: Duration = 5
    """How long a search or `tools/list` waits for that list before it goes on without."""
    timeout: Duration = 15
    """How long it has to give that list, or to take a connection."""
    max_tools: PositiveInt = 20_000
    """The most tools that it may list."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if [self.url, self.command, self.hub].count(None) != 2:
            raise ValueError("give exactly one of `url`, `command` and `hub`")
        if self.command:
            unused = {"secret_header"} & self.model_fields_set
        else:
            unused = {"env", "inherit", "cwd", "secret_env"} & self.model_fields_set
        if unused:
            raise ValueError(f"`{min(unused)}` has no effect {'with' if self.command else 'without'} `command`")
        if (self.secret_env or self.secret_header) and not self.secret:
            raise ValueError("name the `secret` that is to be sent")
        if self.command and self.secret and not self.secret_env:
            raise ValueError("name the variable in which the child gets its secret, with `secret_env`")
        return self

    def exposes(self, name: str) -> bool:
        return self.expose == "all" or name in self.expose

    @property
    def address(self) -> str:
        """The address or command to which the vault binds the upstream's secret."""
        return self.url or self.hub or shlex.join(self.command or ())


Upstreams = dict[SourceName, Upstream]
SECTIONS = {"upstreams": Upstreams}
