"""Real upstreams whose tools a test can change, and whose calls it can see. Run as a program, one over stdio."""

import asyncio
import json
import os
import sys

from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError
from mcp_types import CallToolResult, ListToolsResult
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

TEXT = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
ANYTHING = {"type": "object", "additionalProperties": True}


def tool(name, description="", schema=TEXT, **more):
    return {"name": name, "description": description or f"The {name} tool.", "inputSchema": schema, **more}


def text(words):
    return {"content": [{"type": "text", "text": words}]}


class Upstream:
    """`listing` runs before each page of its list. `answer` gives a call's result, which is otherwise an echo."""

    def __init__(self):
        self.tools = [tool("look", "Look up a wiki page."), tool("post", "Post a message to the channel.")]
        self.calls, self.headers, self.methods = [], [], []
        self.fetches, self.page_size = 0, 10_000
        self.listing = self.answer = None

    async def page(self, cursor):
        start = int(cursor or 0)
        self.fetches += cursor is None
        if self.listing:
            await self.listing()
        end = start + self.page_size
        return {"tools": self.tools[start:end], **({"nextCursor": str(end)} if end < len(self.tools) else {})}

    def has(self, name):
        return any(each["name"] == name for each in self.tools)

    async def run(self, name, arguments):
        self.calls.append((name, arguments))
        answer = self.answer and self.answer(arguments)
        return await answer if asyncio.iscoroutine(answer) else answer

    def hub(self):
        async def tools(request):
            self.headers.append(request.headers)
            return JSONResponse(await self.page(request.query_params.get("cursor")))

        async def call(request):
            self.headers.append(request.headers)
            name, arguments = request.path_params["name"], await request.json()
            if not self.has(name):
                return Response(status_code=404)
            answer = await self.run(name, arguments)
            return answer if isinstance(answer, Response) else JSONResponse(answer or arguments)

        return Starlette(routes=[Route("/tools", tools), Route("/tools/{name:path}", call, methods=["POST"])])

    def server(self):
        async def tools(context, params):
            return ListToolsResult.model_validate(await self.page(params and params.cursor))

        async def call(context, params):
            if not self.has(params.name):
                raise MCPError(-32602, "Unknown tool")
            answer = await self.run(params.name, params.arguments)
            return CallToolResult.model_validate(answer or text(json.dumps(params.arguments)))

        def schema(name):
            return next((each["inputSchema"] for each in self.tools if each["name"] == name), None)

        return Server("upstream", on_list_tools=tools, on_call_tool=call, get_tool_input_schema=schema)

    def mcp(self, *, modern):
        """Without `modern`, it turns away the stateless era as the servers before it do."""
        inner = self.server().streamable_http_app()

        async def app(scope, receive, send):
            if scope["type"] == "http":
                headers = Request(scope).headers
                self.headers.append(headers)
                self.methods.append(scope["method"])
                if not modern and headers.get("mcp-protocol-version", "") >= "2026":
                    return await Response(status_code=400)(scope, receive, send)
            return await inner(scope, receive, send)

        return app


async def act(arguments):
    if path := arguments.get("record"):
        os.write(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), b"called\n")
    if arguments.get("die"):
        os._exit(1)
    await asyncio.sleep(arguments.get("sleep", 0))
    print(os.environ.get("UP_KEY"), file=sys.stderr, flush=True)
    return text(json.dumps({"pid": os.getpid(), "env": dict(os.environ), "pad": "x" * arguments.get("pad", 0)}))


async def main():
    upstream = Upstream()
    upstream.tools, upstream.answer = [tool("act", schema=ANYTHING)], act
    server = upstream.server()
    print("a banner, which is not JSON", flush=True)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    asyncio.run(main())
