"""Describes an operation in the API's own names, and builds the requests that `call_api` makes in those names."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property, partial
from typing import Any, Final, Literal
from urllib.parse import parse_qsl

from broker.core.accept import ANY, Accept
from broker.core.outcome import BadArguments
from broker.core.request import ApiRequest
from broker.openapi.accepted import accepted_object
from broker.openapi.bodies import Body, kind_of
from broker.openapi.checker import Checker
from broker.openapi.conversion import decoded
from broker.openapi.declarations import Position
from broker.openapi.errors import unknown
from broker.openapi.leniency import FaultKind, Leniency, Remarks, Steps
from broker.openapi.losses import unknown_fields
from broker.openapi.places import SchemaPlace
from broker.openapi.portable import portable
from broker.openapi.shapes import ObjectFields, Schema, Shapes
from broker.openapi.styles import STYLES, Pairs, Parameter, Unwritable, header, spread, urlencoded
from broker.openapi.versions import version_in

GENERIC_SCHEMA_BYTES = 4_000

Origin = Literal["declared", "validator", "document"]
"""Where a schema comes from: a policy file, the models that the app validates with, or a document about the app."""

# These headers say who is calling, from where, or how the request is framed, so a caller may never choose them.
_RESERVED_HEADERS = re.compile(
    r"(proxy-)?authorization|cookie|idempotency-key|host|content-(type|length)|transfer-encoding"
    r"|forwarded|x-forwarded-.*|x-real-ip|x-(http-)?method(-override)?|x-(original|rewrite)-ur[il]"
    # An authenticating proxy would overwrite the following, but a tool's request does not pass through it.
    r"|(x-)?remote-(user|name|email|groups)|x-(internal-|authenticated-)?user(-?(id|name|email|roles?))?"
    r"|(x-auth-request|x-webauth|x-amzn-oidc|x-goog-authenticated-user|cf-access)-.*|x-ms-client-principal.*"
)

# A product that a document only describes may ignore a choice that it does not know, and report success. A validator
# refuses one, unless code of the app's has first made it into one that it knows.
_EXCUSABLE: dict[str, tuple[FaultKind, ...]] = {
    "document": ("missing", "mistyped", "null", "misspelt"),
    "validator": ("mistyped", "null", "misspelt", "unlisted"),
}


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
    origin: Origin = "declared"
    leniency: Leniency | None = None
    accept: str = ""
    version_headers: tuple[Parameter, ...] = ()
    """The headers that only choose the version of the API. They are not among the `parameters`."""
    echoed: frozenset[str] = frozenset()
    """The fields of an answer that a caller may send back. They are left out of the request."""
    answers: tuple[Position, ...] = ()
    """For an update, the object as answers describe it. A nested object may come back with the fields it has there."""

    @cached_property
    def taken(self) -> frozenset[str]:
        """The query keys and cookie names that an exploded object may not use for its keys."""
        return self.withheld | {each.name for each in self.parameters if each.location in ("query", "cookie")}

    @cached_property
    def headers(self) -> tuple[Parameter, ...]:
        return tuple(each for each in self.parameters if each.location == "header")

    @cached_property
    def body_checker(self) -> Checker:
        return self.checker(self.body.schema if self.body else {})

    def checker(self, schema: Schema) -> Checker:
        # A policy's own pattern is a limit that its author set, so it means only what JSON Schema says.
        return Checker(self.shapes.whole(schema), python_patterns=self.origin != "declared")

    def generic_schema_within(self, max_bytes: int, accept: Accept | None) -> Schema:
        """Returns the schema of `call_api`'s `path`, `query` and `body` for this operation."""
        groups = {}
        required = ["path"]
        if self._query:
            groups["query"] = self._query_schema(self.shown)
            if accept and accept.query is not None:
                # The rule names the keys of an object one by one, and not the parameter.
                objects = {name: ANY for name, each in self._query.items() if self.takes_object(each)}
                groups["query"] = accepted_object(self.shapes, groups["query"], objects | accept.query)
            if self.shapes.note(groups["query"], "required"):
                required.append("query")
        if self.body and (self.body.required or not self.body.fields or self.body.fields.schemas):
            groups["body"] = self._shown_body(self.body)
            if accept and accept.body is not None:
                groups["body"] = accepted_object(self.shapes, groups["body"], accept.body)
            if self.body.required:
                required.append("body")
        path = {"type": "string", "description": self._path_description()}
        properties = {"path": path} | portable(self.shapes, groups, max_bytes, wrappers=1)
        return {"type": "object", "properties": properties, "required": required}

    def takes_object(self, parameter: Parameter) -> bool:
        return "object" in self.shapes.types(parameter.schema)

    def shown(self, parameter: Parameter) -> Schema:
        """Returns the schema that clients see. Outside JSON, null only leaves a value out, so it is not shown."""
        in_body = parameter.location not in STYLES
        if parameter.style == "json" or (in_body and self.body and self.body.kind == "json"):
            return parameter.schema
        return self.shapes.without_null(parameter.schema)

    def build_at(
        self, path: str, query: Mapping[str, Any], body: Any, headers: Mapping[str, str], remarks: Remarks
    ) -> ApiRequest:
        encoded = ""
        if query or self._query:
            for name in query:
                if name not in self._query:
                    raise BadArguments(unknown("query parameter", name, self._query))
            query = self._query_checker.accepted(dict(query), "query", self._excuses_in_query, remarks.doubts)
            values = [(self._query[name], value) for name, value in query.items()]
            for parameter, value in values:
                self.check_fields(parameter, value)
            encoded = urlencoded(spread(values, self.taken))
        sent = [header(name, value) for name, value in headers.items()]
        return self.request(path, encoded, sent, self._checked_body(body, remarks))

    def build_for_link(self, path: str, query: str, headers: Pairs) -> ApiRequest:
        """Builds the request for a link that the product wrote. Its encoded query is kept, if every key is known."""
        takes_any = any(map(self.takes_object, self._query.values()))
        for name, _ in parse_qsl(query, keep_blank_values=True):
            if not takes_any and name not in self._query:
                raise BadArguments(unknown("query parameter", name, self._query))
        return self.request(path, query, headers, ABSENT)

    def request(self, path: str, query: str, headers: Pairs, value: Any) -> ApiRequest:
        """Adds the headers that the operation always needs, and writes the body in the media type that suits it."""
        if self._constant_headers:
            given = {header_key(name) for name, _ in headers}
            headers = [*headers, *(pair for pair in self._constant_headers if header_key(pair[0]) not in given)]
        body = self.body.for_value(value) if self.body else None
        try:
            return _request(self.method, path, query, headers, body, value)
        except Unwritable as error:
            if self.body is None or body is not self.body.upload:
                raise
            advice = "A call with a file is sent as a form, so set this field in another call, which has no file."
            raise BadArguments(f"{error} {advice}") from None

    def accepted_body(self, body: Body, value: Any, name: str, remarks: Remarks) -> Any:
        """Checks a value against the schema of the media type that it will be written in. Raises `BadArguments`."""
        chosen = body.for_value(value)
        checker = self.body_checker
        if chosen is not body:
            checker = self._other_body_checkers[chosen.media_type]
        value = checker.accepted(value, name, partial(self.excuses_field, chosen), remarks.doubts)
        if self.origin != "declared":
            at = [name] if name else []
            for steps, fault in unknown_fields(self._place_of(chosen.schema), value, at):
                within = steps[len(at) :]
                # A field that only the JSON body names may still be given beside a file.
                is_beside_file = chosen is body.upload and len(within) == 1
                if not is_beside_file and not self._is_in_answer(within):
                    raise BadArguments(fault)
        return value

    def check_fields(self, parameter: Parameter, value: Any) -> None:
        """Raises `BadArguments` if an object in a parameter has a field that the product would ignore."""
        if isinstance(value, dict | list) and self.origin != "declared":
            for _, fault in unknown_fields(self._place_of(parameter.schema), value, [parameter.name]):
                raise BadArguments(fault)

    def _place_of(self, schema: Schema) -> SchemaPlace:
        """Resolving a schema costs more than checking a value, so its places are kept from one call to the next."""
        _, kept = self._places.get(id(schema), (None, None))
        place = kept.for_another_value() if kept else SchemaPlace.of(self.shapes, schema)
        # The schema is held too, so that no other can come to have its id.
        self._places[id(schema)] = schema, place
        return place

    @cached_property
    def _places(self) -> dict[int, tuple[Schema, SchemaPlace]]:
        return {}

    def _is_in_answer(self, steps: Steps) -> bool:
        for position in self.answers:
            for step in steps[:-1]:
                position = position.items if isinstance(step, int) else position.field(step)
            if steps[-1] in position.field_names:
                return True
        return False

    def excuses_parameter(self, parameter: Parameter, kind: FaultKind) -> bool:
        """A number is excused where a string is wanted, since both are written alike.

        Text for a number is not: a product may ignore a filter that it cannot read, and a router pick another route.
        """
        if self.leniency is None or kind not in _EXCUSABLE[self.origin] or kind == "null":
            return False
        if parameter.location == "path" and kind != "mistyped":
            return False
        if kind != "unlisted" and not self.shapes.types(parameter.schema) <= {"string", "null"}:
            return False
        return self.leniency.excuses(kind, [parameter.name], is_patch=False)

    def _excuses_in_query(self, kind: FaultKind, steps: Steps) -> bool:
        return len(steps) == 1 and self.excuses_parameter(self._query[str(steps[0])], kind)

    def excuses_field(self, body: Body, kind: FaultKind, steps: Steps) -> bool:
        if self.leniency is None or kind not in _EXCUSABLE[self.origin] or body.kind in ("text", "file"):
            return False
        if kind == "null" and body.kind != "json":
            return False
        # Which steps a JSON Patch may have is the broker's own limit.
        if self.body and body is self.body.patch and kind not in ("missing", "mistyped"):
            return False
        # The fields of a file are the broker's own, and no document is wrong about them.
        if body.kind == "multipart" and (len(steps) > 1 or (kind != "missing" and steps and steps[0] in body.files)):
            return False
        return self.leniency.excuses(kind, steps, is_patch=self.method == "PATCH")

    def _checked_body(self, value: Any, remarks: Remarks) -> Any:
        body = self.body
        if body is None or (value is ABSENT and not body.required):
            return value
        if value is ABSENT:
            if body.fields is None:
                raise BadArguments("`body` is required.")
            value = {}
        if not self._takes_text:
            value = decoded(value)
        if body.upload and isinstance(value, dict):
            # The media type depends on whether there is a file, which may have come as JSON in a string.
            value = value | {name: decoded(value[name]) for name in body.upload.files if name in value}
        if body.fields and isinstance(value, dict) and not value.keys() <= body.fields.schemas.keys():
            value = self._without_echoed(body.fields, value, remarks)
        return self.accepted_body(body, value, "body", remarks)

    def _without_echoed(self, fields: ObjectFields, value: dict[str, Any], remarks: Remarks) -> dict[str, Any]:
        kept = {name: each for name, each in value.items() if name not in self.echoed}
        # If nothing else is sent, the caller means to change these fields, and must learn that they cannot.
        if kept:
            remarks.left_out += [name for name in value if name in self.echoed]
            value = kept
        if fields.others is None:
            for key in value:
                if key not in fields.schemas:
                    raise BadArguments(unknown("body field", key, fields.schemas))
        return value

    def _shown_body(self, body: Body) -> Schema:
        schema = body.offered or body.schema
        if self.leniency is None or self.origin != "document" or self.method != "PATCH":
            return schema
        forms = []
        for form in self.shapes.forms(schema):
            required = [name for name in form.get("required", ()) if not self.excuses_field(body, "missing", [name])]
            forms.append(form | {"required": required})
        return {"anyOf": forms}

    @cached_property
    def _constant_headers(self) -> Pairs:
        pairs = [("accept", self.accept)] if self.accept else []
        for each in self.version_headers:
            if each.required:
                pairs.append((each.name.lower(), version_in(self.shapes, each) or ""))
        return pairs

    @cached_property
    def _other_body_checkers(self) -> dict[str, Checker]:
        others = (self.body.upload, self.body.patch) if self.body else ()
        return {each.media_type: self.checker(each.schema) for each in others if each}

    @cached_property
    def _takes_text(self) -> bool:
        return self.body is None or "string" in self.shapes.types(self.body.schema)

    @cached_property
    def _query(self) -> dict[str, Parameter]:
        return {each.name: each for each in self.parameters if each.location == "query"}

    @cached_property
    def _query_checker(self) -> Checker:
        return self.checker(self._query_schema(lambda each: each.schema))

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
    return _request(method, path, encoded, sent, body=None, value=body)


def with_form(request: ApiRequest, media_type: str, fields: Mapping[str, Any]) -> ApiRequest:
    """Gives a request a body of fields that no schema describes, as a form of this media type."""
    written = _request(request.method, request.path, "", [], Body(kind_of(media_type), media_type), fields)
    return replace(request, body=written.body, content_type=written.content_type)


def _request(method: str, path: str, query: str, headers: Pairs, body: Body | None, value: Any) -> ApiRequest:
    if value is ABSENT:
        return ApiRequest(method, path, query, tuple(headers))
    try:
        content, content_type = (body or _ANY_JSON).encode(value)
        return ApiRequest(method, path, query, tuple(headers), content, content_type)
    except UnicodeEncodeError:
        raise BadArguments("The body is not valid Unicode.") from None
