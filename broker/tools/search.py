"""The `search_api` tool, which ranks what a caller may call, so that a model needs only three tools for any API."""

import asyncio
import logging
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import pydantic_core
from starlette.requests import Request
from starlette.responses import Response

from broker.background import Background
from broker.config.tools import CuratedTool, ToolSpec
from broker.core.actor import Actor
from broker.core.context import HANDLER_CONTEXT
from broker.core.outcome import BadArguments
from broker.core.rules import RuleSpec, decide
from broker.gate.builtin_routes import BuiltInRoute, BuiltInRoutes
from broker.openapi import Unsupported, declared
from broker.tools.catalogue import Catalogue
from broker.tools.descriptors import Descriptor, describe_named, describe_routes, is_generic
from broker.tools.ranking import BM25Ranker, BuiltInRanker, Entry, Index, Ranker
from broker.tools.ranking.english import stem
from broker.tools.ranking.parsed_query import ParsedQuery
from broker.tools.ranking.words import words_in
from broker.tools.registry import Inventory, RouteTool, ToolRegistry
from broker.tools.turns import taking_turns

log = logging.getLogger("broker")

DEFAULT_HITS = 5
MAX_HITS = 20
# A search asks for this many more hits than it needs, since some may turn out to have a schema that no tool can use.
SPARE_HITS = 35
MAX_QUERY_CHARS = 1000
_DESCRIPTION = (
    "Find the routes and tools that you may call, by what you want to do. "
    "Each result has the `name` of the tool to call, and its arguments in `inputSchema`. "
    "For a full schema, search for exactly a tool's name, or a route such as `POST /things/{id}`."
)
_HINT = "Nothing that you may call matches. Try other words, or only the kind of thing that you want, as one noun."
_ARGUMENTS = {
    "query": {"type": "string", "required": True, "description": "A few words, such as: close an issue"},
    "limit": {"type": "integer", "minimum": 1, "maximum": MAX_HITS, "description": f"{DEFAULT_HITS} by default."},
}


@dataclass(frozen=True, eq=False)
class SearchIndex:
    """All that can be found in one inventory, and the ranker's index of it."""

    inventory: Inventory
    local: list[Descriptor]
    """The named tools of the policy, and the routes that only `call_api` and `read_api` reach."""
    descriptors: list[Descriptor]
    """Those, and then the discovered tools."""
    entries: list[Entry]
    ranker: Ranker
    ranking: Index

    @cached_property
    def by_exact_name(self) -> dict[str, Descriptor]:
        """Each named tool by its name, and each of the policy's routes by its method and path, or its operation id."""
        operations = {each.summary.operation_id: each for each in self.local if each.summary}
        routes = {each.rule.route: each for each in self.local}
        return operations | routes | {each.name: each for each in self.descriptors if each.is_named}

    def eligible(self, actor: Actor) -> list[int]:
        """The positions of the descriptors that the rules let this actor call."""
        view = self.inventory.view(actor)
        return view.derive(self, lambda: [n for n, each in enumerate(self.descriptors) if view.allows(each.rule)])


class Search:
    """Keeps the index up to date with the inventory, and serves the route of `search_api`."""

    def __init__(self, tools: ToolRegistry, builtin: BuiltInRoutes, background: Background) -> None:
        self._tools = tools
        self._background = background
        self.ranker: Ranker = BM25Ranker()
        self._building: tuple[Inventory, asyncio.Task[SearchIndex]] | None = None
        self._last: SearchIndex | None = None
        self._logged: set[tuple[str, str]] = set()
        # The route needs no ability, since it shows only what the caller's abilities allow.
        self.route = BuiltInRoute(
            "GET", "/search", self._endpoint, "actor", rule=RuleSpec(public=True), relays_data=False
        )
        spec = ToolSpec(route=builtin.name_of(self.route), title="Search the API", description=_DESCRIPTION)
        signature = declared("GET", f"{builtin.prefix}/search", _ARGUMENTS)
        self.tool = RouteTool(CuratedTool("search_api", spec, "built in"), signature)

    def refresh(self) -> None:
        """Starts to build a new index in the background. If no event loop is running, the next search builds it."""
        self._building = None
        with suppress(RuntimeError):
            asyncio.get_running_loop()
            self._background.spawn(self._log_unoffered(self._tools.catalogue, self._current_build()), fresh=True)

    async def index(self) -> SearchIndex:
        return await asyncio.shield(self._current_build())

    def unoffered(self) -> dict[str, str]:
        """The listed routes that no tool can call, and why."""
        return {route: reason for route, reason in _reasons(self._tools.catalogue) if reason}

    def _current_build(self) -> asyncio.Task[SearchIndex]:
        inventory = self._tools.inventory()
        if self._building is not None:
            indexed, task = self._building
            if indexed is inventory and not _failed(task):
                return task
        task = self._background.spawn(self._build(inventory), fresh=True)
        self._building = (inventory, task)
        return task

    async def _build(self, inventory: Inventory) -> SearchIndex:
        """Takes from the last index whatever has not changed, so that one changed tool costs one tool's work."""
        last = self._last
        catalogue = inventory.catalogue
        if last and last.inventory.catalogue is catalogue:
            local = last.local
        else:
            local = [each async for each in taking_turns(chain(describe_named(catalogue), describe_routes(catalogue)))]
        descriptors = [*local, *chain(*inventory.discovered)]
        known = dict(zip(map(id, last.descriptors), last.entries, strict=True)) if last else {}
        entries = [known.get(id(each)) or each.entry() async for each in taking_turns(descriptors)]
        ranker = self.ranker
        if last and last.ranker is ranker and isinstance(ranker, BuiltInRanker):
            ranking = await ranker.index(entries, last.ranking)
        else:
            ranking = await ranker.index(entries)
        self._last = SearchIndex(inventory, local, descriptors, entries, ranker, ranking)
        return self._last

    async def _log_unoffered(self, catalogue: Catalogue, building: asyncio.Task[SearchIndex]) -> None:
        """Logs each listed route that no tool can call. Reading every schema at start would hold up the server."""
        try:
            await building
        except Exception:
            log.exception("The search index could not be built")
        async for route, reason in taking_turns(_reasons(catalogue)):
            if catalogue is not self._tools.catalogue:
                return
            if reason and (route, reason) not in self._logged:
                self._logged.add((route, reason))
                log.warning("%s cannot be offered: %s", route, reason)

    async def _endpoint(self, request: Request) -> Response:
        query = request.query_params.get("query", "")
        limit = request.query_params.get("limit", str(DEFAULT_HITS))
        if not query.strip() or len(query) > MAX_QUERY_CHARS:
            raise BadArguments(f"`query` must have from 1 to {MAX_QUERY_CHARS:,} characters.")
        if limit not in map(str, range(1, MAX_HITS + 1)):
            raise BadArguments(f"`limit` must be a whole number from 1 to {MAX_HITS}.")
        actor = request.scope[HANDLER_CONTEXT].actor
        await self._tools.discover(actor)
        index = await self.index()
        answer: dict[str, object] = {"results": await _results(index, query.strip(" `"), actor, int(limit))}
        if not answer["results"]:
            answer["hint"] = _HINT
        body = pydantic_core.to_json(answer)
        return Response(body, headers={"cache-control": "no-store"}, media_type="application/json")


async def _results(index: SearchIndex, query: str, actor: Actor, limit: int) -> list[object]:
    results: list[object] = []
    exact = index.by_exact_name.get(query)
    if exact and await _is_offered(exact, actor):
        with suppress(Unsupported):
            schema = exact.full_schema or exact.schema
            results.append({**exact.search_result, "description": exact.description, "inputSchema": schema()})
    # A name that is one plain word, such as `search`, may have been meant as a word.
    if results and not query.isalpha():
        return results
    hits = await index.ranking.search(query, eligible=index.eligible(actor), limit=limit + SPARE_HITS, threshold=0)
    terms = ParsedQuery.of(query).terms
    for found in sorted((index.descriptors[hit.position] for hit in hits), key=lambda each: _comes_last(each, terms)):
        if len(results) < limit and found is not exact and await _is_offered(found, actor):
            with suppress(Unsupported):
                results.append(found.search_result)
    return results


def _comes_last(found: Descriptor, terms: Collection[str]) -> bool:
    """People search for what the product does, so a tool of the broker's own must be named to keep its place."""
    return found.source == "broker" and not any(stem(word) in terms for word in words_in(found.name))


async def _is_offered(found: Descriptor, actor: Actor) -> bool:
    # The rules are checked for each hit, since a ranker that the host supplied might ignore `eligible`.
    return not decide(found.rule.route, found.rule, actor) and await found.is_usable()


def _reasons(catalogue: Catalogue) -> Iterator[tuple[str, str | None]]:
    """Yields each listed product route that has no named tool, with any reason why no generic tool can call it."""
    named = {tool.rule.route for tool in catalogue.tools.values() if tool.rule}
    for route, rule in catalogue.rulebook.rules.items():
        if route in named or rule.spec.non_delegable or rule.pattern.startswith(catalogue.builtin_prefix + "/"):
            continue
        if is_generic(rule, catalogue):
            yield route, _why_unsupported(catalogue, route)
        elif not rule.spec.public:
            yield route, "call_api takes no HEAD or OPTIONS, and no path outside `api_root`; give it a named tool."


def _failed(task: asyncio.Task[SearchIndex]) -> bool:
    return task.done() and (task.cancelled() or task.exception() is not None)


def _why_unsupported(catalogue: Catalogue, route: str) -> str | None:
    try:
        catalogue.signature(route)
    except Unsupported as reason:
        return str(reason)
    return None
