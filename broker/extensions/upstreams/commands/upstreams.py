"""The `broker upstreams` command, which shows each upstream's tools for an operator to review."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import aclosing
from pathlib import Path
from typing import Annotated

import typer

from broker.cli import Failure
from broker.cli.loading import DatabaseUrl, Policies
from broker.cli.operating import store_only
from broker.cli.terminal import one_line, print_table
from broker.core.model import did_you_mean
from broker.core.rules import Rule
from broker.extensions import policy_in
from broker.extensions.upstreams.definition import Definition
from broker.extensions.upstreams.handler import UpstreamHandler, is_reviewed
from broker.extensions.upstreams.link import UpstreamError

_CHANGED = "CHANGED since its pin"


def command(
    source: Annotated[str | None, typer.Argument(help="Only this upstream.")] = None,
    tool: Annotated[str | None, typer.Argument(help="Print this tool's whole definition, for review.")] = None,
    policies: Policies = None,
    database: DatabaseUrl = None,
) -> None:
    """List each upstream's tools, with their rules and pins. The exit status is 1 if one is down or has changed."""
    is_healthy = asyncio.run(_show(source, tool, policies, database))
    raise typer.Exit(0 if is_healthy else 1)


async def _show(name: str | None, tool: str | None, policies: Path | None, database: str | None) -> bool:
    async with aclosing(store_only(policies, database, None)) as broker:
        extension = broker.extensions.get("upstreams")
        if extension is None or not extension.api:
            raise Failure("broker.yaml names no `upstreams`")
        sources: dict[str, UpstreamHandler] = extension.api
        if name and name not in sources:
            raise Failure(f"there is no upstream `{name}`{did_you_mean(name, sources)}")
        if name and tool:
            return await _review(sources[name], tool)
        chosen = [sources[name]] if name else sources.values()
        rules = policy_in(broker.policies).rules
        return all([await _list(each, rules) for each in chosen])


async def _review(source: UpstreamHandler, name: str) -> bool:
    try:
        tools = (await source.discovery.current()).tools
    except UpstreamError as fault:
        raise Failure(f"the upstream {source.name} {fault}") from None
    tool = tools.get(name)
    if tool is None:
        raise Failure(f"{source.name} offers no tool `{name}`{one_line(did_you_mean(name, tools)).strip('-')}")
    shown = ("name", "title", "description", "input_schema", "output_schema", "pin")
    # It is printed as ASCII, so that the reviewer sees every character that a model would.
    print(json.dumps({key: getattr(tool, key) for key in shown}, indent=2))
    return True


async def _list(source: UpstreamHandler, rules: Mapping[str, Rule]) -> bool:
    try:
        listing = await source.discovery.current()
    except UpstreamError as fault:
        print(f"{source.name} {fault}.\n")
        return False
    rows = [(tool.name, name, _state(source, tool, rules), tool.pin) for name, tool in listing.by_tool_name.items()]
    rows += [(name, "", f"not offered: {reason}", "") for name, reason in listing.skipped.items()]
    prefix = source.route_of("")
    ruled = [route.removeprefix(prefix) for route in rules if route.startswith(prefix)]
    rows += [(name, "", "dormant rule", "") for name in ruled if name not in ("*", *listing.tools, *listing.skipped)]
    print_table((source.name, "Called as", "Rule", "Pin"), rows)
    print()
    return all(row[2] != _CHANGED for row in rows)


def _state(source: UpstreamHandler, tool: Definition, rules: Mapping[str, Rule]) -> str:
    if tool.fault():
        return f"not offered: {tool.fault()}"
    rule = rules.get(source.route_of(tool.name)) or rules.get(source.route_of("*"))
    if rule is None:
        return "none"
    if rule.spec.non_delegable:
        return "non-delegable"
    if not is_reviewed(tool, rule):
        return _CHANGED
    marks = ["write" if rule.write else "read"]
    if rule.spec.approval:
        marks.append("approval")
    if rule.spec.pin:
        marks.append("pinned")
    if rule.route.endswith("/*"):
        marks.append("by *")
    return ", ".join(marks)
