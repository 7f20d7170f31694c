"""Refuses what a product in another process might take for something else than the gate did.

Its router cannot be asked, and no guard stands inside it. So whatever has two readings is refused.
"""

import re
from functools import cached_property

from broker.config.identity import Credentials
from broker.core.outcome import BadArguments, Refusal
from broker.gate.fields import SentField
from broker.gate.request import AuthorizedRequest
from broker.product.product import Product
from broker.product.sidecar.headers import SidecarHeaders, spelling, text_of
from broker.product.sidecar.readings import second_reading

# PHP and Rails read `sudo[]` and ` sudo` as `sudo`, and PHP reads a dot or a space in a name as an underscore.
_DECORATION = re.compile(r"^[\s\[\]]+|[\[\]].*", re.DOTALL)
_NOT_A_LETTER = re.compile(r"[^a-z0-9]")


class SidecarChecks:
    """`own` says where the caller's own credential travels, which `authenticate` has seen."""

    def __init__(self, product: Product, sidecar_headers: SidecarHeaders, own: Credentials) -> None:
        self._product = product
        self._sidecar_headers = sidecar_headers
        self._own = own

    def check_path_and_headers(self, request: AuthorizedRequest) -> None:
        reason = second_reading(self._product.table, request.match.route, request.match.path)
        if reason:
            raise BadArguments(f"The path {reason}.")
        for name, value in request.request.scope["headers"]:
            if not value.isascii():
                text_of(name, value)
            if name == b"cookie":
                self._check_cookies(value)
            elif name == b"authorization" or name in self._own.header_names:
                continue
            elif spelling(name) in self._header_names or self._sidecar_headers.is_trusted(name):
                raise _added_credential(f"The header `{name.decode('latin-1')[:64]}`")

    def check_fields(self, fields: list[SentField], request: AuthorizedRequest) -> None:
        for field in fields:
            if _field_name(field.name) in self._field_names and not self._is_allowed(field, request):
                raise _added_credential(f"`{field.name[:64]}` in the {field.place}")

    def _check_cookies(self, line: bytes) -> None:
        for pair in re.split("[;,]", line.decode()):
            name = pair.partition("=")[0].strip()
            if name not in self._own.cookies and _field_name(name) in self._cookie_names:
                raise _added_credential(f"The cookie `{name[:64]}`")

    def _is_allowed(self, field: SentField, request: AuthorizedRequest) -> bool:
        if field.place == "query":
            return field.name in self._own.query
        # A product that documents a JSON field called `token` takes it as data. One that documents none may merge the
        # body with the query, as Rails does.
        return field.is_json and field.name in self._documented_fields(request.match.route)

    def _documented_fields(self, route: str) -> set[str]:
        signature = self._product.usable_signature(route)
        arguments = signature.arguments.values() if signature else ()
        return {argument.target.name for argument in arguments if argument.role == "field"}

    # The documents are read at start, before the first request.

    @cached_property
    def _header_names(self) -> frozenset[bytes]:
        listed = (*self._product.documents.credential_parameters().headers, *self._own.headers, "authorization")
        return frozenset(spelling(name.lower().encode()) for name in listed)

    @cached_property
    def _cookie_names(self) -> frozenset[str]:
        return frozenset(
            map(_field_name, (*self._product.documents.credential_parameters().cookies, *self._own.cookies))
        )

    @cached_property
    def _field_names(self) -> frozenset[str]:
        return frozenset(map(_field_name, (*self._product.documents.credential_parameters().query, *self._own.query)))

    @cached_property
    def words(self) -> list[str]:
        """A part of each credential's name that every spelling of it holds."""
        return [max(name.split("_"), key=len) for name in self._field_names]


def _field_name(name: str) -> str:
    """Returns the one name that a product might take each spelling of a field's name for."""
    return _NOT_A_LETTER.sub("_", _DECORATION.sub("", name).lower())


def _added_credential(what: str) -> Refusal:
    detail = f"{what} would say who is calling, which only the caller's own credential may do. Remove it."
    return Refusal("request_override", detail, 400)
