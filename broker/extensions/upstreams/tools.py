"""Upstream tools as tools: those that a source lists now, and that a rule opens."""

from collections.abc import Iterator, Mapping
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
from broker.tools.tool import CONTROLS, Discovered, Plan, Tool, take_control, with_controls


class UpstreamTools:
    """One upstream as a ToolSource."""

    def __init__(self, source: Source) -> None:
        self.name, self.is_listed = source.name, bool(source.spec.expose)
        self._source, self._discovery = source, source.discovery
        self._described: tuple[Listing, Rulebook, list[Descriptor]] | None = None

    def is_open_to(self, actor: Actor, rulebook: Rulebook) -> bool:
        rules = rulebook.families.get(self._source.route_of(""), {}).values()
        return any(not decide(rule.route, rule, actor) for rule in rules)

    def is_due(self) -> bool:
        return not self._discovery.in_date()

    async def refresh(self) -> None:
        await self._discovery.renew()

    @property
    def is_reachable(self) -> bool:
        return self._discovery.offered is not NOTHING

    def descriptors(self, rulebook: Rulebook) -> list[Descriptor]:
        listing, known = self._discovery.offered, self._described
        if known is None or known[0] is not listing or known[1] is not rulebook:
            known = self._described = (listing, rulebook, list(_descriptors(self._source, listing, rulebook)))
        return known[2]

    def tool(self, name: str, actor: Actor, rulebook: Rulebook) -> Tool:
        source, listed = self._source, self._discovery.last.by_tool_name.get(name)
        if listed is None:
            return _unseen(source, name.partition(SEPARATOR)[2], "")
        rule = rulebook.rule_of(source.route_of(listed.name))
        if rule and is_reviewed(listed, rule) and not decide(rule.route, rule, actor):
            return _tool(source, name, listed, rule)
        return _unseen(source, listed.name, name)

    def name_at(self, route: str) -> str | None:
        start = self._source.route_of("")
        return tool_name(self.name, route.removeprefix(start)) if route.startswith(start) else None


def _descriptors(source: Source, listing: Listing, rulebook: Rulebook) -> Iterator[Descriptor]:
    for name, listed in listing.by_tool_name.items():
        rule = rulebook.rule_of(source.route_of(listed.name))
        if rule and not rule.spec.non_delegable and is_reviewed(listed, rule):
            tool, path = _tool(source, name, listed, rule), f"{source.path}/{listed.name}"
            yield Descriptor(
                name=name,
                method="POST",
                path=path,
                description=tool.description,
                source=source.name,
                schema=tool.schema,
                rule=rule,
                tool=name,
                named_tool=tool,
                is_listed=source.exposes(path),
            )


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
        discovered=Discovered(snapshot, listed.output_schema),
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

    return Tool(name, source.name, "", None, False, True, dict, plan, discovered=Discovered(""))
