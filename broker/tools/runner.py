"""Calls a tool: writes its request, and hands that to the gate as the caller."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from broker.config.tools import CuratedTool, ToolSpec
from broker.core.actor import Actor
from broker.core.model import did_you_mean
from broker.core.outcome import Abort
from broker.core.reply import GateResult
from broker.extensions.upstreams.tools import UpstreamTools
from broker.gate.pipeline import Gate
from broker.gate.request import GateRequest, check_snapshot
from broker.gate.rulebook import Rulebook
from broker.openapi import Signature, declared
from broker.product.forwarded import ForwardedContext
from broker.tools.descriptors import is_generic
from broker.tools.eligible import Descriptors, Eligible
from broker.tools.registry import Catalogue
from broker.tools.results import ToolResult, result_of
from broker.tools.suggestions import suggestion
from broker.tools.tool import Plan, Tool


class UnknownTool(LookupError):
    """No tool has this name."""


class ToolRunner:
    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._own_tools: list[CuratedTool] = []
        self._own_signatures: dict[str, Signature] = {}
        self.ready: list[Tool] = []
        """Tools that need no building, from the next catalogue on."""
        self.upstreams = UpstreamTools()
        self.eligible = Eligible(gate, self.upstreams)
        self.catalogue = self.build((), gate.rulebook)
        pattern = f"{gate.builtin.prefix}/operations/{{operation_id}}"
        about = "Find out what became of an earlier write, such as one whose outcome was unknown. It repeats nothing."
        signature = declared("GET", pattern, {"operation_id": {"type": "string"}})
        self.offer(
            CuratedTool("get_operation", ToolSpec(route=f"GET {pattern}", description=about), "built in"), signature
        )

    def offer(self, tool: CuratedTool, signature: Signature) -> None:
        """A tool for one of the broker's own routes, from the next catalogue on."""
        self._own_tools.append(tool)
        self._own_signatures[tool.spec.route] = signature

    def build(self, curated: Iterable[CuratedTool], rulebook: Rulebook) -> Catalogue:
        gate = self._gate
        tools = [*self._own_tools, *curated]
        return Catalogue(tools, gate.settings, rulebook, gate.product, gate.builtin, self._own_signatures, self.ready)

    def tool(self, name: str, actor: Actor) -> Tool:
        """Even one that the actor is not shown: hiding a tool is no defence, and the gate says what is lacking."""
        if tool := self.catalogue.tools.get(name):
            return tool
        shown = [tool.name for tool in self.catalogue.shown_to(actor)]
        raise UnknownTool(f"Unknown tool: {name[:64]}{did_you_mean(name[:64], shown)}")

    async def find(self, name: str, actor: Actor) -> Tool:
        """As `tool`, among the tools of upstreams too."""
        if name not in self.catalogue.tools and (source := self.upstreams.source_of(name)):
            return await self.upstreams.find(self.catalogue.rulebook, source, name, actor)
        return self.tool(name, actor)

    async def descriptors(self, actor: Actor, sources: Collection[str] | None = None) -> Descriptors:
        """The named tools that the rules let this actor call. Raises ValueError for a source that does not exist.

        `sources` are `product`, `python`, `broker` and the names of upstreams, whose lists are fetched if they are due.
        """
        return await self.eligible.descriptors(self.catalogue, actor, sources)

    async def call(
        self,
        tool: Tool,
        arguments: Mapping[str, Any],
        forwarded: ForwardedContext,
        actor: Actor,
        *,
        way: str | None = None,
        expected_snapshot: str | None = None,
    ) -> ToolResult:
        if tool.run and expected_snapshot is None:
            return await tool.run(arguments, forwarded, actor, way)

        def write() -> Plan:
            if expected_snapshot is None:
                return tool.plan(arguments, forwarded, actor)
            try:
                plan = tool.plan(arguments, forwarded, actor)
            except Abort:
                # Arguments that were written for another tool are not the caller's mistake.
                check_snapshot(expected_snapshot, tool.snapshot)
                raise
            return replace(plan, expected_snapshot=expected_snapshot, snapshot=tool.snapshot)

        return await self.run(write, tool.name, forwarded, actor, way=way)

    async def run(
        self,
        write: Callable[[], Plan],
        name: str,
        forwarded: ForwardedContext,
        actor: Actor,
        *,
        way: str | None = None,
        parent: GateRequest | None = None,
    ) -> ToolResult:
        """`write` gives the request, or refuses the arguments that it is made from."""
        try:
            plan = write()
            request = plan.request
            passage = GateRequest(
                forwarded,
                forwarded.scope(request),
                way or plan.way,
                request.body or b"",
                supplied=tuple(name for name, _ in request.headers) if request.headers else (),
                tool=name or None,
                approval_id=plan.approval_id,
                idempotency_key=plan.idempotency_key,
                expected=plan.expected,
                reads_only=plan.reads_only,
                outer=actor,
                parent=parent,
                expected_snapshot=plan.expected_snapshot,
                snapshot=plan.snapshot,
            )
        except Abort as abort:
            return self.turn_away(abort, name, actor, way=way)
        answer = await self._gate.run(passage)
        if answer.outcome.code == "unlisted_route" and plan.way in ("call_api", "read_api"):
            answer = self._with_nearest(answer, plan, actor)
        return result_of(answer, plan, self._gate.settings)

    def _with_nearest(self, answer: GateResult, plan: Plan, actor: Actor) -> GateResult:
        root, own = self._gate.settings.api_root, self._gate.builtin.prefix
        rules = (rule for rule in self.catalogue.rulebook.rules.values() if is_generic(rule, root, own))
        detail = f"{answer.outcome.detail} {suggestion(plan.request, rules, actor, root)}"
        return replace(answer, outcome=replace(answer.outcome, detail=detail))

    def turn_away(self, abort: Abort, name: str, actor: Actor | None, *, way: str | None = None) -> ToolResult:
        """For a call that ends before it is a request. It is counted and audited all the same."""
        tool, gate = self.catalogue.tools.get(name), self._gate
        try:
            if actor:
                gate.limiters.spend(actor.key)
        except Abort as limited:
            abort = limited
        way = way or (name if tool and not tool.rule else "tool")
        route = tool.rule.route if tool and tool.rule else None
        stage = "arguments" if actor else "authenticate"
        # A name that is no tool's is the caller's own text, which an event never holds.
        known = name if tool else None
        gate.audit.note(gate.audit.event(actor, abort.outcome, way=way, stage=stage, tool=known, route=route))
        return result_of(GateResult(abort.outcome), None, gate.settings)
