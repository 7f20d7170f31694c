"""`call_api` and `read_api`: any listed route, by its method and path."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

from starlette.types import Scope

from broker.config.settings import Settings
from broker.core.actor import Actor
from broker.core.expression import MeteredExpression
from broker.core.outcome import BadArguments
from broker.core.request import ApiRequest
from broker.core.rules import decide
from broker.gate.rulebook import Rulebook
from broker.openapi import ABSENT, Checker, Signature, undocumented
from broker.openapi.checker import decoded
from broker.openapi.operation import header_key
from broker.product.forwarded import ForwardedContext
from broker.tools.headers import argument_of, is_brokers, setting_for
from broker.tools.tool import CONTROLS, Plan, Tool, take_control

_URL = re.compile(r"[a-z][a-z0-9+.-]*:/|//", re.IGNORECASE)
_SCALARS = [{"type": kind} for kind in ("string", "number", "boolean", "null")]
_OBJECT = {"type": "object", "additionalProperties": True}
_ANY_JSON = {"anyOf": [_OBJECT, {"type": "array", "items": {"anyOf": [_OBJECT, *_SCALARS]}}, *_SCALARS]}


def api_path(path: str, api_root: str) -> str:
    """`path` under the API root, encoded. What could be read in two ways is refused here or by the gate."""
    if _URL.match(path):
        raise BadArguments(f"`path` is a path, such as {api_root}/things/1, and not a URL.")
    if "?" in path or "#" in path:
        raise BadArguments("`path` cannot hold ? or #. Put query parameters in `query`.")
    path = "/" + path.removeprefix("/")
    if path != api_root and not path.startswith(api_root + "/"):
        path = api_root + path
    try:
        unquote(path, errors="strict")
        return quote(path, safe="/%:@,;=+!$&'()*")
    except UnicodeError:
        raise BadArguments("`path` is not UTF-8 once it is decoded.") from None


def _missing_header(signature: Signature, given: Mapping[str, str], scope: Scope) -> str | None:
    """`scope` has the headers that are passed on from the caller's own request."""
    for each in signature.operation.headers:
        if each.required and not is_brokers(each.name):
            passed_on = [name.decode("latin-1") for name, _ in scope["headers"]]
            if header_key(each.name) not in map(header_key, [*given, *passed_on]):
                return each.name
    return None


class GenericTools:
    def __init__(self, settings: Settings, rulebook: Rulebook, signature: Callable[[str], Signature | None]) -> None:
        self._settings, self._rulebook, self._signature = settings, rulebook, signature

    def tools(self) -> list[Tool]:
        call = "Call a route of the API. search_api gives its method, path and arguments. Prefer a named tool."
        read = "Read a route of the API; search_api gives its path and arguments. It cannot change anything."
        return [self._tool("call_api", "Call the API", call, False), self._tool("read_api", "Read the API", read, True)]

    def request(
        self,
        forwarded: ForwardedContext,
        actor: Actor,
        method: str,
        path: str,
        query: Any,
        body: Any,
        headers: Mapping[str, str],
        *,
        by_argument: bool = False,
    ) -> ApiRequest:
        """With `by_argument`, the caller can give only the headers in `headers.request`. A Python tool can give any."""
        path = api_path(path, self._settings.api_root)
        scope = forwarded.scope(ApiRequest(method, path))
        found = self._rulebook.find(scope)
        # A route that the gate will refuse gets the gate's refusal, and its schema stays unseen.
        allowed = found and not decide(found.route, self._rulebook.rules.get(found.route), actor)
        if found and allowed and (signature := self._signature(found.route)):
            if missing := _missing_header(signature, headers, scope):
                raise BadArguments(f"{found.route} needs the {missing} header{self._remedy(missing, by_argument)}.")
            return signature.build_at(path, query, body, headers)
        if found and found.route.startswith(f"POST {self._settings.api_root}/broker/tools/"):
            body = decoded(body)
        return undocumented(method, path, query, body, headers)

    def _remedy(self, header: str, by_argument: bool) -> str:
        if not by_argument:
            return ": give it in `headers`"
        arguments = self._settings.headers.request
        if argument := argument_of(header, arguments):
            return f": give the argument `{argument}`"
        fix = setting_for(header, arguments)
        return f", which no argument of this tool sends. For that, the server's operator must {fix}"

    def _tool(self, name: str, title: str, description: str, read_only: bool) -> Tool:
        methods = ["GET", "POST"] if read_only else ["GET", "POST", "PATCH", "PUT", "DELETE"]
        about = {"description": "GET by default. POST only where a route takes it to read."} if read_only else {}
        properties: dict[str, Any] = {
            "method": {"type": "string", "enum": methods, **about},
            "path": {"type": "string", "description": f"With ids filled in, as in {self._settings.api_root}/things/1"},
            "query": _OBJECT,
            "body": _ANY_JSON,
            "select": {"type": "string", "description": "JMESPath that narrows the answer, as in items[].id"},
            **{
                argument: {"type": "string", "description": f"The {header} header."}
                for argument, header in self._settings.headers.request.items()
            },
            **({} if read_only else CONTROLS),
        }
        required = ["path"] if read_only else ["method", "path"]
        schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
        # Every method reaches the gate, which tells a read from a write; the body is checked against its route.
        loose = {"body": {}, "method": {"type": "string", "enum": ["GET", "POST", "PATCH", "PUT", "DELETE"]}}
        checker = Checker({**schema, "properties": properties | loose})
        plan = partial(self._plan, name, read_only, checker)
        return Tool(name, title, description, None, read_only, not read_only, lambda: schema, plan)

    def _plan(
        self,
        name: str,
        read_only: bool,
        checker: Checker,
        arguments: Mapping[str, Any],
        forwarded: ForwardedContext,
        actor: Actor,
    ) -> Plan:
        given = {key: value for key, value in arguments.items() if value is not None or key == "body"}
        controls = {} if read_only else {control: take_control(given, control) for control in CONTROLS}
        body = given.pop("body", ABSENT)
        given = checker.normalized(given)
        checker.check(given)
        try:
            select = MeteredExpression(given["select"]) if given.get("select") else None
        except ValueError as error:
            raise BadArguments(f"`select` is {error}.") from None
        declared = self._settings.headers.request.items()
        headers = {header: given[argument] for argument, header in declared if given.get(argument)}
        method, query = given.get("method", "GET"), given.get("query", {})
        request = self.request(forwarded, actor, method, given["path"], query, body, headers, by_argument=True)
        return Plan(request, name, None, read_only, select, None, **controls)
