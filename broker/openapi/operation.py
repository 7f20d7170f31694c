"""Describes an operation in the API's own names, and builds the requests that `call_api` makes in those names."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, Final

from broker.core.outcome import BadArguments
from broker.core.request import ApiRequest
from broker.openapi.bodies import Body
from broker.openapi.checker import Checker, decoded
from broker.openapi.errors import unknown
from broker.openapi.portable import portable
from broker.openapi.shapes import Schema, Shapes
from broker.openapi.styles import STYLES, Pairs, Parameter, header, spread, urlencoded

GENERIC_SCHEMA_BYTES = 4_000

# These headers say who is calling, from where, or how the request is framed, so a caller may never choose them.
_RESERVED_HEADERS = re.compile(
    r"(proxy-)?authorization|cookie|idempotency-key|host|content-(type|length)|transfer-encoding"
    r"|forwarded|x-forwarded-.*|x-real-ip|x-(http-)?method(-override)?|x-(original|rewrite)-ur[il]"
    # An authenticating proxy would overwrite the following, but a tool's request does not pass through it.
    r"|(x-)?remote-(user|name|email|groups)|x-(internal-|authenticated-)?user(-?(id|name|email|roles?))?"
    r"|(x-auth-request|x-webauth|x-amzn-oidc|x-goog-authenticated-user|cf-access)-.*|x-ms-client-principal.*"
)


class _Absent(Enum):
    ABSENT = "absent"


ABSENT: Final = _Absent.ABSENT
_ANY_JSON = Body()


def header_key(name: str) -> str:
    """Returns the form in which names are compared. WSGI products read `X_Api_Key` and `x-api-key` as one header."""
    return name.lower().replace("_", "-")


def is_reserved_header(name: str) -> bool:
    return _RESERVED_HEADERS.fullmatch(header_key(name)) is not None


@dataclass(frozen=True)
class ApiOperation:
    """One operation of the API. `withheld` holds the query keys and cookies in which the product takes a credential."""

    method: str
    pattern: str
    slashes: frozenset[str]
    shapes: Shapes
    parameters: tuple[Parameter, ...] = ()
    body: Body | None = None
    withheld: frozenset[str] = frozenset()

    @cached_property
    def taken(self) -> frozenset[str]:
        """The query keys and cookie names that an exploded object may not use for its keys."""
        return self.withheld | {each.name for each in self.parameters if each.location in ("query", "cookie")}

    @cached_property
    def headers(self) -> tuple[Parameter, ...]:
        return tuple(each for each in self.parameters if each.location == "header")

    @cached_property
    def body_checker(self) -> Checker:
        return Checker(self.shapes.whole(self.body.schema if self.body else {}))

    @cached_property
    def generic_schema(self) -> Schema:
        """The schema of `call_api`'s `path`, `query` and `body` for this operation."""
        groups = {}
        required = ["path"]
        if self._query:
            groups["query"] = self._query_schema(self.shown)
        if any(each.required for each in self._query.values()):
            required.append("query")
        if self.body and (self.body.required or not self.body.fields or self.body.fields.schemas):
            groups["body"] = self.body.schema
            if self.body.required:
                required.append("body")
        path = {"type": "string", "description": self._path_description()}
        properties = {"path": path} | portable(self.shapes, groups, GENERIC_SCHEMA_BYTES, wrappers=1)
        return {"type": "object", "properties": properties, "required": required}

    def shown(self, parameter: Parameter) -> Schema:
        """Returns the schema that clients see. Outside JSON, null only leaves a value out, so it is not shown."""
        in_body = parameter.location not in STYLES
        if parameter.style == "json" or (in_body and self.body and self.body.kind == "json"):
            return parameter.schema
        return self.shapes.without_null(parameter.schema)

    def build_at(self, path: str, query: Mapping[str, Any], body: Any, headers: Mapping[str, str]) -> ApiRequest:
        encoded = ""
        if query or self._query:
            query = self._query_checker.normalized(query)
            for name in query:
                if name not in self._query:
                    raise BadArguments(unknown("query parameter", name, self._query))
            self._query_checker.check(query, "query")
            values = [(self._query[name], value) for name, value in query.items()]
            encoded = urlencoded(spread(values, self.taken))
        sent = [header(name, value) for name, value in headers.items()]
        return request(self.method, path, encoded, sent, self.body, self._checked_body(body))

    def _checked_body(self, value: Any) -> Any:
        body = self.body
        if body is None or (value is ABSENT and not body.required):
            return value
        if value is ABSENT:
            if body.fields is None:
                raise BadArguments("`body` is required.")
            value = {}
        if not self._takes_text:
            value = decoded(value)
        if body.fields and isinstance(value, dict):
            value = self.body_checker.normalized(value)
            if body.fields.others is None:
                for key in value:
                    if key not in body.fields.schemas:
                        raise BadArguments(unknown("body field", key, body.fields.schemas))
        self.body_checker.check(value, "body")
        return value

    @cached_property
    def _takes_text(self) -> bool:
        return self.body is None or "string" in self.shapes.types(self.body.schema)

    @cached_property
    def _query(self) -> dict[str, Parameter]:
        return {each.name: each for each in self.parameters if each.location == "query"}

    @cached_property
    def _query_checker(self) -> Checker:
        return Checker(self.shapes.whole(self._query_schema(lambda each: each.schema)))

    def _query_schema(self, schema_of: Callable[[Parameter], Schema]) -> Schema:
        properties = {name: schema_of(each) for name, each in self._query.items()}
        required = [name for name, each in self._query.items() if each.required]
        return {"type": ["object"], "properties": properties, "required": required}

    def _path_description(self) -> str:
        schemas = {each.name: each.schema for each in self.parameters if each.location == "path"}
        lines = [self.pattern]
        for name, schema in portable(self.shapes, schemas, GENERIC_SCHEMA_BYTES // 4).items():
            kinds = schema.get("enum") or schema["type"]
            if isinstance(kinds, str):
                kinds = [kinds]
            choices = " | ".join(map(str, kinds))
            lines.append(f"{{{name}}} ({choices}) {schema.get('description', '')}".rstrip())
        lines += [f"Needs the {each.name} header." for each in self.headers if each.required]
        return "\n".join(lines)


def undocumented(method: str, path: str, query: Mapping[str, Any], body: Any, headers: Mapping[str, str]) -> ApiRequest:
    """Builds the request for a route with no signature. Its query takes scalars and lists, and its body any JSON."""
    pairs: Pairs = []
    for name, value in query.items():
        if isinstance(value, dict):
            raise BadArguments(f"`query.{name}` must be a string, a number, a boolean or a list of those.")
        pairs += Parameter(name, "query").pairs(value)
    encoded = urlencoded(pairs)
    sent = [header(name, value) for name, value in headers.items()]
    return request(method, path, encoded, sent, body=None, value=body)


def request(method: str, path: str, query: str, headers: Pairs, body: Body | None, value: Any) -> ApiRequest:
    if value is ABSENT:
        return ApiRequest(method, path, query, tuple(headers))
    try:
        content, content_type = (body or _ANY_JSON).encode(value)
        return ApiRequest(method, path, query, tuple(headers), content, content_type)
    except UnicodeEncodeError:
        raise BadArguments("The body is not valid Unicode.") from None
