"""Two reads behind the gate: one ranks tools for a query, and one has a model propose a call. Neither calls a tool."""

from collections.abc import Mapping
from typing import Any

import pydantic_core
from starlette.requests import Request
from starlette.responses import Response

from broker.core.actor import Actor
from broker.core.outcome import BadArguments, Refusal
from broker.core.rules import RuleSpec
from broker.core.secret import Secret
from broker.extension import Services
from broker.extensions.selection.choosing import select_tool
from broker.extensions.selection.errors import DiscoveryNotRunError, NeedsInput, NoMatch
from broker.extensions.selection.filling import Form
from broker.extensions.selection.finder import Finder
from broker.extensions.selection.match import Match, Proposal
from broker.extensions.selection.models import Models
from broker.extensions.selection.scope import Scope, scope_of
from broker.extensions.selection.settings import MAX_LIMIT, SelectionSettings
from broker.gate.builtin_routes import BuiltInRoute
from broker.gate.request import AUTHORIZED, AuthorizedRequest
from broker.gate.secrets.redaction import SHORTEST_CREDENTIAL
from broker.identity.presented import credential_values
from broker.openapi import Checker
from broker.tools.ranking import MAX_QUERY_LENGTH

DEFAULT_LIMIT = 10
_TEXT = {"type": "string", "minLength": 1, "maxLength": MAX_QUERY_LENGTH}
_NAMES = {"type": "array", "items": {"type": "string"}}
_NARROWING = {
    "sources": {**_NAMES, "description": "Only tools of these sources. By default, all."},
    "tools": {**_NAMES, "description": "Only the tools with these names."},
    "limit": {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "description": "The most tools to shortlist."},
    "threshold": {"type": "number", "minimum": 0, "maximum": 1, "description": "The least score of a tool."},
}
_DEFINITION = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "description": {"type": ["string", "null"]},
        "inputSchema": {"type": ["object", "null"]},
        "outputSchema": {"type": ["object", "null"]},
    },
    "required": ["name"],
}


def _taking(properties: Mapping[str, Any], *required: str) -> dict[str, Any]:
    properties = {**properties, **_NARROWING}
    return {"type": "object", "properties": properties, "required": list(required), "additionalProperties": False}


FILTER = _taking({"query": {**_TEXT, "description": "What you want to do, in a few words."}}, "query")
PROPOSE = _taking({"request": {**_TEXT, "description": "One action, with every fact that it needs."}}, "request")
# The host's own code may also bring definitions, or list a scope with no query.
_HOST_FILTER = _taking({"query": _TEXT, "definitions": {"type": "array", "items": _DEFINITION}})


class Routes:
    def __init__(self, services: Services, finder: Finder, models: Models) -> None:
        self._services, self._finder, self._models = services, finder, models
        self._settings = services.settings.section("selection", SelectionSettings)
        self._checkers = {"filter_tools": Checker(FILTER), "execute": Checker(PROPOSE)}
        self._host_checkers = self._checkers | {"filter_tools": Checker(_HOST_FILTER)}
        # They need no ability, since the tools that they work on are narrowed by the caller's.
        rule = RuleSpec(public=True, base="read")
        self.filter = BuiltInRoute("POST", "/selection/filter", self._filter, "actor", rule=rule, has_steps=True)
        self.propose = BuiltInRoute("POST", "/selection/propose", self._propose, "actor", rule=rule, has_steps=True)

    def _read(self, request: Request, tool: str) -> tuple[Actor, dict[str, Any]]:
        authorized: AuthorizedRequest = request.scope[AUTHORIZED]
        asked = authorized.request
        # By the tool too, since a host may hand a model's `call_api` to `broker.call`.
        from_host = asked.way == "python" and asked.parent is None and asked.tool == tool
        if not from_host and tool not in self._settings.expose:
            # Else `call_api` would reach it, and spend the host's tokens.
            raise Refusal("unlisted_route", f"`{tool}` is not in `selection.expose`.")
        try:
            given = pydantic_core.from_json(authorized.body, allow_inf_nan=False)
        except ValueError:
            raise BadArguments("The body is not JSON.") from None
        (self._host_checkers if from_host else self._checkers)[tool].check(given)
        return authorized.actor, given

    def _without_credential(self, request: Request, text: str) -> str:
        """A model or a ranker may be another party's, and what a model proposes is stored."""
        for credential in credential_values(request.scope, self._services.settings.identity.credentials):
            if SHORTEST_CREDENTIAL <= len(credential) <= len(text):
                text = Secret(credential).scrub(text)
        return text

    async def _filter(self, request: Request) -> Response:
        actor, given = self._read(request, "filter_tools")
        if "query" in given:
            given["query"] = self._without_credential(request, given["query"])
        raw = [Match.raw(each) for each in given.get("definitions", ())]
        sources = given.get("sources", () if "definitions" in given else None)
        scope = await scope_of(self._services.tools, self._settings.routing, actor, sources, given.get("tools"))
        bounds = int(given.get("limit", DEFAULT_LIMIT)), given.get("threshold", 0)
        if "query" in given and not raw:
            found = await self._finder.rank(given["query"], scope, *bounds)
        else:
            found = [*map(Match.of, scope.tools), *raw]
            if "query" in given:
                found = await self._finder.rank_loose(given["query"], found, *bounds)
        return _answer({"results": [each.wire() for each in found]})

    async def _propose(self, request: Request) -> Response:
        actor, given = self._read(request, "execute")
        if self._without_credential(request, given["request"]) != given["request"]:
            # To blank it out would have the model fill in a call that nobody asked for.
            raise BadArguments("`request` holds your own credential, which no model may see. Send it without that.")
        name, scope = await self._bound(actor, given.get("sources"), given.get("tools"))
        model, text = self._models.allowed(name, scope.sources), given["request"]
        limit, threshold = int(given.get("limit", self._settings.candidates)), given.get("threshold", 0)
        if threshold or len(scope.tools) > limit:
            candidates = await self._finder.rank(text, scope, limit, threshold)
        else:
            # All of them fit, and a ranker could only lose the one that shares no word with the request.
            candidates = [Match.of(tool) for tool in scope.tools]
        tool = await select_tool(model, text, candidates)
        write = any(each.rule.write for each in scope.tools if each.name == tool.name)
        arguments = await Form(model, text, tool).fill(self._settings.repairs, write=write)
        return _answer({"proposal": Proposal(tool.name, arguments, tool.snapshot, name), "write": write})

    async def _bound(self, actor: Actor, sources: list[str] | None, names: list[str] | None) -> tuple[str, Scope]:
        """The one routing model of a scope, and its tools. No ranking has a say in which model it is."""
        if not self._settings.routing.models():
            raise Refusal("no_model", "No routing model is configured; set `selection.routing` in broker.yaml.", 409)
        scope = await scope_of(self._services.tools, self._settings.routing, actor, sources, names)
        if not scope.tools:
            asked = await self._services.tools.discover(actor, sources)
            raise NoMatch if all(source.is_reachable for source in asked) else DiscoveryNotRunError
        if not scope.by_model:
            raise Refusal("no_model", f"No routing model is bound to {', '.join(sorted(scope.sources))}.", 409)
        if len(scope.by_model) > 1:
            shares = "; ".join(", ".join(sorted(share.sources)) for share in scope.by_model.values())
            raise NeedsInput(f"These tools have different routing models ({shares}). Narrow `sources` or `tools`.")
        return next(iter(scope.by_model.items()))


def _answer(value: object) -> Response:
    return Response(pydantic_core.to_json(value), headers={"cache-control": "no-store"}, media_type="application/json")
