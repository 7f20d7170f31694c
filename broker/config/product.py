"""Defines the settings that describe a product whose router or OpenAPI the broker cannot read for itself."""

from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from broker.config.address import Url
from broker.config.identity import plain_get
from broker.core.model import Model


class PatternSpec(Model):
    shadow: bool = False
    """Nothing that matches is open to assistants. The key is a pattern with no method."""
    description: str = ""
    """What a model is told about the route."""
    arguments: dict[str, dict[str, JsonValue]] | None = None
    """A JSON Schema for each argument. Without them, `call_api` passes on any query and body."""


def _source(source: str) -> str:
    if "://" in source:
        raise ValueError("is never fetched from elsewhere; name a file, or a route such as GET /openapi.json")
    if source.upper().startswith("GET "):
        return plain_get(source)
    return source


class ProductSettings(Model):
    url: Url | None = None
    """The address of a product that runs in another process. The broker is then its sidecar."""
    proxy: bool = False
    """A sidecar also passes all other HTTP on to the product, and governs direct REST."""
    identity_headers: tuple[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+\*?$")], ...] = ()
    """More headers by which the product lets a proxy name the caller. A sidecar never sends them."""
    openapi: str | tuple[str, ...] | Literal[False] | None = None
    """Files in the policies folder, routes such as `GET /openapi.json`, or false for none. By default the app's own."""
    patterns: dict[str, PatternSpec] = {}
    """Routes by `METHOD /pattern`. A placeholder is `{name}`, `{name:int}` or `{name:path}`."""
    ordered: bool = False
    """Lets patterns overlap: the first that matches holds. Write them in the order that the product tries them."""

    @field_validator("openapi")
    @classmethod
    def _sources(cls, given: str | tuple[str, ...] | Literal[False] | None) -> tuple[str, ...] | Literal[False] | None:
        if isinstance(given, str):
            given = (given,) if given else ()
        if isinstance(given, tuple):
            return tuple(map(_source, given))
        return given

    @model_validator(mode="after")
    def _only_for_a_sidecar(self) -> Self:
        if self.url is None and (self.proxy or self.identity_headers):
            raise ValueError("`proxy` and `identity_headers` are for a sidecar; set `url` too, or remove them")
        return self

    @property
    def openapi_routes(self) -> list[str]:
        return [source for source in self.openapi or () if source.startswith("GET ")]

    @property
    def openapi_files(self) -> list[str]:
        return [source for source in self.openapi or () if not source.startswith("GET ")]
