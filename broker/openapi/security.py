"""Reads from OpenAPI documents the parameters in which the product takes a credential."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from broker.openapi.errors import Unsupported
from broker.openapi.references import follow


@dataclass(frozen=True, slots=True)
class CredentialParameters:
    """The names of the `apiKey` security schemes. `headers` are in lower case."""

    headers: frozenset[str] = frozenset()
    query: frozenset[str] = frozenset()
    cookies: frozenset[str] = frozenset()

    @classmethod
    def read(cls, roots: Iterable[Mapping[str, Any]]) -> "CredentialParameters":
        names: dict[str, set[str]] = {"header": set(), "query": set(), "cookie": set()}
        for root in roots:
            for scheme in security_schemes(root).values():
                location = str(scheme.get("in")).lower()
                if str(scheme.get("type")).lower() == "apikey" and location in names and "name" in scheme:
                    names[location].add(str(scheme["name"]))
        return cls(
            headers=frozenset(name.lower() for name in names["header"]),
            query=frozenset(names["query"]),
            cookies=frozenset(names["cookie"]),
        )


def security_schemes(root: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    """Returns a document's security schemes by name. One that cannot be read is left out."""
    sources: Mapping[str, Any] = {}
    with suppress(Unsupported):
        sources = follow(root, follow(root, root.get("components")).get("securitySchemes"))
    schemes = {}
    for name, source in sources.items():
        with suppress(Unsupported):
            schemes[name] = follow(root, source)
    return schemes
