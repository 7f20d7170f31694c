"""Offers to the registry those tools of an upstream that it lists now, and that a rule opens."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import pydantic_core

from broker.core.actor import Actor
from broker.core.outcome import BadArguments
from broker.core.rules import Rule, decide
from broker.extensions.upstreams.definition import SEPARATOR, Definition, tool_name
from broker.extensions.upstreams.discovery import NOTHING, ToolList
from broker.extensions.upstreams.handler import UpstreamHandler, is_reviewed
from broker.gate.rulebook import Rulebook
from broker.openapi import undocumented
from broker.product.forwarded import ForwardedContext
from broker.tools.curated import MAX_DESCRIPTION_CHARS, controls_of, with_approval_note
from broker.tools.descriptors import Descriptor
from broker.tools.tool import Discovered, Plan, Tool, take_control, with_controls


class UpstreamTools:
    """One upstream as a ToolSource."""

    def __init__(self, upstream: UpstreamHandler) -> None:
        self.name = upstream.name
        self.is_listed = bool(upstream.spec.expose)
        self._upstream = upstream
        self._discovery = upstream.discovery
        self._described: tuple[ToolList, Rulebook, list[Descriptor]] | None = None

    def is_open_to(self, actor: Actor, rulebook: Rulebook) -> bool:
        rules = rulebook.families.get(self._upstream.route_of(""), {}).values()
        return any(not decide(rule.route, rule, actor) for rule in rules)

    def is_due(self) -> bool:
        return not self._discovery.in_date()

    async def refresh(self) -> None:
        await self._discovery.renew()

    @property
    def is_reachable(self) -> bool:
        return self._discovery.offered is not NOTHING

    def descriptors(self, rulebook: Rulebook) -> list[Descriptor]:
        listing = self._discovery.offered
        if self._described is not None:
            last_listing, last_rulebook, descriptors = self._described
            if last_listing is listing and last_rulebook is rulebook:
                return descriptors
        descriptors = list(_descriptors(self._upstream, listing, rulebook))
        self._described = (listing, rulebook, descriptors)
        return descriptors

    def tool(self, name: str, actor: Actor, rulebook: Rulebook) -> Tool:
        upstream = self._upstream
        listed = self._discovery.last.by_tool_name.get(name)
        if listed is None:
            return _tool_without_schema(upstream, listed_name=name.partition(SEPARATOR)[2], name="")
        rule = rulebook.rule_of(upstream.route_of(listed.name))
        if rule and is_reviewed(listed, rule) and not decide(rule.route, rule, actor):
            return _tool(upstream, name, listed, rule)
        return _tool_without_schema(upstream, listed_name=listed.name, name=name)

    def name_at(self, route: str) -> str | None:
        start = self._upstream.route_of("")
        if not route.startswith(start):
            return None
        return tool_name(self.name, route.removeprefix(start))


def _descriptors(upstream: UpstreamHandler, listing: ToolList, rulebook: Rulebook) -> Iterator[Descriptor]:
    for name, listed in listing.by_tool_name.items():
        rule = rulebook.rule_of(upstream.route_of(listed.name))
        if rule and not rule.spec.non_delegable and is_reviewed(listed, rule):
            tool = _tool(upstream, name, listed, rule)
            path = f"{upstream.path}/{listed.name}"
            yield Descriptor(
                name=name,
                method="POST",
                path=path,
                description=tool.description,
                source=upstream.name,
                schema=tool.schema,
                rule=rule,
                tool=name,
                named_tool=tool,
                is_listed=upstream.exposes(path),
            )


def _tool(upstream: UpstreamHandler, name: str, listed: Definition, rule: Rule) -> Tool:
    """The tool's hints come from the rule. The broker never reads the annotations that an upstream gives."""
    controls = controls_of(rule, has_steps=False)
    signature = listed.signature.reserving(controls)

    def plan(arguments: Mapping[str, Any], forwarded: ForwardedContext, actor: Actor) -> Plan:
        given = dict(arguments)
        taken = {control: take_control(given, control) for control in controls}
        # Arguments that are not JSON are refused below, when the request is built.
        with suppress(ValueError):
            listed.check_cost(pydantic_core.to_json(given))
        return Plan(
            request=signature.build(given),
            way="tool",
            expected_route=upstream.route,
            reads_only=not rule.write,
            approval_id=taken.get("approval_id"),
            idempotency_key=taken.get("idempotency_key"),
        )

    description = listed.description[:MAX_DESCRIPTION_CHARS] or listed.title[:200] or listed.name
    return Tool(
        name=name,
        title=f"{listed.title[:100] or listed.name} ({upstream.name})",
        description=with_approval_note(description, rule),
        rule=rule,
        read_only=not rule.write,
        destructive=rule.write,
        schema=lambda: with_controls(signature.input_schema, controls),
        plan=plan,
        controls=controls,
        discovered=Discovered(snapshot=upstream.snapshot(listed), output=listed.output_schema),
    )


def _tool_without_schema(upstream: UpstreamHandler, listed_name: str, name: str) -> Tool:
    """Stands in for a tool whose schema is unknown, or which this caller may not see, so that the gate can answer.

    `name` is empty unless the upstream lists the tool, since the audit log must not hold text that a caller made up.
    """

    def plan(arguments: Mapping[str, Any], forwarded: ForwardedContext, actor: Actor) -> Plan:
        given = dict(arguments)
        approval_id = take_control(given, "approval_id")
        idempotency_key = take_control(given, "idempotency_key")
        try:
            request = undocumented("POST", f"{upstream.path}/{quote(listed_name)}", {}, given, {})
        except UnicodeError:
            raise BadArguments("The tool's name is not valid Unicode.") from None
        return Plan(
            request=request,
            way="tool",
            expected_route=upstream.route,
            approval_id=approval_id,
            idempotency_key=idempotency_key,
        )

    return Tool(
        name=name,
        title=upstream.name,
        description="",
        rule=None,
        read_only=False,
        destructive=True,
        schema=dict,
        plan=plan,
        discovered=Discovered(snapshot=""),
    )
