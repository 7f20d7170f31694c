"""`search_api`: ranks what a caller may call, so that a thousand routes cost a model three tools."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import TypeVar

import pydantic_core
from starlette.requests import Request
from starlette.responses import Response

from broker.config.tools import CuratedTool, ToolSpec
from broker.core.actor import Actor
from broker.core.context import HANDLER_CONTEXT
from broker.core.outcome import BadArguments
from broker.core.rules import RuleSpec, decide
from broker.gate.pipeline import Gate
from broker.openapi import Unsupported, declared
from broker.tools.descriptors import Descriptor, describe, is_generic
from broker.tools.ranking import BM25Ranker, Index, Ranker
from broker.tools.registry import Catalogue
from broker.tools.runner import ToolRunner

log = logging.getLogger("broker")
T = TypeVar("T")
Source = Callable[[Catalogue], Iterable[Descriptor]]

DEFAULT_HITS, MAX_HITS, MAX_QUERY_CHARS = 5, 20, 1000
_ABOUT = (
    "Find the routes and tools that you may call, by what you want to do. "
    "Each result has the `name` of the tool to call, and its arguments in `inputSchema`."
)
_ARGUMENTS = {
    "query": {"type": "string", "required": True, "description": "A few words, such as: close an issue"},
    "limit": {"type": "integer", "minimum": 1, "maximum": MAX_HITS, "description": f"{DEFAULT_HITS} by default."},
}


@dataclass
class Shelf:
    """The descriptors of one catalogue, and their index."""

    descriptors: list[Descriptor]
    index: Index
    _views: dict[object, list[int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._personal = any(each.rule.subjects is not None for each in self.descriptors)

    def eligible(self, actor: Actor) -> list[int]:
        """The positions of those that the rules let this actor call."""
        view = (actor.abilities, actor.delegated, self._personal and actor.subject)
        if view not in self._views:
            if len(self._views) > 64:
                self._views.clear()
            rules = enumerate(each.rule for each in self.descriptors)
            self._views[view] = [position for position, rule in rules if not decide(rule.route, rule, actor)]
        return self._views[view]


class Search:
    """Add to `sources` for more to be found, and call `refresh` whenever what one gives has changed."""

    def __init__(self, gate: Gate, toolbox: ToolRunner, ranker: Ranker | None = None) -> None:
        self._gate, self._toolbox, self.ranker = gate, toolbox, ranker or BM25Ranker()
        self._roots = (gate.settings.api_root, gate.builtin.prefix)
        self.sources: list[Source] = [lambda catalogue: describe(catalogue, gate.product, *self._roots)]
        self.sources.append(lambda catalogue: toolbox.upstreams.describe_all(catalogue.rulebook))
        toolbox.upstreams.on_change.append(self._forget)
        self._shelf: tuple[Catalogue, asyncio.Task[Shelf]] | None = None
        self._told: set[tuple[str, str]] = set()
        # Public, since it needs no ability: what it shows is narrowed by them.
        route = gate.builtin.add("GET", "/search", self._endpoint, "actor", rule=RuleSpec(public=True))
        tool = CuratedTool("search_api", ToolSpec(route=route, title="Search the API", description=_ABOUT), "built in")
        toolbox.offer(tool, declared("GET", route.partition(" ")[2], _ARGUMENTS))

    def refresh(self) -> None:
        """Start on a new index, beside the requests. Where no loop is running, the next search does."""
        self._shelf = None
        with suppress(RuntimeError):
            asyncio.get_running_loop()
            self._gate.background.spawn(self._review(self._toolbox.catalogue, self._building()), fresh=True)

    def _forget(self) -> None:
        self._shelf = None

    async def shelf(self) -> Shelf:
        return await asyncio.shield(self._building())

    def _building(self) -> asyncio.Task[Shelf]:
        catalogue = self._toolbox.catalogue
        if self._shelf is None or self._shelf[0] is not catalogue or _failed(self._shelf[1]):
            self._shelf = (catalogue, self._gate.background.spawn(self._build(catalogue), fresh=True))
        return self._shelf[1]

    async def _build(self, catalogue: Catalogue) -> Shelf:
        found = chain.from_iterable(source(catalogue) for source in self.sources)
        descriptors = [each async for each in _taking_turns(found)]
        entries = [each.entry() async for each in _taking_turns(descriptors)]
        return Shelf(descriptors, await self.ranker.index(entries))

    async def _review(self, catalogue: Catalogue, building: asyncio.Task[Shelf]) -> None:
        """Name each listed operation that cannot be offered. Reading them all would hold up start-up."""
        try:
            await building
        except Exception:
            log.exception("The search index could not be built")
        async for route, reason in _taking_turns(self._reasons(catalogue)):
            if catalogue is not self._toolbox.catalogue:
                return
            if reason and (route, reason) not in self._told:
                self._told.add((route, reason))
                log.warning("%s cannot be offered: %s", route, reason)

    def unoffered(self) -> dict[str, str]:
        """The listed routes that no tool can call, and why."""
        return {route: reason for route, reason in self._reasons(self._toolbox.catalogue) if reason}

    def _reasons(self, catalogue: Catalogue) -> Iterator[tuple[str, str | None]]:
        named = {tool.rule.route for tool in catalogue.tools.values() if tool.rule}
        for route, rule in catalogue.rulebook.rules.items():
            if route in named or rule.spec.non_delegable or rule.pattern.startswith(self._gate.builtin.prefix + "/"):
                continue
            if is_generic(rule, *self._roots):
                yield route, _fault(catalogue, route)
            elif not rule.spec.public:
                yield route, "call_api takes no HEAD or OPTIONS, and no path outside `api_root`; give it a named tool."

    async def _endpoint(self, request: Request) -> Response:
        query, limit = request.query_params.get("query", ""), request.query_params.get("limit", str(DEFAULT_HITS))
        if not query.strip() or len(query) > MAX_QUERY_CHARS:
            raise BadArguments(f"`query` must have from 1 to {MAX_QUERY_CHARS:,} characters.")
        if limit not in map(str, range(1, MAX_HITS + 1)):
            raise BadArguments(f"`limit` must be a whole number from 1 to {MAX_HITS}.")
        actor = request.scope[HANDLER_CONTEXT].actor
        await self._toolbox.upstreams.discover(self._gate.rulebook, actor)
        shelf = await self.shelf()
        # Some to spare, for those that turn out not to be callable.
        hits = await shelf.index.search(query, eligible=shelf.eligible(actor), limit=2 * MAX_HITS, threshold=0)
        # A host's ranker is not trusted to keep to what is eligible.
        found = (shelf.descriptors[hit.position] for hit in hits)
        allowed = (each for each in found if not decide(each.rule.route, each.rule, actor))
        results = list(islice(_shown(allowed), int(limit)))
        body = pydantic_core.to_json({"results": results})
        return Response(body, headers={"cache-control": "no-store"}, media_type="application/json")


def _failed(task: asyncio.Task[Shelf]) -> bool:
    return task.done() and (task.cancelled() or task.exception() is not None)


def _fault(catalogue: Catalogue, route: str) -> str | None:
    try:
        catalogue.signature(route)
    except Unsupported as reason:
        return str(reason)
    return None


def _shown(descriptors: Iterable[Descriptor]) -> Iterator[object]:
    for each in descriptors:
        with suppress(Unsupported):
            yield each.hit


async def _taking_turns(items: Iterable[T]) -> AsyncIterator[T]:
    """Lets requests run between one item and the next."""
    for item in items:
        yield item
        await asyncio.sleep(0)
