"""Upstream tools as tools: those that a source lists now, and that a rule opens."""

import asyncio
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import pydantic_core

from broker.core.actor import Actor
from broker.core.outcome import BadArguments
from broker.core.rules import Rule, decide
from broker.extensions.upstreams.definition import SEPARATOR, Definition, tool_name
from broker.extensions.upstreams.discovery import NOTHING, Listing
from broker.extensions.upstreams.source import Source, is_reviewed
from broker.gate.rulebook import Rulebook
from broker.openapi import undocumented
from broker.product.forwarded import ForwardedContext
from broker.tools.curated import controls_of
from broker.tools.descriptors import Descriptor
from broker.tools.tool import CONTROLS, Plan, Tool, take_control, with_controls


class UpstreamTools:
    def __init__(self) -> None:
        self.sources: dict[str, Source] = {}
        self.on_change: list[Callable[[], None]] = []
        self._listings: dict[str, Listing] = {}
        self._described: dict[str, tuple[Listing, Rulebook, list[Descriptor]]] = {}

    async def discover(self, rulebook: Rulebook, actor: Actor, names: Collection[str] | None = None) -> list[Source]:
        """Bring up to date those of the named sources that have a rule for this actor, and return them."""
        wanted = (each for each in self.sources.values() if names is None or each.name in names)
        sources = [each for each in wanted if _is_open(each, rulebook, actor)]
        if due := [each for each in sources if not each.discovery.in_date()]:
            await asyncio.gather(*(each.discovery.renew() for each in due))
        listings = {each.name: each.discovery.offered for each in sources}
        if any(listing is not self._listings.get(name, NOTHING) for name, listing in listings.items()):
            self._listings |= listings
            for tell in self.on_change:
                tell()
        return sources

    def describe(self, rulebook: Rulebook, source: Source) -> list[Descriptor]:
        """As last discovered, for every actor. It is the same list until the tools or the rules change."""
        listing, known = self._listings.get(source.name, NOTHING), self._described.get(source.name)
        if known is None or known[0] is not listing or known[1] is not rulebook:
            known = self._described[source.name] = (listing, rulebook, list(_descriptors(source, listing, rulebook)))
        return known[2]

    def describe_all(self, rulebook: Rulebook) -> list[Descriptor]:
        return [each for source in self.sources.values() for each in self.describe(rulebook, source)]

    def source_of(self, name: str) -> Source | None:
        source, separator, _ = name.partition(SEPARATOR)
        return self.sources.get(source) if separator else None

    def name_at(self, route: str) -> str | None:
        """What the upstream tool with this route is called."""
        for source in self.sources.values():
            if route.startswith(start := source.route_of("")):
                return tool_name(source.name, route.removeprefix(start))
        return None

    async def find(self, rulebook: Rulebook, source: Source, name: str, actor: Actor) -> Tool:
        """Any name under a source's prefix makes a request, and the gate says if it is unlisted, gone or down."""
        await self.discover(rulebook, actor, [source.name])
        if tool := source.discovery.last.by_tool_name.get(name):
            rule = rulebook.rule_of(source.route_of(tool.name))
            if rule and is_reviewed(tool, rule) and not decide(rule.route, rule, actor):
                return _tool(source, name, tool, rule)
        return _unseen(source, tool.name if tool else name.partition(SEPARATOR)[2], name if tool else "")

    async def aclose(self) -> None:
        await asyncio.gather(*(source.aclose() for source in self.sources.values()))


def _is_open(source: Source, rulebook: Rulebook, actor: Actor) -> bool:
    return any(not decide(rule.route, rule, actor) for rule in rulebook.upstream.get(source.path, {}).values())


def _descriptors(source: Source, listing: Listing, rulebook: Rulebook) -> Iterator[Descriptor]:
    for name, listed in listing.by_tool_name.items():
        rule = rulebook.rule_of(source.route_of(listed.name))
        if rule and not rule.spec.non_delegable and is_reviewed(listed, rule):
            tool, path = _tool(source, name, listed, rule), f"{source.path}/{listed.name}"
            yield Descriptor(name, "POST", path, tool.description, source.name, tool.schema, rule, name, offered=tool)


def _tool(source: Source, name: str, listed: Definition, rule: Rule) -> Tool:
    """Its hints come from the rule. What an upstream says of its own harmlessness is not even read."""
    controls, snapshot = controls_of(rule, has_steps=False), source.snapshot(listed)
    signature = listed.signature.reserving(controls)

    def plan(arguments: Mapping[str, Any], forwarded: ForwardedContext, actor: Actor) -> Plan:
        given = dict(arguments)
        taken = {control: take_control(given, control) for control in controls}
        with suppress(ValueError):  # What is not JSON is refused as the request is built.
            listed.check_cost(pydantic_core.to_json(given))
        return Plan(signature.build(given), "tool", source.route, not rule.write, None, None, **taken)

    description = listed.description[:1900] or listed.title[:200] or listed.name
    return Tool(
        name=name,
        title=f"{listed.title[:100] or listed.name} ({source.name})",
        description=description + (" A person must approve each call." if rule.spec.approval else ""),
        rule=rule,
        read_only=not rule.write,
        destructive=rule.write,
        schema=lambda: with_controls(signature.input_schema, controls),
        plan=plan,
        controls=controls,
        upstream=(snapshot, listed.output_schema),
    )


def _unseen(source: Source, listed_name: str, name: str) -> Tool:
    """For a tool whose schema is not known, or is not this caller's to see. `name` is empty unless it is a tool's."""

    def plan(arguments: Mapping[str, Any], forwarded: ForwardedContext, actor: Actor) -> Plan:
        given = dict(arguments)
        taken = {control: take_control(given, control) for control in CONTROLS}
        try:
            request = undocumented("POST", f"{source.path}/{quote(listed_name)}", {}, given, {})
        except UnicodeError:
            raise BadArguments("The tool's name is not valid Unicode.") from None
        return Plan(request, "tool", source.route, False, None, None, **taken)

    return Tool(name, source.name, "", None, False, True, dict, plan, upstream=("", None))
