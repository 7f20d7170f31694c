"""A named tool for one route."""

from collections.abc import Mapping
from typing import Any

from broker.config.tools import CuratedTool
from broker.core.actor import Actor
from broker.core.rules import Rule
from broker.openapi import Checker, Signature, Summary
from broker.product.forwarded import ForwardedContext
from broker.tools.tool import CONTROLS, Plan, Tool, take_control, with_controls


def controls_of(rule: Rule, *, has_steps: bool) -> tuple[str, ...]:
    if not rule.write:
        return ()
    return tuple(CONTROLS) if rule.spec.approval or has_steps else ("idempotency_key",)


def curated_tool(
    curated: CuratedTool, rule: Rule, signature: Signature, summary: Summary | None, *, has_steps: bool
) -> Tool:
    spec, controls = curated.spec, controls_of(rule, has_steps=has_steps)
    signature = signature.reserving(controls)
    signature = signature.narrow(spec.arguments if isinstance(spec.arguments, tuple) else None, spec.fixed)
    output = Checker(spec.output) if spec.output else None

    def plan(arguments: Mapping[str, Any], forwarded: ForwardedContext, actor: Actor) -> Plan:
        given = dict(arguments)
        taken = {name: take_control(given, name) for name in controls}
        # The hint that clients act on stays true whatever the route turns out to be.
        return Plan(signature.build(given), "tool", rule.route, not rule.write, spec.select, output, **taken)

    description = spec.description or (summary and (summary.description or summary.title)) or rule.route
    only_adds = rule.method == "POST" and not rule.spec.approval and summary is not None and summary.creates
    return Tool(
        name=curated.name,
        title=spec.title or curated.name.replace("_", " ").replace("-", " ").capitalize(),
        description=description[:1900] + (" A person must approve each call." if rule.spec.approval else ""),
        rule=rule,
        read_only=not rule.write,
        destructive=rule.write and (not only_adds if spec.destructive is None else spec.destructive),
        schema=lambda: with_controls(signature.input_schema, controls),
        plan=plan,
        output=spec.output,
        controls=controls,
        spec=spec,
        whole=not (isinstance(spec.arguments, tuple) or spec.fixed or spec.select),
    )
