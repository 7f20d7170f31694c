"""Turns one call into a request for each way in, sends it, and reads the answer as a client would."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from http.cookiejar import DefaultCookiePolicy
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

import httpx2
from starlette.types import Scope

from broker.core.actor import Actor
from broker.core.context import HANDLER_CONTEXT, HandlerContext
from broker.core.outcome import BadArguments
from broker.core.request import PLACEHOLDER, ApiRequest
from broker.identity.linked import LinkedActor
from broker.matrix.actors import forwarded_context
from broker.matrix.stage import Stage, authorization
from broker.matrix.unpacking import unpacked
from broker.openapi import ABSENT, Signature, Unsupported, undocumented
from broker.openapi.operation import with_form
from broker.product.exchange import Exchange
from broker.product.forwarded import MARKER_HEADER
from broker.product.routers.forms import form_type_of

PATHS = ("tool", "call_api", "read_api", "python", "rest", "handler")
REFUSED_HEAD = "refused by the broker"
"""The verdict for a HEAD that the gate refuses. Its answer has no body to give the code."""
_TIMEOUT_SECONDS = 120
_HANDLER_SECONDS = 15
_PROTOCOL_VERSION = "2026-07-28"


class Way(NamedTuple):
    """A way in. `path` is one of PATHS, and `tool` is the tool that it calls. Direct REST calls none."""

    path: str
    tool: str | None = None

    @property
    def named(self) -> bool:
        return self.tool not in (None, "call_api", "read_api")


REST = Way("rest")
HANDLER = Way("handler")
"""Straight to the product, as a person's own sign-in goes. It tests the checks that the gate would otherwise hide."""


@dataclass(frozen=True)
class MatrixCall:
    """A request that does not depend on the way in.

    `extra` holds further arguments for a named tool, `forged` holds further HTTP headers, `respell` rewrites the
    path, and `rewrite` the whole of a request that goes by REST.
    """

    route: str
    params: Mapping[str, Any]
    query: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, Any] = field(default_factory=dict)
    body: Any = ABSENT
    extra: Mapping[str, Any] = field(default_factory=dict)
    actor: str | None = None
    token: str | None = None
    approval_id: str | None = None
    idempotency_key: str | None = None
    forged: Mapping[str, str] = field(default_factory=dict)
    respell: Callable[[str], str] = str
    rewrite: Callable[[ApiRequest], ApiRequest] | None = None

    @property
    def method(self) -> str:
        return self.route.partition(" ")[0]

    @property
    def path(self) -> str:
        pattern = self.route.partition(" ")[2]
        return self.respell(PLACEHOLDER.sub(lambda name: quote(str(self.params[name[1]]), safe="/:@,;="), pattern))


@dataclass(frozen=True)
class ClientReply:
    """`verdict` is `ok`, `replayed`, a status that the handler answered, or a code of the broker's."""

    verdict: str
    text: str
    approval_id: str | None = None
    operation_id: str | None = None

    @classmethod
    def of(cls, outcome: Mapping[str, Any], text: str) -> "ClientReply":
        verdict = outcome["code"]
        if outcome["status"] in ("accepted", "verified"):
            verdict = "replayed" if outcome.get("replayed") else "ok"
        elif verdict == "route_refused":
            verdict = str(outcome["http_status"])
        return cls(verdict, text, approval_id=outcome.get("approval_id"), operation_id=outcome.get("operation_id"))


class Ways:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._broker = stage.broker
        self._url = httpx2.URL(stage.url)
        self._wire = httpx2.AsyncHTTPTransport()
        stage.stack.push_async_callback(self._wire.aclose)

    def write(self, way: Way, call: MatrixCall) -> str:
        """Returns the request as the report shows it, without its credential."""
        forged = "".join(f"\n{name}: {value}" for name, value in call.forged.items())
        if way.tool:
            return f"{way.tool} {json.dumps(self.arguments(way, call), ensure_ascii=False)}{forged}"
        request = self.request(call)
        headers = "".join(f"\n{name}: {value}" for name, value in request.headers)
        body = f"\n\n{request.body.decode(errors='replace')}" if request.body is not None else ""
        return f"{request.method} {_target(request)}{headers}{forged}{body}"

    async def send(self, way: Way, call: MatrixCall) -> ClientReply:
        credential = authorization(call.token) if call.token else None
        try:
            if way.tool is None:
                return client_reply(await self.fetch(call), self._stage.token_header)
            if way.path != "python":
                return await self._mcp(way, call)
        except httpx2.TransportError as error:
            return ClientReply("no_answer", repr(error))
        result = await self._broker.call(way.tool, self.arguments(way, call), authorization=credential)
        return ClientReply.of(result.outcome.fields(), _text_of(result.content))

    async def fetch(self, call: MatrixCall) -> httpx2.Response:
        """Sends the call by direct REST."""
        request = self.request(call)
        headers = self._http_headers(call) | dict(request.headers)
        if request.body is not None:
            headers["content-type"] = request.content_type
        return await self._http(request.method, _target(request), headers, request.body)

    async def send_past_the_gate(self, call: MatrixCall, actor: Actor | None) -> ClientReply:
        """Hands the call to the product as `actor`'s, with no rule applied."""
        request = self.request(call)
        try:
            scope = forwarded_context(self._stage, call.token).scope(request)
        except BadArguments as error:
            return ClientReply("invalid_arguments", str(error))
        # A person's request comes from an address, and bears no sign that the broker made it.
        scope["headers"] = [pair for pair in scope["headers"] if pair[0] != MARKER_HEADER]
        scope.update(client=("127.0.0.1", 0), server=(self._url.host, self._url.port))
        exchange = await run_on_product(self._stage, scope, request.body or b"", actor)
        reply = exchange.reply()
        if reply is None:
            return ClientReply("500", f"HTTP 500\n{exchange.error!r}")
        sent = httpx2.Request(call.method, self._url, headers=self._http_headers(call))
        return client_reply(
            httpx2.Response(reply.status, headers=list(reply.headers), content=reply.body, request=sent),
            self._stage.token_header,
        )

    def headers(self, way: Way, route: str) -> dict[str, str]:
        """Returns the declared headers that a caller can choose by this way in, by the names of their arguments."""
        settings = self._broker.settings
        tools = self._broker.services.tools
        found = dict(settings.headers.request)
        if way.named:
            if tools.discovered_name_at(route):
                return {}
            signature = self._signature(route)
            if signature:
                targets = {name: each.target for name, each in signature.arguments.items()}
                found = {name: target.name for name, target in targets.items() if target.location == "header"}
            offered = tools.catalogue.tools[way.tool or ""].definition["inputSchema"].get("properties", ())
            found = {argument: name for argument, name in found.items() if argument in offered}
        credentials = settings.identity.credentials.header_names
        return {argument: name for argument, name in found.items() if name.lower().encode() not in credentials}

    def route_of(self, call: MatrixCall) -> str | None:
        """Returns the route that the app's router matches for this call."""
        scope = forwarded_context(self._stage, None).scope(ApiRequest(call.method, call.path))
        found = self._broker.services.rulebook().find(scope)
        return found.route if found else None

    def _signature(self, route: str) -> Signature | None:
        catalogue = self._broker.services.tools.catalogue
        with suppress(Unsupported):
            return catalogue.signature(route) if route in catalogue.rulebook.routes else None
        return None

    def arguments(self, way: Way, call: MatrixCall) -> dict[str, Any]:
        controls = {"approval_id": call.approval_id, "idempotency_key": call.idempotency_key}
        given = {name: value for name, value in controls.items() if value} | dict(call.headers)
        body = {} if call.body is ABSENT else {"body": call.body}
        if not way.named:
            query = {"query": call.query} if call.query else {}
            return {"method": call.method, "path": call.path, **query, **body, **given}
        if self._broker.services.tools.discovered_name_at(call.route):
            return {**body.get("body", {}), **call.extra, **given}
        return {**self._named_tool_arguments(way, call), **call.extra, **given}

    def _named_tool_arguments(self, way: Way, call: MatrixCall) -> dict[str, Any]:
        """Returns the call's path parameters, query and body as the flat arguments that a named tool takes."""
        has_body = call.body is not ABSENT
        fields = call.body if isinstance(call.body, dict) else {}
        flat = dict(fields)
        if has_body and not fields:
            flat["body"] = call.body
        flat |= {**call.query, **call.params}

        # The signature renames an argument whose name is used in more than one place.
        places = {"path": call.params, "query": call.query, "body": fields}
        signature = self._signature(call.route)
        arguments = signature.arguments if signature else {}
        for name, argument in arguments.items():
            target = argument.target
            if argument.role == "body" and has_body:
                flat[name] = call.body
            elif target.name in places.get(target.location, ()):
                flat[name] = places[target.location][target.name]

        schema = self._broker.services.tools.catalogue.tools[way.tool or ""].definition["inputSchema"]
        if schema.get("additionalProperties") is True:
            return flat
        # The caller cannot give an argument that the tool fixes or does not offer.
        return {name: value for name, value in flat.items() if name in schema.get("properties", ())}

    def request(self, call: MatrixCall) -> ApiRequest:
        declared = self._broker.settings.headers.request
        headers = {declared.get(name, name): str(value) for name, value in call.headers.items()}
        controls = {"Broker-Approval": call.approval_id, "Idempotency-Key": call.idempotency_key}
        request = None
        signature = self._signature(call.route)
        if signature:
            # A REST client is held to no schema, so what the signature refuses is sent all the same.
            with suppress(BadArguments):
                request = signature.build_at(call.path, call.query, call.body, {})
        if request is None:
            request = undocumented(call.method, call.path, call.query, call.body, {})
            body = signature.operation.body if signature else None
            if body and body.kind in ("form", "multipart") and isinstance(call.body, dict):
                content, content_type = body.encode(call.body)
                request = replace(request, body=content, content_type=content_type)
        request = self._as_a_form_if_need_be(request, call, signature)
        if call.rewrite:
            request = call.rewrite(request)
        added = [(name, value) for name, value in (headers | controls).items() if value]
        pairs = (*request.headers, *added)
        return ApiRequest(request.method, request.path, request.query, pairs, request.body, request.content_type)

    def _as_a_form_if_need_be(self, request: ApiRequest, call: MatrixCall, signature: Signature | None) -> ApiRequest:
        """A view that reads a form, and whose body no document describes, is sent one, as `call_api` does."""
        route = self._broker.services.rulebook().routes.get(call.route)
        is_described = signature is not None and signature.operation.body is not None
        if route is None or is_described or not call.body or not isinstance(call.body, dict):
            return request
        form_type = form_type_of(route)
        if form_type is None or self._broker.services.builtin.serves(call.route.partition(" ")[2]):
            return request
        return with_form(request, form_type, call.body)

    def _http_headers(self, call: MatrixCall) -> dict[str, str]:
        return dict(call.forged) | (self._stage.credential_headers(call.token) if call.token else {})

    async def _http(self, method: str, target: str, headers: dict[str, str], body: bytes | None) -> httpx2.Response:
        """Uses the transport directly. The client would normalize an odd path, and takes as long as the gate does."""
        extensions = {"target": target.encode(), "timeout": {"read": _TIMEOUT_SECONDS}}
        headers |= {"host": self._stage.http.headers["host"]}
        request = httpx2.Request(method, self._url, headers=headers, content=body, extensions=extensions)
        response = await self._wire.handle_async_request(request)
        response.request = request
        await response.aread()
        return response

    async def post_to_mcp(
        self, method: str, params: dict[str, Any], call: MatrixCall, capabilities: dict[str, Any]
    ) -> httpx2.Response:
        """Sends a message about a tool or a task, with the call's credential."""
        headers = self._http_headers(call) | {
            "accept": "application/json, text/event-stream",
            "content-type": "application/json",
            "mcp-protocol-version": _PROTOCOL_VERSION,
            "mcp-method": method,
            "mcp-name": params.get("name") or params["taskId"],
        }
        meta = {
            "io.modelcontextprotocol/protocolVersion": _PROTOCOL_VERSION,
            "io.modelcontextprotocol/clientCapabilities": capabilities,
        }
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params | {"_meta": meta}}
        return await self._http("POST", self._broker.services.builtin.mcp_path, headers, json.dumps(message).encode())

    async def _mcp(self, way: Way, call: MatrixCall) -> ClientReply:
        params = {"name": way.tool, "arguments": self.arguments(way, call)}
        response = await self.post_to_mcp("tools/call", params, call, {})
        if response.status_code != 200:
            return client_reply(response)
        result = response.json().get("result")
        return tool_reply(result) if result else ClientReply("protocol_error", response.text)


def tool_reply(result: dict[str, Any]) -> ClientReply:
    return ClientReply.of(result["_meta"]["broker/outcome"], _text_of(result["content"]))


async def run_on_product(stage: Stage, scope: Scope, body: bytes, actor: Actor | None) -> Exchange:
    """Runs a request on the product, with no gate in front."""
    services = stage.broker.services
    if isinstance(actor, LinkedActor):
        scope = actor.swapped(scope)
    scope[HANDLER_CONTEXT] = HandlerContext(actor, partial(services.authentication.identify, dict(scope)))
    limits = services.settings.limits
    exchange = Exchange(
        services.product.app, scope, body, services.background, limit=limits.response_bytes, fresh=True, write=True
    )
    await exchange.settle(_HANDLER_SECONDS)
    if not exchange.complete:
        # A stream of events would never end.
        exchange.task.cancel()
    return exchange


def client(url: str, public: str | None) -> httpx2.AsyncClient:
    """Returns a client that keeps no cookies, and calls `url` as a proxy for the `public` address would."""
    http = httpx2.AsyncClient(base_url=url, trust_env=False, timeout=_TIMEOUT_SECONDS)
    _act_as_a_proxy(http, url, public)
    return http


def blocking_client(url: str, public: str | None) -> httpx2.Client:
    http = httpx2.Client(base_url=url, trust_env=False, timeout=_TIMEOUT_SECONDS)
    _act_as_a_proxy(http, url, public)
    return http


def _act_as_a_proxy(http: httpx2.Client | httpx2.AsyncClient, url: str, public: str | None) -> None:
    http.cookies.jar.set_policy(DefaultCookiePolicy(allowed_domains=[]))
    http.headers["host"] = urlsplit(public or url).netloc


def _target(request: ApiRequest) -> str:
    return f"{request.path}?{request.query}" if request.query else request.path


def _text_of(content: list[dict[str, Any]]) -> str:
    return "\n".join(block["text"] if block["type"] == "text" else json.dumps(block) for block in content)


def client_reply(response: httpx2.Response, token_header: str | None = None) -> ClientReply:
    status = response.status_code
    headers = response.headers
    text = f"HTTP {status}\n{unpacked(response.content) or response.text}".rstrip()
    if "broker-status" in headers and headers.get("content-type") == "application/problem+json":
        if response.request.method == "HEAD":
            return ClientReply(REFUSED_HEAD, text)
        with suppress(ValueError, KeyError, TypeError):
            return ClientReply.of(response.json(), text)
    verdict = str(status)
    # A redirect is an answer to someone who is signed in, and a refusal to someone who is not.
    sent = response.request.headers
    redirected = status < 400 and ("authorization" in sent or (token_header is not None and token_header in sent))
    answered = status < 300 or (redirected and headers.get("broker-status") != "unknown")
    if answered:
        verdict = "replayed" if headers.get("broker-replayed") else "ok"
    return ClientReply(verdict, text, operation_id=headers.get("broker-operation"))
