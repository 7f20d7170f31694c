"""Serves each tool of an upstream as the route `POST {api_root}/broker/tools/{source}/{name}`."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from starlette.requests import Request
from starlette.responses import Response

from broker.core.context import HANDLER_CONTEXT, HandlerContext
from broker.core.ids import digest
from broker.core.outcome import Abort, Outcome, Refusal, unavailable
from broker.core.reply import Reply, header
from broker.core.rules import Rule
from broker.core.secret import Secret
from broker.egress import Egress
from broker.extension import Services
from broker.extensions.upstreams.arguments import arguments_of, params_of
from broker.extensions.upstreams.definition import Definition
from broker.extensions.upstreams.discovery import RETRY_AFTER, Discovery, ToolList
from broker.extensions.upstreams.hub import Hub
from broker.extensions.upstreams.link import NotSent, Rejected, UpstreamCall, UpstreamError, UpstreamLink
from broker.extensions.upstreams.pool import Pool
from broker.extensions.upstreams.settings import Upstream
from broker.extensions.upstreams.verdict import verdict_of
from broker.gate.builtin_routes import STORE_DOWN, BuiltInRoute
from broker.gate.outcomes import broken
from broker.gate.request import AUTHORIZED, AuthorizedRequest, Target, check_snapshot
from broker.store.database import StoreDown


class UpstreamHandler:
    """Handles the family of routes of one upstream. It owns the link to the upstream, and its list of tools."""

    def __init__(self, name: str, spec: Upstream, services: Services) -> None:
        self.name = name
        self.spec = spec
        self._settings = services.settings
        self._vault = services.vault
        self.path = f"{services.builtin.prefix}/tools/{name}"
        self.family = BuiltInRoute("POST", f"/tools/{name}/{{name:path}}", self._serve, "actor", resolve=self._resolve)
        self.route = services.builtin.name_of(self.family)
        self._link = self._link_to(services.egress)
        self.discovery = Discovery(
            name=name,
            path=self.path,
            spec=spec,
            link=self._link,
            secret=self._secret,
            clock=services.clock,
            max_bytes=services.settings.limits.response_bytes,
        )
        # This part of each snapshot depends only on the settings, so that replicas and restarts agree on it.
        self._settings_hash = digest(name, spec.address, spec.env, spec.cwd, spec.secret)[:12]

    def snapshot(self, tool: Definition) -> str:
        return f"{tool.pin.partition(':')[2]}.{self._settings_hash}"

    def route_of(self, name: str) -> str:
        return f"POST {self.path}/{name}"

    async def aclose(self) -> None:
        await self.discovery.aclose()
        await self._link.aclose()

    def _link_to(self, egress: Egress) -> UpstreamLink:
        limits = self._settings.limits
        if self.spec.hub:
            return Hub(self.spec, Pool(self.spec, limits, egress))
        # The SDK's client is slow to import.
        from broker.extensions.upstreams.child import Child
        from broker.extensions.upstreams.remote import Remote

        if self.spec.url:
            return Remote(self.spec, Pool(self.spec, limits, egress))
        return Child(self.name, self.spec, limits.response_bytes)

    async def _secret(self) -> Secret | None:
        if self.spec.secret is None:
            return None
        try:
            return await self._vault.inject(self.spec.secret, to=f"upstream:{self.name}", address=self.spec.address)
        except StoreDown:
            raise Abort(STORE_DOWN) from None

    async def _resolve(self, authorized: AuthorizedRequest) -> Target:
        """Finds the tool that the request names, and checks the arguments against that tool's schema."""
        request = authorized.request
        name = authorized.match.params["name"]
        # A snapshot or an approval is for one exact definition, and the cached list could be a whole TTL out of date.
        needs_fresh_list = request.expected_snapshot is not None or bool(request.approval_id)
        try:
            listing = await self.discovery.current(fresh=needs_fresh_list)
        except UpstreamError as fault:
            raise Abort(self._unavailable(fault)) from None
        tool = self._tool(listing, name)
        if not await tool.is_usable():
            raise self._no_such_tool()
        check_snapshot(request.expected_snapshot, self.snapshot(tool))
        if not is_reviewed(tool, authorized.rule):
            raise Refusal("pin_mismatch", "This tool has changed, and waits for an operator's review.", 409)
        arguments = arguments_of(authorized.intent, authorized.body, tool)
        params = params_of(authorized.rule.spec, arguments, tool)
        return Target(
            route=self.route_of(name),
            params=params,
            snapshot=self.snapshot(tool),
            declared=tool.declarations,
            value=(tool, arguments),
        )

    async def _serve(self, request: Request) -> Response:
        authorized: AuthorizedRequest = request.scope[AUTHORIZED]
        context: HandlerContext = request.scope[HANDLER_CONTEXT]
        target = authorized.target
        write = authorized.rule.write
        secret = await self._secret()
        assert target, "the gate resolves a family's target before its handler runs"
        tool, arguments = target.value

        def confirm() -> None:
            check_snapshot(target.snapshot, self.snapshot(self._tool(self.discovery.last, tool.name)))

        call = UpstreamCall(tool=tool, arguments=arguments, secret=secret, run_key=context.run_key, confirm=confirm)
        try:
            # The gate sets no deadline on a direct read, so one is set here.
            is_direct_read = authorized.request.client is not None and not write
            async with asyncio.timeout(self._settings.limits.deadline if is_direct_read else None):
                reply = await self._link.call(call)
        except NotSent as fault:
            raise Abort(self._unavailable(fault)) from None
        except Rejected as fault:
            detail = f"The upstream {self.name} {fault}, and did not run the tool."
            raise Abort(Outcome("unavailable", "none", "upstream_rejected", 502, detail)) from None
        except UpstreamError as fault:
            raise Abort(broken("upstream_lost", f"The upstream {self.name} {fault}.", 502, write=write)) from None
        except TimeoutError:
            raise Abort(broken("deadline", f"The upstream {self.name} is taking too long.", 504, write=write)) from None
        if secret:
            reply = _scrubbed(reply, secret)
        context.verdict = await self._outcome_if_removed(reply, tool) or verdict_of(reply, tool, write=write)
        media = header(reply.headers, b"content-type")
        return Response(reply.body, context.verdict.http_status, {"content-type": media} if media else None)

    async def _outcome_if_removed(self, reply: Reply, tool: Definition) -> Outcome | None:
        """An upstream may remove a tool within the TTL. If it answers 404 and no longer lists the tool, nothing ran."""
        if reply.status == 404:
            try:
                with suppress(UpstreamError):
                    self._tool(await self.discovery.current(fresh=True), tool.name)
            except Refusal as gone:
                return replace(gone.outcome, effects="none")
        return None

    def _tool(self, listing: ToolList, name: str) -> Definition:
        if name not in listing.tools:
            raise self._no_such_tool()
        return listing.tools[name]

    def _no_such_tool(self) -> Refusal:
        return Refusal("unknown_tool", f"The upstream {self.name} offers no such tool now. Search again.", 404)

    def _unavailable(self, fault: UpstreamError) -> Outcome:
        detail = f"The upstream {self.name} {fault}. This call was not sent."
        return unavailable("upstream_unavailable", detail, retry_after=RETRY_AFTER)


def is_reviewed(tool: Definition, rule: Rule) -> bool:
    """Whether the tool matches its rule's pin. A rule with no pin accepts any definition."""
    return rule.spec.pin is None or rule.spec.pin == tool.pin


def _scrubbed(reply: Reply, secret: Secret) -> Reply:
    headers = [(name, secret.scrub_bytes(value)) for name, value in reply.headers]
    return Reply(reply.status, headers, secret.scrub_bytes(reply.body))
