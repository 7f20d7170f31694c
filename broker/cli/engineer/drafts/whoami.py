"""Finds the route that says who is calling. A wrong guess could merge two people, so in doubt it makes none."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from broker.openapi import Unsupported
from broker.openapi.references import follow
from broker.openapi.security import security_schemes
from broker.product.routes import RouteInfo
from broker.tools.ranking.words import ROOT_SEGMENT, words_in

# The routes are in order of preference. After a noun such as `company`, even `me` may answer with the company's id.
_START = rf"(|[^{{]*/({ROOT_SEGMENT.pattern}|auth|oauth2?|oidc|(dj-)?rest-auth))"
_ROUTES = [
    re.compile(rf"({_START}|[^{{]*/users?)/me"),
    re.compile(rf"({_START}|[^{{]*/(current[-_]?)?users?)/(who[-_]?am[-_]?i|user[-_]?info|current[-_]?user)"),
    re.compile(r"[^{]*/users?/(current|self)"),
    re.compile(rf"{_START}/user"),
]
# An answer that has `user_id` beside `id` is about something else that the user has, such as a session.
_SUBJECTS = ("user_id", "userId", "user.id", "sub", "id", "pk", "uuid", "username", "login")
_NAMES_THE_USER = ("user_id", "userId", "user.id", "sub", "username", "login")
_OTHER_THINGS = re.compile(r"company|org|organi[sz]ation|tenant|team|workspace|project|session|token|key|client|app")


@dataclass(frozen=True)
class WhoAmIGuess:
    """`subject` is None if no field of the answer is plainly the user's id."""

    route: str
    subject: str | None


def whoami_of(routes: Iterable[RouteInfo], documents: list[Mapping[str, Any]]) -> WhoAmIGuess | None:
    gets = sorted((route for route in routes if route.method == "GET"), key=lambda route: len(route.pattern))
    found = [
        WhoAmIGuess(route.name, _subject(document_of(route.pattern, documents), route.pattern))
        for wanted in _ROUTES
        for route in gets
        if wanted.fullmatch(route.pattern.lower().removesuffix("/"))
    ]
    return min(found, key=lambda each: each.subject is None, default=None)


def document_of(pattern: str, documents: list[Mapping[str, Any]]) -> Mapping[str, Any]:
    """Returns the document that describes a pattern, or else the first."""
    return max(documents, key=lambda openapi: len(_path_of(openapi, pattern)), default={})


def _path_of(openapi: Mapping[str, Any], pattern: str) -> str:
    """The document's paths may leave out a prefix that its server has."""
    paths = openapi.get("paths") or {}
    return max((path for path in paths if pattern.endswith(path) and path != "/"), key=len, default="")


def _subject(openapi: Mapping[str, Any], pattern: str) -> str | None:
    try:
        operation = _operation(openapi, pattern)
        parameters = [follow(openapi, each) for each in operation.get("parameters", ())]
        if any(each.get("required") and each.get("in") == "query" for each in parameters):
            # Such a route looks up whichever user the query names, who need not be the caller.
            return None
        if _takes_only_a_cookie(openapi, operation):
            return None
        answer = follow(openapi, operation.get("responses", {}).get("200"))
        return _subject_in(openapi, answer.get("content", {}).get("application/json", {}).get("schema"))
    except (AttributeError, TypeError, RecursionError, Unsupported):
        return None


def _takes_only_a_cookie(openapi: Mapping[str, Any], operation: Mapping[str, Any]) -> bool:
    """Whether the route knows only a browser, although the product has tokens that an assistant would bring."""
    schemes = security_schemes(openapi)
    cookies = {name for name, scheme in schemes.items() if scheme.get("in") == "cookie"}
    choices = [each for each in operation.get("security", openapi.get("security")) or () if each]
    return bool(choices) and len(cookies) < len(schemes) and all(cookies.intersection(each) for each in choices)


def _operation(openapi: Mapping[str, Any], pattern: str) -> Mapping[str, Any]:
    item = openapi.get("paths", {}).get(_path_of(openapi, pattern))
    return follow(openapi, follow(openapi, item).get("get"))


def _subject_in(openapi: Mapping[str, Any], schema: Any) -> str | None:
    forms = _forms(openapi, schema)
    if any(form.get("type") == "array" for form in forms):
        return None
    fields = _fields(forms)
    if not fields:
        # Nothing describes the answer. If it has none of these, the caller is nobody and the log says why.
        return " || ".join(_SUBJECTS)
    paths = {*fields, *(f"user.{name}" for name in _fields(_forms(openapi, fields.get("user"))))}
    titles = words_in(" ".join(str(form.get("title", "")) for form in forms))
    is_other = "user" in fields or ("user" not in titles and any(map(_OTHER_THINGS.fullmatch, titles)))
    return next((name for name in (_NAMES_THE_USER if is_other else _SUBJECTS) if name in paths), None)


def _forms(openapi: Mapping[str, Any], source: Any) -> list[Mapping[str, Any]]:
    """Returns the schema, and the schemas that it is composed of."""
    schema = follow(openapi, source)
    parts = [part for key in ("allOf", "anyOf", "oneOf") for part in schema.get(key, ())]
    return [schema, *(follow(openapi, part) for part in parts)]


def _fields(forms: list[Mapping[str, Any]]) -> dict[str, Any]:
    return {name: field for form in forms for name, field in form.get("properties", {}).items()}
