"""Makes a Python function into a tool. It becomes a route, and its steps go through the gate as its caller."""

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, get_type_hints

import pydantic_core
from pydantic import BaseModel, ConfigDict, PydanticUserError, TypeAdapter, ValidationError, create_model
from starlette.requests import Request
from starlette.responses import Response

from broker.background import Background
from broker.config.files import PolicyError, explain
from broker.config.tools import CuratedTool, ToolSpec, check_tool_name
from broker.core.context import HANDLER_CONTEXT, HandlerContext
from broker.core.outcome import Abort, BadArguments, Outcome
from broker.core.problem import Problem
from broker.core.progress import ProgressReport
from broker.core.rules import RuleSpec
from broker.gate.approvals import Approvals
from broker.gate.builtin_routes import BuiltInRoute, BuiltInRoutes
from broker.gate.ledger.resumption import Resumption
from broker.gate.request import AUTHORIZED, AuthorizedRequest
from broker.openapi import ABSENT, from_schema
from broker.openapi.declarations import Declarations
from broker.store import operations
from broker.store.database import Database, StoreDown
from broker.tools.docstrings import split_docstring
from broker.tools.registry import RouteTool, ToolRegistry
from broker.tools.results import ToolResult
from broker.tools.runner import ToolRunner
from broker.tools.step_outcomes import after_failed_step, in_words, not_reached
from broker.tools.steps import StepKeys
from broker.tools.tool import Plan

log = logging.getLogger("broker")
Function = Callable[..., Awaitable[Any]]


class StepFailed(Abort):
    """A step of a Python tool did not succeed. Left uncaught, it becomes the tool's outcome."""

    def __init__(self, result: ToolResult) -> None:
        super().__init__(result.outcome)
        self.result = result


class Api:
    """Lets a Python tool call the product as the tool's caller. A step that does not succeed raises StepFailed.

    After an approval the function runs again from its start. Its reads run afresh, and a write that it has made before
    is answered from the ledger. It may start no other write until it has come to the step that was approved, so its
    writes up to there must not depend on anything that differs between runs, such as the time.
    """

    def __init__(
        self,
        functions: "PythonTools",
        authorized: AuthorizedRequest,
        context: HandlerContext,
        keys: StepKeys,
        resumption: Resumption | None,
    ) -> None:
        self.actor = authorized.actor
        self.effects = {context.earlier_effects}
        self._tools = functions.tools
        self._runner = functions.runner
        self._background = functions.background
        self._authorized = authorized
        self._context = context
        self._forwarded = authorized.forwarded
        self._keys = keys
        self._resumption = resumption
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
        """Calls a listed route by its method and path, as `call_api` does."""
        generic = self._tools.catalogue.generic
        method = method.upper()

        def make_plan() -> Plan:
            request = generic.request(
                self._forwarded, self.actor, method, path, query=query or {}, body=body, headers=headers or {}
            )
            return Plan(request=request, way="python")

        return await self._step(make_plan)

    async def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> ToolResult:
        """Calls a tool by its name. Raises UnknownTool if no tool has that name."""
        tool = await self._tools.find(name, self.actor)
        return await self._step(lambda: tool.plan(arguments or {}, self._forwarded, self.actor))

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        """Tells the client how far the tool has come. A report that counts no higher than the last is dropped."""
        report = ProgressReport.of(progress, total, message)
        follower = self._forwarded.follower
        # The counts of a tool that another has called would be mixed up with its caller's.
        if follower and not self._closed and self._authorized.request.parent is None:
            follower.tell(report)
        await asyncio.sleep(0)

    def stop_reading(self) -> None:
        """Stops the steps of a tool that only reads. A tool that writes sees each step through."""
        if not self._authorized.rule.write:
            for step in self._running:
                step.cancel()

    async def aclose(self) -> None:
        """Starts no more steps, and waits for any that the function left running, as `gather` or a timeout can."""
        self._closed = True
        if self._running:
            await asyncio.wait(self._running)

    async def _step(self, make_plan: Callable[[], Plan]) -> ToolResult:
        if self._closed:
            raise RuntimeError("The tool has ended, and can take no more steps.")
        step = self._background.spawn(self._run(make_plan))
        self._running.add(step)
        step.add_done_callback(self._running.discard)
        result = await asyncio.shield(step)
        if result.is_error:
            raise StepFailed(result)
        return result

    async def _run(self, make_plan: Callable[[], Plan]) -> ToolResult:
        parent = self._authorized
        name = parent.request.tool or parent.rule.pattern.rpartition("/")[2]
        resumption = self._resumption
        with resumption.step() if resumption else nullcontext():
            result = await self._runner.run(
                lambda: self._as_step(make_plan()),
                name,
                self._forwarded,
                self.actor,
                way="python",
                parent=parent,
                resumption=resumption,
            )
        if resumption:
            resumption.note(result.outcome)
        self.effects.add(result.outcome.effects)
        return result

    def _as_step(self, plan: Plan) -> Plan:
        """Adds the tool's declared headers to a step. A write also gets the tool's run key and approval id."""
        parent = self._authorized
        rulebook = self._tools.catalogue.rulebook
        plan.request = replace(plan.request, headers=(*parent.intent.headers.items(), *plan.request.headers))
        plan.reads_only = plan.reads_only or not parent.rule.write
        match = rulebook.find(self._forwarded.scope(plan.request))
        rule = rulebook.rule_for(match) if match else None
        if rule and rule.spec.sensitive:
            self._context.has_sensitive_step = True
        if rule and rule.write:
            plan.idempotency_key = self._keys.next_for(plan.request)
            plan.approval_id = parent.request.approval_id
        return plan


@dataclass(frozen=True)
class PythonTools:
    """Registers each Python tool as a built-in route with a named tool, and serves that route."""

    builtin: BuiltInRoutes
    tools: ToolRegistry
    runner: ToolRunner
    background: Background
    database: Database
    approvals: Approvals

    def add(self, function: Function, name: str | None, rule: Mapping[str, Any], shown: Mapping[str, Any]) -> None:
        """`rule` has the keys of a rule, and `shown` has the keys of a curated tool. Raises PolicyError."""
        name = name or function.__name__
        origin = f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"
        check_tool_name(name, origin)
        model = _arguments_model(function, origin)
        schema = model.model_json_schema()
        about, described = split_docstring(inspect.getdoc(function) or "")
        description = shown["description"] or about or None
        for argument, text in described.items():
            if text and argument in schema["properties"]:
                schema["properties"][argument].setdefault("description", text)
        try:
            route = BuiltInRoute(
                "POST",
                f"/tools/python/{name}",
                partial(self._serve, function, model),
                "actor",
                rule=RuleSpec(**rule) if rule else None,
                has_steps=True,
                declared=Declarations.of_schemas(schema, _output_schema(function) or shown["output"]),
            )
            spec = ToolSpec(route=self.builtin.name_of(route), **{**shown, "description": description})
        except ValidationError as invalid:
            raise PolicyError(origin, explain(invalid)[1]) from None
        self.builtin.add(route)
        signature = from_schema("POST", self.builtin.prefix + route.path, schema)
        self.tools.add(RouteTool(CuratedTool(name, spec, origin), signature))

    async def _serve(self, function: Function, model: type[BaseModel], request: Request) -> Response:
        try:
            arguments = model.model_validate_json(await request.body() or b"{}")
        except ValidationError as invalid:
            raise BadArguments(explain(invalid)[1]) from None
        context: HandlerContext = request.scope[HANDLER_CONTEXT]
        authorized: AuthorizedRequest = request.scope[AUTHORIZED]
        keys = StepKeys(authorized.actor, context.run_key)
        resumption = None
        if context.is_resumed:
            await keys.recall(self.database)
            resumption = await self._resumption_of(context)
        api = Api(self, authorized, context, keys, resumption)
        try:
            async with aclosing(api):
                value = await _run(function, api, arguments)
        except Abort as abort:
            if resumption and not resumption.is_reached:
                ending = f"was stopped before it ({in_words(abort.outcome).rstrip('.')})"
                return await self._give_up(resumption, ending, api, context)
            context.verdict = after_failed_step(abort.outcome, api.effects)
            if isinstance(abort, StepFailed) and abort.result.body:
                return Response(abort.result.body, context.verdict.http_status, media_type="text/plain")
            return Problem(context.verdict)
        except Exception as error:
            if resumption is None or resumption.is_reached:
                raise
            # An exception's text can quote a body.
            trace = None if authorized.is_sensitive or context.has_sensitive_step else error
            log.error("%s raised %s", authorized.route, type(error).__name__, exc_info=trace)
            return await self._give_up(resumption, "failed before it", api, context)
        if resumption and not resumption.is_reached:
            return await self._give_up(resumption, "ended without coming to it", api, context)
        if "unknown" in api.effects:
            context.verdict = Outcome("accepted", "unknown", "ok", 200, "One of its steps may not have taken effect.")
        if isinstance(value, str):
            return Response(value, media_type="text/plain")
        return Response(pydantic_core.to_json(value), media_type="application/json")

    async def _resumption_of(self, context: HandlerContext) -> Resumption | None:
        """None if the approval has been pruned, which leaves no step to hold the tool to."""
        operation = await self.database.lookup(partial(operations.get, value=context.operation_id or ""))
        if operation is None or operation.awaits is None:
            return None
        approval = await self.approvals.get(operation.awaits, None)
        return Resumption(approval) if approval else None

    async def _give_up(self, resumption: Resumption, ending: str, api: Api, context: HandlerContext) -> Response:
        try:
            await self.approvals.decide(resumption.approval.id, "withdrawn", api.actor)
            is_withdrawn = True
        except (Abort, StoreDown):
            is_withdrawn = False
        context.verdict = not_reached(resumption, ending, api.effects, is_withdrawn=is_withdrawn)
        return Problem(context.verdict)


async def _run(function: Function, api: Api, arguments: BaseModel) -> Any:
    try:
        return await function(api, **dict(arguments))
    except asyncio.CancelledError:
        api.stop_reading()
        raise


def _output_schema(function: Function) -> dict[str, Any] | None:
    """The schema of the function's return type, or None if that type has no fields."""
    try:
        return_type = get_type_hints(function, include_extras=True).get("return", Any)
        schema = TypeAdapter(return_type).json_schema(mode="serialization")
    except PydanticUserError:
        return None
    if "properties" in schema or "$defs" in schema:
        return schema
    return None


def _arguments_model(function: Function, origin: str) -> type[BaseModel]:
    """Builds a model of the function's parameters, apart from the first, which takes the Api."""
    parameters = list(inspect.signature(function).parameters.values())
    if not inspect.iscoroutinefunction(function) or not parameters:
        raise PolicyError(origin, "a tool is an `async def` whose first parameter takes the broker's Api")
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for each in parameters[1:]:
        if each.name not in hints or each.kind not in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY):
            raise PolicyError(origin, f"`{each.name}` must be a named parameter with a type, which gives its schema")
        # Pydantic takes `...` to mean that a field is required.
        default = ... if each.default is each.empty else each.default
        fields[each.name] = (hints[each.name], default)
    return create_model(function.__name__, __config__=ConfigDict(extra="forbid"), **fields)
