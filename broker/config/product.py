"""Defines the settings that describe a product whose router or OpenAPI the broker cannot read for itself."""

from pathlib import Path
from typing import Literal

from pydantic import JsonValue, field_validator

from broker.config.identity import plain_get
from broker.core.model import Model


class PatternSpec(Model):
    shadow: bool = False
    """Nothing that matches is open to assistants. The key is a pattern with no method."""
    description: str = ""
    arguments: dict[str, dict[str, JsonValue]] | None = None
    """A JSON Schema for each. Without them, `call_api` passes on any query and body."""


class ProductSettings(Model):
    openapi: str | Literal[False] | None = None
    """A file in the policies folder, a route such as `GET /openapi.json`, or false for none. By default FastAPI's."""
    patterns: dict[str, PatternSpec] = {}
    """Routes by `METHOD /pattern`. A placeholder is `{name}`, `{name:int}` or `{name:path}`."""
    ordered: bool = False
    """Lets patterns overlap: the first that matches holds. Write them in the order that the product tries them."""

    @field_validator("openapi")
    @classmethod
    def _source(cls, source: str | Literal[False] | None) -> str | Literal[False] | None:
        if source and "://" in source:
            raise ValueError("is never fetched from elsewhere; name a file, or a route such as GET /openapi.json")
        if source and source.upper().startswith("GET "):
            return plain_get(source)
        return source

    @property
    def openapi_route(self) -> str | None:
        if self.openapi and self.openapi.startswith("GET "):
            return self.openapi
        return None

    def openapi_file(self, folder: Path) -> Path | None:
        if self.openapi and not self.openapi_route:
            return folder / self.openapi
        return None
