"""Broker: builds the services, installs the extensions that are needed, and is the ASGI app."""

from __future__ import annotations

import asyncio
import os
import threading
import time
import traceback
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast, overload

from starlette.types import ASGIApp, Receive, Scope, Send

from broker import extensions, wiring
from broker.config.files import PolicyError
from broker.config.libraries import check_parsers
from broker.config.policy import Policy, RuleFiles, policy_of, rule_files
from broker.core.actor import Actor
from broker.core.garbage import collection_paused, import_lasting
from broker.egress import Egress, check_http_trace
from broker.extension import Extension
from broker.gate.approvers import check_approvers
from broker.gate.audit import OnAudit
from broker.gate.authentication import Authenticate
from broker.gate.origins import with_console_cors, with_cors
from broker.gate.proxy import Proxy
from broker.gate.rest import Rest
from broker.gate.rulebook import Rulebook
from broker.identity.whoami import check_whoami
from broker.product.bare_requests import fetch_openapi
from broker.product.lifespan import StartupFailed, in_lifespan, lifespan_of
from broker.product.router_internals import check_routers
from broker.product.sidecar.starting import product_app, sidecar_headers_of
from broker.store.database import StoreDown
from broker.tools.catalogue import Catalogue
from broker.tools.python import Function, PythonTools
from broker.tools.registry import Descriptors
from broker.tools.results import ToolResult
from broker.tools.tool import Tool

if TYPE_CHECKING:
    from broker.extensions.effects.executor import Effects
    from broker.extensions.selection.extension import Selection
    from broker.extensions.selection.match import Execution, Match
    from broker.extensions.selection.question import RoutingModel

F = TypeVar("F", bound=Function)


class Broker:
    """Serves MCP at `{api_root}/mcp` and its own routes under `{api_root}/broker/`, and hands all else to `app`.

    With no `app`, it is a sidecar of the product at `product.url`.
    `database` and `url` override the settings of those names, and `authenticate` does `identity.whoami` and `.jwt`.
    `on_audit` is called with each audit event.
    `models` are routing models of the host's own, by the names that the `selection` settings use.
    """

    @collection_paused()
    def __init__(
        self,
        app: ASGIApp | None = None,
        *,
        policies: str | os.PathLike[str] = "policies",
        authenticate: Authenticate | None = None,
        database: str | None = None,
        url: str | None = None,
        on_audit: OnAudit | None = None,
        models: Mapping[str, RoutingModel] | None = None,
        clock: Callable[[], float] = time.time,
        egress: Egress | None = None,
    ) -> None:
        self.policies = Path(policies)
        self.policy = self._first_policy(database=database, url=url)
        self.reload_every_worker: Callable[[], None] | None = None
        """`broker serve --workers` sets this, since none of its workers may change the rules alone."""
        self.product = product_app(app, self.policy.settings, self.policies)
        self.services, self.gate = wiring.build(
            self.product,
            self.policy,
            self.policies,
            authenticate=authenticate,
            abilities=self._abilities,
            on_audit=on_audit,
            models=models or {},
            clock=clock,
            egress=egress or Egress(),
        )
        services = self.services
        self.settings, self.database = services.settings, services.database
        self.vault, self.tokens = services.vault, services.tokens
        self._python_tools = PythonTools(
            services.builtin,
            services.tools,
            services.runner,
            services.background,
            services.database,
            services.approvals,
        )
        rest = Rest(self.gate, services.product.app)
        self._builtin = with_console_cors(rest.builtin, self.settings)
        self._direct: ASGIApp = rest.product
        sidecar_headers = sidecar_headers_of(self.product, self.settings)
        if sidecar_headers:
            self._direct = Proxy(self.gate, services.product.app, sidecar_headers)
        self._mcp: ASGIApp | None = None
        self._is_bound = False
        self._state: dict[str, Any] = {}
        self._state_is_ours = True
        self._running = AsyncExitStack()
        self._turn = asyncio.Lock()
        self._installing = threading.Lock()
        self.extensions: dict[str, Extension] = {}
        """Those that are installed, by name."""
        self._install(extensions.configured_in(self.policy))
        if models:
            self._install(["selection"])

    # What a host calls

    @overload
    def tool(self, function: F, /) -> F: ...
    @overload
    def tool(self, /, **options: Any) -> Callable[[F], F]: ...
    def tool(
        self,
        function: F | None = None,
        /,
        *,
        name: str | None = None,
        title: str | None = None,
        description: str | None = None,
        destructive: bool | None = None,
        output: Mapping[str, Any] | None = None,
        **rule: Any,
    ) -> F | Callable[[F], F]:
        """Offer an async function as a tool. `rule` takes the keys of routes.yaml; without them, the rule is there."""

        def offer(function: F) -> F:
            shown = {"title": title, "description": description, "destructive": destructive, "output": output}
            self._python_tools.add(function, name, rule, shown)
            if self._mcp:
                self.bind(self.policy)
            return function

        return offer(function) if function else offer

    async def call(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        authorization: str | None,
        expected_snapshot: str | None = None,
    ) -> ToolResult:
        """Call a tool as whoever `authorization`, a header's value, stands for. Raises UnknownTool.

        With a descriptor's `expected_snapshot`, the call is refused if that tool has been replaced or removed.
        """
        return await self._run(name, arguments or {}, authorization, expected_snapshot)

    async def descriptors(self, actor: Actor, sources: Collection[str] | None = None) -> Descriptors:
        """The named tools that the rules let this actor call. Raises ValueError for a source that does not exist.

        `sources` are `product`, `python`, `broker` and the names of upstreams, whose lists are fetched if they are due.
        """
        await self.start()
        names = self.services.tools.source_names(sources)
        view = await self.services.tools.view(actor, names)
        return await view.descriptors(names)

    @property
    def toolbox(self) -> Broker:
        """Release 0.1.0 documented `broker.toolbox.descriptors`, so that spelling keeps working."""
        return self

    async def filter_tools(
        self,
        query: str | None,
        *,
        authorization: str | None,
        sources: Collection[str] | None = None,
        tools: Collection[str] | None = None,
        limit: int | None = None,
        threshold: float = 0,
        definitions: Sequence[Mapping[str, Any]] | None = None,
    ) -> list[Match]:
        """The best of the tools that the caller may call, or with no query all of them. Raises SelectionError."""
        given = {"sources": sources, "tools": tools, "limit": limit, "threshold": threshold, "definitions": definitions}
        selection: Selection = self._extension("selection").api
        return selection.matches(await self._run(selection.filter_tools, {"query": query, **given}, authorization))

    async def execute(
        self,
        request: str,
        *,
        authorization: str | None,
        sources: Collection[str] | None = None,
        tools: Collection[str] | None = None,
        limit: int | None = None,
        threshold: float = 0,
        approval_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> Execution:
        """Have a routing model propose one call for a request in words, and make it as `call` would."""
        given = {"request": request, "sources": sources, "tools": tools, "limit": limit, "threshold": threshold}
        controls = {"approval_id": approval_id, "idempotency_key": idempotency_key}
        selection: Selection = self._extension("selection").api
        return selection.execution(await self._run(selection.execute, given | controls, authorization))

    @property
    def effects(self) -> Effects:
        return cast("Effects", self._extension("effects").api)

    @property
    def state(self) -> dict[str, Any]:
        """The product's lifespan state."""
        return self._state

    @collection_paused()
    def reload(self) -> None:
        """Read the rules and tools again, as one whole. On PolicyError the last good ones stay.

        Under `broker serve --workers`, every worker takes them a moment after this returns.
        """
        policy = self.policy_from(rule_files(self.policies))
        if self.reload_every_worker:
            self.check(policy)
            self.reload_every_worker()
        else:
            self.bind(policy)

    async def _run(
        self, tool: str | Tool, arguments: Mapping[str, Any], authorization: str | None, snapshot: str | None = None
    ) -> ToolResult:
        await self.start()
        call = self.services.runner.call_from_python(tool, arguments, authorization, self._state, snapshot)
        return await self.services.background.spawn(call, fresh=True)

    # The policy and the extensions

    async def prepare(self) -> None:
        """Puts the policy in force for the first time, with the product's OpenAPI if a route has that."""
        check_parsers()
        # The routers are checked again, because the product's start-up may have been the first to import FastAPI.
        check_routers()
        await check_http_trace()
        await fetch_openapi(self.services.product, self.settings, self._state, self.services.background)
        self.bind(self.policy)

    @collection_paused()
    def policy_from(self, files: RuleFiles) -> Policy:
        """Returns the policy that has these rules and tools, and the settings of the start."""
        return policy_of(self.settings, files)

    @collection_paused()
    def check(self, policy: Policy) -> Catalogue:
        """Checks a policy against the app's routes as they are now, and returns the tools that it would give."""
        services = self.services
        services.product.check(policy.rules.values())
        check_whoami(self.settings, self.policies, services.product)
        for extension in self.extensions.values():
            if extension.prepare:
                extension.prepare()
        rulebook = Rulebook(policy.rules, services.product, services.builtin)
        check_approvers(rulebook, self.settings, services.authentication)
        return services.tools.build(policy.tools.values(), rulebook)

    def bind(self, policy: Policy) -> None:
        """Checks a policy, and puts it in force."""
        self.services.tools.catalogue = self.check(policy)
        self.policy, self._is_bound = policy, True
        if self._mcp:
            self.services.search.refresh()

    def _first_policy(self, **overrides: str | None) -> Policy:
        return extensions.policy_in(self.policies, **overrides)

    def _install(self, names: Iterable[str]) -> None:
        # Handlers in two threads may both be the first to use an extension.
        with self._installing:
            for name in sorted(set(names) - self.extensions.keys()):
                self.extensions[name] = wiring.install(name, self.services)

    def _extension(self, name: str) -> Extension:
        """Installs one that is not configured when the host's code first uses it."""
        if name not in self.extensions:
            self._install([name])
            if self._is_bound and self.extensions[name].routes:
                self.bind(self.policy)
        return self.extensions[name]

    def _abilities(self) -> frozenset[str]:
        written = (rule.needs for rule in self.policy.rules.values())
        return self.services.rulebook().abilities().union(self.settings.abilities, *written)

    # Starting and stopping

    async def start(self, state: dict[str, Any] | None = None) -> None:
        """Runs the product's start-up and the broker's, once. `state` is the server's lifespan state."""
        if self._mcp:
            return
        if in_lifespan():
            raise RuntimeError("The product's start-up cannot wait for the broker, which starts after it; use a task.")
        # The SDK's types are slow to import, and commands that serve nothing do without them.
        import_lasting("broker.mcp.endpoint")
        from broker.mcp.endpoint import Endpoint

        services = self.services
        async with self._turn, AsyncExitStack() as stack:
            if self._mcp:
                return
            self._state_is_ours = state is None
            self._state = {} if state is None else state
            stack.push_async_callback(self.database.close)
            await stack.enter_async_context(lifespan_of(self.product, self._state))
            await self.prepare()
            await self.database.open()
            await services.authentication.remembered.load()
            self._install(await self.database.lookup(extensions.with_stored_work))
            for extension in self.extensions.values():
                if extension.start:
                    extension.start()
            services.operations.workers.join()
            stack.callback(services.operations.workers.leave)
            await services.operations.recover()
            endpoint = Endpoint(
                self.settings,
                services.authentication,
                services.limiters,
                services.audit,
                services.approvals,
                services.tools,
                services.runner,
                services.tasks,
            )
            services.background.start()
            services.search.refresh()
            stack.push_async_callback(self._drain)
            self._running, self._mcp = stack.pop_all(), with_cors(endpoint, self.settings, cookies=False)

    async def aclose(self) -> None:
        """Lets running writes finish, then stops the product and releases the database."""
        async with self._turn:
            await self._running.aclose()
            for extension in self.extensions.values():
                if extension.close:
                    await extension.close()
            await self.database.close()
            self._mcp = None

    async def _drain(self) -> None:
        has_cut_off = await self.services.background.drain(self.settings.limits.deadline + 5)
        with suppress(StoreDown):
            await self.services.operations.interrupt_own()
            if has_cut_off:
                await self.services.tasks.records.abandon_own()
        await self.services.audit.flush()
        await self.services.audit.deliver()
        with suppress(StoreDown):
            await self.tokens.save_uses()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    # Serving

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._lifespan(scope, receive, send)
        if self._mcp is None:
            # An app that is mounted in another gets no lifespan.
            await self.services.background.spawn(self.start(), fresh=True)
            assert self._mcp
        if self._state_is_ours:
            scope = {**scope, "state": {**scope.get("state", {}), **self._state}}
        path, builtin = self.services.rulebook().path_of(scope), self.services.builtin
        if scope["type"] == "http" and builtin.is_mcp(path):
            return await self._mcp(scope, receive, send)
        if builtin.serves(path):
            return await self._builtin(scope, receive, send)
        return await self._direct(scope, receive, send)

    async def _lifespan(self, scope: Scope, receive: Receive, send: Send) -> None:
        await receive()
        try:
            await self.start(scope.get("state"))
        except Exception as error:
            plain = isinstance(error, PolicyError | StartupFailed | StoreDown)
            await send({"type": "lifespan.startup.failed", "message": str(error) if plain else traceback.format_exc()})
            raise
        await send({"type": "lifespan.startup.complete"})
        try:
            await receive()
        finally:
            await self.aclose()
        await send({"type": "lifespan.shutdown.complete"})
