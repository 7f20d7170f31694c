"""broker call"""

import asyncio
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import httpx2
import typer

from broker.cli import Failure
from broker.cli.loading import DEMO_DATA, Policies, load
from broker.tools.toolbox import UnknownTool


def command(
    tool: str,
    arguments: Annotated[str, typer.Argument(help="A JSON object, or - to read one from standard input.")] = "{}",
    url: Annotated[
        str | None, typer.Option(help="The MCP endpoint of a running broker. By default, the demo's.")
    ] = None,
    app: Annotated[
        str | None, typer.Option(metavar="MODULE:APP", help="Start this app and call it in-process.")
    ] = None,
    token: Annotated[
        str | None, typer.Option(envvar="BROKER_TOKEN", help="A delegated token, or the name of one of the demo's.")
    ] = None,
    policies: Policies = None,
    data: Annotated[Path, typer.Option(metavar="DIR", help="The demo's data folder.")] = DEMO_DATA,
) -> None:
    """Call a tool and print its result. The exit status is 1 if the result is an error."""
    try:
        given = json.loads(sys.stdin.buffer.read() if arguments == "-" else arguments)
    except ValueError as error:
        raise Failure(f"""ARGUMENTS is not JSON ({error}); write it as in '{{"org": "acme"}}'""") from None
    if not isinstance(given, dict):
        raise Failure("ARGUMENTS must be a JSON object")
    if url is None and app is None:
        url, token = _demo(data, token)
    if token is None:
        raise Failure("say who is calling, with --token or BROKER_TOKEN")
    result = (
        _over_http(url, token, tool, given) if url else asyncio.run(_in_process(str(app), policies, token, tool, given))
    )
    for block in result["content"]:
        print(
            block["text"]
            if block["type"] == "text"
            else f"[{block['type']}: {block.get('resource', block).get('mimeType')}]"
        )
    raise typer.Exit(int(result["isError"]))


def _demo(data: Path, token: str | None) -> tuple[str, str]:
    try:
        demo = json.loads((data / "demo.json").read_bytes())
    except OSError:
        raise Failure(f"no demo has run in {data}; start `broker demo`, or give --url or --app") from None
    return demo["mcp_url"], demo["tokens"].get(token or "owner", token)


def _over_http(url: str, token: str, tool: str, arguments: dict[str, Any]) -> Any:
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
    headers = {"authorization": f"Bearer {token}", "accept": "application/json, text/event-stream"}
    try:
        response = httpx2.post(url, json=message, headers=headers, timeout=60, trust_env=False)
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise Failure(f"no answer from {url} ({type(error).__name__}); is the broker running?") from None
    if response.status_code != 200 or "json" not in response.headers.get("content-type", ""):
        raise Failure(f"{url} answered {response.status_code}: {response.text[:500]}")
    if error_member := response.json().get("error"):
        raise Failure(error_member["message"])
    return response.json()["result"]


async def _in_process(app: str, policies: Path | None, token: str, tool: str, arguments: dict[str, Any]) -> Any:
    async with load(app, policies) as broker:
        try:
            return (await broker.call(tool, arguments, authorization=f"Bearer {token}")).wire()
        except UnknownTool as error:
            raise Failure(str(error)) from None
