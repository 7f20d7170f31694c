"""A Python function as a tool: a route of its own, whose steps go through the gate as its caller."""

import asyncio
import inspect
import itertools
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, get_type_hints

import pydantic_core
from pydantic import BaseModel, ConfigDict, PydanticUserError, TypeAdapter, ValidationError, create_model
from starlette.requests import Request
from starlette.responses import Response

from broker.background import Background
from broker.config.files import PolicyError, explain
from broker.config.tools import TOOL_NAME, CuratedTool, ToolSpec
from broker.core.context import HANDLER_CONTEXT, HandlerContext
from broker.core.outcome import Abort, BadArguments, Outcome
from broker.core.problem import Problem
from broker.core.rules import RuleSpec
from broker.gate.builtin_routes import BuiltInRoute, BuiltInRoutes
from broker.gate.outcomes import unknown
from broker.gate.request import AUTHORIZED, AuthorizedRequest
from broker.openapi import ABSENT, from_schema
from broker.openapi.declarations import Declarations
from broker.tools.registry import RouteTool, ToolRegistry
from broker.tools.results import ToolResult
from broker.tools.runner import ToolRunner
from broker.tools.tool import Plan

Function = Callable[..., Awaitable[Any]]


class StepFailed(Abort):
    """A step of a Python tool did not succeed. Left uncaught, it becomes the tool's outcome."""

    def __init__(self, result: ToolResult) -> None:
        super().__init__(result.outcome)
        self.result = result


class Api:
    """The product, as the tool's caller may use it. A step that does not succeed raises StepFailed.

    Make the same writes in the same order each time: after an approval the function runs again from its start, and
    the writes that had finished are answered from the ledger by their position.
    """

    def __init__(self, functions: "PythonTools", authorized: AuthorizedRequest, context: HandlerContext) -> None:
        self.actor = authorized.actor
        self.effects = {context.earlier_effects}
        self._tools, self._runner, self._background = functions.tools, functions.runner, functions.background
        self._authorized, self._context, self._forwarded = authorized, context, authorized.forwarded
        self._ordinals = itertools.count(1)
        self._running: set[asyncio.Task[ToolResult]] = set()
        self._closed = False

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: Any = ABSENT,
        headers: Mapping[str, str] | None = None,
    ) -> ToolResult:
        """As `call_api` would."""
        write = self._tools.catalogue.generic.request
        parts = (method.upper(), path, query or {}, body, headers or {})
        return await self._step(lambda: Plan(write(self._forwarded, self.actor, *parts), "python"))

    async def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> ToolResult:
        tool = await self._tools.find(name, self.actor)
        return await self._step(lambda: tool.plan(arguments or {}, self._forwarded, self.actor))

    async def aclose(self) -> None:
        """Wait for the steps that the function left running, as `gather` and a timeout do, and start no more."""
        self._closed = True
        if self._running:
            await asyncio.wait(self._running)

    async def _step(self, write: Callable[[], Plan]) -> ToolResult:
        if self._closed:
            raise RuntimeError("The tool has ended, and can take no more steps.")
        step = self._background.spawn(self._run(write))
        self._running.add(step)
        step.add_done_callback(self._running.discard)
        result = await asyncio.shield(step)
        if result.is_error:
            raise StepFailed(result)
        return result

    async def _run(self, write: Callable[[], Plan]) -> ToolResult:
        parent = self._authorized
        name = parent.request.tool or parent.rule.pattern.rpartition("/")[2]
        result = await self._runner.run(
            lambda: self._as_step(write()), name, self._forwarded, self.actor, way="python", parent=parent
        )
        self.effects.add(result.outcome.effects)
        return result

    def _as_step(self, plan: Plan) -> Plan:
        """Gives a step the tool's declared headers, and a write the tool's run key and approval."""
        parent, rulebook = self._authorized, self._tools.catalogue.rulebook
        plan.request = replace(plan.request, headers=(*parent.intent.headers.items(), *plan.request.headers))
        plan.reads_only = plan.reads_only or not parent.rule.write
        match = rulebook.find(self._forwarded.scope(plan.request))
        rule = rulebook.rule_for(match) if match else None
        if rule and rule.spec.sensitive:
            self._context.has_sensitive_step = True
        if rule and rule.write:
            plan.idempotency_key = f"{self._context.run_key}:{next(self._ordinals)}"
            plan.approval_id = parent.request.approval_id
        return plan


@dataclass(frozen=True)
class PythonTools:
    builtin: BuiltInRoutes
    tools: ToolRegistry
    runner: ToolRunner
    background: Background

    def add(self, function: Function, name: str | None, rule: Mapping[str, Any], shown: Mapping[str, Any]) -> None:
        """`rule` has keys of routes.yaml, and `shown` keys of a curated tool. Raises PolicyError."""
        name, origin = name or function.__name__, f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"
        if not re.fullmatch(TOOL_NAME, name):
            raise PolicyError(origin, f"`{name}` cannot name a tool; use up to 64 letters, digits, _ and -")
        model = _arguments(function, origin)
        schema, description = model.model_json_schema(), shown["description"] or inspect.getdoc(function)
        try:
            route = BuiltInRoute(
                "POST",
                f"/tools/python/{name}",
                partial(self._serve, function, model),
                "actor",
                rule=RuleSpec(**rule) if rule else None,
                has_steps=True,
                declared=Declarations.of_schemas(schema, _returned(function) or shown["output"]),
                relays_data=True,
            )
            spec = ToolSpec(route=self.builtin.name_of(route), **{**shown, "description": description})
        except ValidationError as invalid:
            raise PolicyError(origin, explain(invalid.errors()[0])[1]) from None
        self.builtin.add(route)
        signature = from_schema("POST", self.builtin.prefix + route.path, schema)
        self.tools.add(RouteTool(CuratedTool(name, spec, origin), signature))

    async def _serve(self, function: Function, model: type[BaseModel], request: Request) -> Response:
        try:
            arguments = model.model_validate_json(await request.body() or b"{}")
        except ValidationError as invalid:
            raise BadArguments(explain(invalid.errors()[0])[1]) from None
        context: HandlerContext = request.scope[HANDLER_CONTEXT]
        api = Api(self, request.scope[AUTHORIZED], context)
        try:
            async with aclosing(api):
                value = await function(api, **dict(arguments))
        except Abort as abort:
            context.verdict = _stopped(abort.outcome, api.effects)
            if isinstance(abort, StepFailed) and abort.result.body:
                return Response(abort.result.body, context.verdict.http_status, media_type="text/plain")
            return Problem(context.verdict)
        if "unknown" in api.effects:
            context.verdict = Outcome("accepted", "unknown", "ok", 200, "One of its steps may not have taken effect.")
        if isinstance(value, str):
            return Response(value, media_type="text/plain")
        return Response(pydantic_core.to_json(value), media_type="application/json")


def _returned(function: Function) -> dict[str, Any] | None:
    """The schema of what the function says that it returns, if that has fields."""
    try:
        schema = TypeAdapter(get_type_hints(function, include_extras=True).get("return", Any)).json_schema(
            mode="serialization"
        )
    except PydanticUserError:
        return None
    return schema if "properties" in schema or "$defs" in schema else None


def _stopped(outcome: Outcome, effects: set[str]) -> Outcome:
    """The tool's outcome, given the step that ended it and the effects of all its steps."""
    outcome = replace(outcome, replayed=None)
    if "unknown" in effects and outcome.status != "approval_required":
        return unknown("step_unknown", f"A step of this tool has no known outcome ({outcome.operation_id}).", 502)
    if not effects & {"completed", "unknown"}:
        return outcome
    detail = f"Earlier steps of this tool took effect. Of the step that stopped it: {outcome.detail or outcome.code}"
    if outcome.status == "approval_required":
        return replace(outcome, effects="completed", detail=detail)
    return replace(outcome, status="failed", effects="completed", detail=detail)


def _arguments(function: Function, origin: str) -> type[BaseModel]:
    parameters = list(inspect.signature(function).parameters.values())
    if not inspect.iscoroutinefunction(function) or not parameters:
        raise PolicyError(origin, "a tool is an `async def` whose first parameter takes the broker's Api")
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for each in parameters[1:]:
        if each.name not in hints or each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise PolicyError(origin, f"`{each.name}` must be a named parameter with a type, which gives its schema")
        fields[each.name] = (hints[each.name], ... if each.default is each.empty else each.default)
    return create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)
