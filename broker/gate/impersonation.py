"""Refuses a request that asks the product to act as someone other than the caller.

The rule, the approval and the audit event would all be about one person, and the effect about another.
"""

import re
from collections.abc import Iterator

from broker.config.settings import Settings
from broker.core.outcome import Refusal
from broker.core.rules import Rule
from broker.gate.fields import SentField, query_fields
from broker.gate.request import AuthorizedRequest
from broker.openapi.declarations import Declarations
from broker.openapi.impersonation import impersonates, parameter_key, plainly_impersonates

_SETTINGS = {
    "header": "`headers.request`",
    "query": "the rule's `accept.query`",
    "cookie": "`identity.credentials.cookies`",
    "body": "the rule's `accept.body`",
}


def is_withheld(location: str, name: str, declared: Declarations, rule: Rule | None, settings: Settings) -> bool:
    """Whether a parameter says whom to act as, and the operator has not named it."""
    is_described = bool(declared.impersonating) and parameter_key(location, name) in declared.impersonating
    if not (is_described or impersonates(location, name)):
        return False
    credentials = settings.identity.credentials
    if location == "header":
        return name.lower() not in map(str.lower, (*settings.headers.request.values(), *credentials.headers))
    if location == "cookie":
        return name not in credentials.cookies
    return name not in credentials.query and not _accepts(rule, "query", name)


def why_withheld(location: str, name: str) -> str:
    return (
        f"`{name[:64]}` in the {location} would have the product act as someone else. "
        f"It is sent only if the server's operator names it in {_SETTINGS[location]}."
    )


def refuse_impersonating_parameters(authorized: AuthorizedRequest, settings: Settings) -> None:
    """For the headers, the cookies and the query."""
    declared, rule = authorized.redactor.secrets.declared, _accepting_rule(authorized)
    for location, name in _parameters(authorized):
        if is_withheld(location, name, declared, rule, settings):
            raise Refusal("request_override", why_withheld(location, name), 400)


def refuse_impersonating_fields(fields: list[SentField], authorized: AuthorizedRequest) -> None:
    """Rails and others merge the body with the query. A field that the route documents is data."""
    declared, rule = authorized.redactor.secrets.declared, _accepting_rule(authorized)
    for field in fields:
        is_suspect = field.place == "body" and plainly_impersonates(field.name)
        if is_suspect and field.name not in declared.request.field_names and not _accepts(rule, "body", field.name):
            raise Refusal("request_override", why_withheld("body", field.name), 400)


def _accepting_rule(authorized: AuthorizedRequest) -> Rule:
    """A read that the gate makes for a request has that request's query and body, and so goes by its `accept`."""
    request = authorized.request
    if request.is_subrequest and request.parent:
        return request.parent.rule
    return authorized.rule


def _parameters(authorized: AuthorizedRequest) -> Iterator[tuple[str, str]]:
    scope = authorized.request.scope
    for name, value in scope["headers"]:
        yield "header", name.decode("latin-1")
        if name == b"cookie":
            for pair in re.split("[;,]", value.decode("latin-1")):
                yield "cookie", pair.partition("=")[0].strip()
    if scope["query_string"]:
        for field in query_fields(scope):
            yield "query", field.name


def _accepts(rule: Rule | None, place: str, name: str) -> bool:
    if rule is None or rule.spec.accept is None:
        return False
    return name in (getattr(rule.spec.accept, place) or ())
