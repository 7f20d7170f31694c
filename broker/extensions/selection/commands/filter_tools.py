"""The `broker filter-tools` command, which ranks tools for a query."""

import asyncio
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from broker.app import Broker
from broker.cli import Failure
from broker.cli.engineer.call import App, DemoData, Token, Url, reach
from broker.cli.loading import DEMO_DATA, Policies
from broker.cli.terminal import print_table
from broker.extensions.selection.commands.standalone import OPERATOR, standalone_broker
from broker.extensions.selection.settings import MAX_LIMIT

Sources = Annotated[list[str] | None, typer.Option("--source", help="Only this source's tools. May be repeated.")]
Tools = Annotated[list[str] | None, typer.Option("--tool", help="Only this tool. May be repeated.")]
Limit = Annotated[int | None, typer.Option(min=1, max=MAX_LIMIT, help="The most tools to shortlist.")]
Threshold = Annotated[float, typer.Option(min=0, max=1, help="The least score of a tool.")]


def command(
    query: str,
    sources: Sources = None,
    tools: Tools = None,
    limit: Limit = None,
    threshold: Threshold = 0,
    definitions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Rank this JSON list of tool definitions. It needs no broker.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the schemas and snapshots too.")] = False,
    url: Url = None,
    app: App = None,
    token: Token = None,
    policies: Policies = None,
    data: DemoData = DEMO_DATA,
) -> None:
    """Rank the tools that a token may call for a query. It calls none."""
    given: dict[str, Any] = {"sources": sources, "tools": tools, "limit": limit, "threshold": threshold}
    raw = _read(definitions) if definitions else None

    async def in_process(broker: Broker, authorization: str) -> list[dict[str, Any]]:
        found = await broker.filter_tools(query, authorization=authorization, definitions=raw, **given)
        return [match.wire() for match in found]

    async def alone() -> list[dict[str, Any]]:
        async with standalone_broker({}, "") as broker:
            return await in_process(broker, OPERATOR)

    if definitions and (url or (policies and not app)):
        raise Failure("--definitions are ranked alone or with --app; leave out --url and --policies")
    if definitions and not app:
        found = asyncio.run(alone())
    else:
        found = _results(reach("filter_tools", {"query": query, **given}, in_process, url, app, token, policies, data))
    if as_json:
        print(json.dumps(found, indent=2))
    else:
        rows = ((f"{each['score']:.2f}", each["name"], each["source"], each["description"][:80]) for each in found)
        print_table(("score", "tool", "source", "description"), rows)


def _read(file: Path) -> Any:
    try:
        listed = json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise Failure(f"{file} cannot be read as JSON: {error}") from None
    return listed.get("tools", listed) if isinstance(listed, dict) else listed


def _results(answer: Any) -> Any:
    if isinstance(answer, list):
        return answer
    if answer["isError"]:
        raise Failure(json.loads(answer["content"][-1]["text"])["detail"])
    return json.loads(answer["content"][0]["text"])["results"]
