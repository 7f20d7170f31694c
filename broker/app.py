"""Broker: wires the parts together, and is the ASGI app."""

import asyncio
import os
import time
import traceback
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any, Self, TypeVar, overload

from starlette.types import ASGIApp, Receive, Scope, Send

from broker.background import Background
from broker.config.files import PolicyError
from broker.config.policy import Policy, read_policy
from broker.console.routes import serve_console, serve_health
from broker.egress import Egress
from broker.extensions.effects.extension import serve_effects
from broker.extensions.oauth.extension import serve_oauth
from broker.extensions.selection.errors import SelectionError
from broker.extensions.selection.extension import Selection
from broker.extensions.selection.match import Execution, Match
from broker.extensions.selection.question import RoutingModel
from broker.extensions.upstreams.source import Source
from broker.gate.audit import OnAudit
from broker.gate.authentication import Authenticate, Authentication
from broker.gate.origins import with_cors
from broker.gate.pipeline import Gate
from broker.gate.rest import Rest
from broker.gate.rulebook import Rulebook
from broker.identity.configured import authenticator
from broker.identity.remembered import RememberedCredentials
from broker.identity.tokens import UserTokens
from broker.identity.whoami import check_whoami
from broker.product.bare_requests import fetch_openapi
from broker.product.lifespan import StartupFailed, in_lifespan, lifespan_of
from broker.product.product import Product
from broker.store.database import Database, StoreDown
from broker.store.vault import Vault
from broker.tools.local import call_locally
from broker.tools.python import Function, serve_function
from broker.tools.results import ToolResult
from broker.tools.runner import ToolRunner
from broker.tools.search import Search
from broker.tools.tool import Tool

F = TypeVar("F", bound=Function)


class Broker:
    """Serves MCP at `{api_root}/mcp` and its own routes under `{api_root}/broker/`, and hands all else to `app`.

    `database` and `url` override the settings of those names, and `authenticate` does `identity.whoami` and `.jwt`.
    `on_audit` is called with each audit event.
    `models` are routing models of the host's own, by the names that the `selection` settings use.
    """

    def __init__(
        self,
        app: ASGIApp,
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
        self.product, self.policies = app, Path(policies)
        self._overrides = {"database": database, "url": url}
        self.policy = read_policy(self.policies, os.environ, self._overrides)
        self.settings = settings = self.policy.settings
        self._background, product = Background(), Product(app, settings.product, self.policies, settings.url)
        is_configured = authenticate is None
        authenticate = authenticate or authenticator(settings, self.policies, product, self._background, clock)
        self.database = Database(settings.database, deadline=settings.limits.deadline)
        self.vault = Vault(self.database, clock)
        self.tokens = UserTokens(settings, self.database, self._background, clock, self._abilities)
        if settings.user_tokens.enabled:
            authenticate = self.tokens.before(authenticate)
        remembered = RememberedCredentials(settings.identity, self.database, self._background, clock)
        authentication = Authentication(authenticate, settings, remembered, is_configured=is_configured)
        self.gate = Gate(settings, product, authentication, self.database, self._background, clock, on_audit)
        self.rest = Rest(self.gate)
        pages, egress = serve_console(self.gate, self.tokens), egress or Egress()
        serve_health(self.gate)
        serve_oauth(self.gate, self.rest, self.tokens, pages, egress)
        self.toolbox = ToolRunner(self.gate)
        for name, upstream in settings.upstreams.items():
            self.toolbox.upstreams.sources[name] = Source(name, upstream, self.gate, self.vault, egress)
        self.effects = serve_effects(self.gate, self.toolbox, pages, self.vault, egress)
        self.search = Search(self.gate, self.toolbox)
        self.selection = Selection(self.gate, self.toolbox, self.search, self.vault, models or {})
        self._mcp: ASGIApp | None = None
        self._state: dict[str, Any] = {}
        self._state_is_ours = True
        self._running = AsyncExitStack()
        self._turn = asyncio.Lock()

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
            serve_function(self.gate, self.toolbox, function, name, rule, **shown)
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
        result = await self._run(self.selection.filter_tools, {"query": query, **given}, authorization)
        if result.is_error:
            raise SelectionError(result.outcome)
        return [Match.from_wire(each) for each in result.json()["results"]]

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
        result = await self._run(self.selection.execute, given | controls, authorization)
        return result if isinstance(result, Execution) else Execution.of(result, None)

    async def _run(
        self, tool: str | Tool, arguments: Mapping[str, Any], authorization: str | None, expected: str | None = None
    ) -> ToolResult:
        await self.start()
        work = call_locally(self.gate, self.toolbox, self._state, tool, arguments, authorization, expected)
        return await self._background.spawn(work, fresh=True)

    @property
    def state(self) -> dict[str, Any]:
        """The product's lifespan state."""
        return self._state

    def reload(self) -> None:
        """Read the rules and tools again, as one whole. On PolicyError the last good ones stay."""
        self.bind(read_policy(self.policies, os.environ, self._overrides))

    async def prepare(self) -> None:
        """Put the policy in force for the first time, with the product's OpenAPI if a route has that."""
        await fetch_openapi(self.gate.product, self.settings, self._state, self._background)
        self.bind(self.policy)

    def bind(self, policy: Policy) -> None:
        """Check a policy against the app's routes as they are now, and put it in force."""
        self.gate.product.check(policy.rules.values())
        check_whoami(self.settings, self.policies, self.gate.product)
        self.selection.prepare()
        rulebook = Rulebook(policy.rules, self.gate.product, self.gate.builtin)
        catalogue = self.toolbox.build(policy.tools.values(), rulebook)
        self.policy, self.gate.rulebook, self.toolbox.catalogue = policy, rulebook, catalogue
        if self._mcp:
            self.search.refresh()

    def _abilities(self) -> frozenset[str]:
        written = (rule.needs for rule in self.policy.rules.values())
        return self.gate.rulebook.abilities().union(self.settings.abilities, *written)

    async def start(self, state: dict[str, Any] | None = None) -> None:
        """Run the product's start-up and the broker's, once. `state` is the server's lifespan state."""
        if self._mcp:
            return
        if in_lifespan():
            raise RuntimeError("The product's start-up cannot wait for the broker, which starts after it; use a task.")
        # The SDK is slow to import, and commands that serve nothing do without it.
        from broker.mcp.endpoint import Endpoint

        async with self._turn, AsyncExitStack() as stack:
            if self._mcp:
                return
            self._state, self._state_is_ours = ({}, True) if state is None else (state, False)
            stack.push_async_callback(self.database.close)
            await stack.enter_async_context(lifespan_of(self.product, self._state))
            await self.prepare()
            await self.database.open()
            await self.gate.authentication.remembered.load()
            self.gate.workers.join()
            stack.callback(self.gate.workers.leave)
            await self.gate.operations.recover()
            endpoint = Endpoint(self.gate, self.rest, self.toolbox)
            await stack.enter_async_context(endpoint.sdk.running())
            self._background.start()
            self.search.refresh()
            stack.push_async_callback(self._drain)
            self._running, self._mcp = stack.pop_all(), with_cors(endpoint, self.settings, cookies=False)

    async def aclose(self) -> None:
        """Let running writes finish, then stop the product and release the database."""
        async with self._turn:
            await self._running.aclose()
            await self.toolbox.upstreams.aclose()
            await self.selection.models.aclose()
            await self.database.close()
            self._mcp = None

    async def _drain(self) -> None:
        await self._background.drain(self.settings.limits.deadline + 5)
        await self.gate.audit.save()
        await self.gate.audit.tell()
        with suppress(StoreDown):
            await self.tokens.save_uses()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._lifespan(scope, receive, send)
        if self._mcp is None:
            # An app that is mounted in another gets no lifespan.
            await self._background.spawn(self.start(), fresh=True)
            assert self._mcp
        if self._state_is_ours:
            scope = {**scope, "state": {**scope.get("state", {}), **self._state}}
        path = self.gate.rulebook.path_of(scope)
        if scope["type"] == "http" and self.gate.builtin.is_mcp(path):
            return await self._mcp(scope, receive, send)
        return await (self.rest.own if self.gate.builtin.serves(path) else self.rest.product)(scope, receive, send)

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
