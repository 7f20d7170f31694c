"""broker upstreams"""

import asyncio
import json
from collections.abc import Mapping
from contextlib import aclosing
from pathlib import Path
from typing import Annotated

import typer

from broker.cli import Failure
from broker.cli.loading import DatabaseUrl, Policies, store_only
from broker.cli.terminal import one_line, print_table
from broker.core.model import did_you_mean
from broker.core.rules import Rule
from broker.extensions.upstreams.definition import Definition
from broker.extensions.upstreams.link import Fault
from broker.extensions.upstreams.source import Source, is_reviewed

_CHANGED = "CHANGED since its pin"


def command(
    source: Annotated[str | None, typer.Argument(help="Only this upstream.")] = None,
    tool: Annotated[str | None, typer.Argument(help="Print this tool's whole definition, for review.")] = None,
    policies: Policies = None,
    database: DatabaseUrl = None,
) -> None:
    """List each upstream's tools, with their rules and pins. The exit status is 1 if one is down or has changed."""
    raise typer.Exit(0 if asyncio.run(_show(source, tool, policies, database)) else 1)


async def _show(name: str | None, tool: str | None, policies: Path | None, database: str | None) -> bool:
    async with aclosing(store_only(policies, database, None)) as broker:
        sources: dict[str, Source] = broker.extensions["upstreams"].api if "upstreams" in broker.extensions else {}
        if not sources:
            raise Failure("broker.yaml names no `upstreams`")
        if name and name not in sources:
            raise Failure(f"there is no upstream `{name}`{did_you_mean(name, sources)}")
        if name and tool:
            return await _review(sources[name], tool)
        chosen = [sources[name]] if name else sources.values()
        return all([await _list(each, broker.policy.rules) for each in chosen])


async def _review(source: Source, name: str) -> bool:
    try:
        tools = (await source.discovery.current()).tools
    except Fault as fault:
        raise Failure(f"the upstream {source.name} {fault}") from None
    if (tool := tools.get(name)) is None:
        raise Failure(f"{source.name} offers no tool `{name}`{one_line(did_you_mean(name, tools)).strip('-')}")
    shown = ("name", "title", "description", "input_schema", "output_schema", "pin")
    # As ASCII, so that the reviewer sees every character that a model would.
    print(json.dumps({key: getattr(tool, key) for key in shown}, indent=2))
    return True


async def _list(source: Source, rules: Mapping[str, Rule]) -> bool:
    try:
        listing = await source.discovery.current()
    except Fault as fault:
        print(f"{source.name} {fault}.\n")
        return False
    rows = [(tool.name, name, _state(source, tool, rules), tool.pin) for name, tool in listing.by_tool_name.items()]
    rows += [(name, "", f"not offered: {reason}", "") for name, reason in listing.skipped.items()]
    ruled = [route.removeprefix(source.route_of("")) for route in rules if route.startswith(source.route_of(""))]
    rows += [(name, "", "dormant rule", "") for name in ruled if name not in ("*", *listing.tools, *listing.skipped)]
    print_table((source.name, "Called as", "Rule", "Pin"), rows)
    print()
    return all(row[2] != _CHANGED for row in rows)


def _state(source: Source, tool: Definition, rules: Mapping[str, Rule]) -> str:
    rule = rules.get(source.route_of(tool.name)) or rules.get(source.route_of("*"))
    if rule is None or rule.spec.non_delegable:
        return "non-delegable" if rule else "none"
    if not is_reviewed(tool, rule):
        return _CHANGED
    marks = {"approval": rule.spec.approval, "pinned": rule.spec.pin, "by *": rule.route.endswith("/*")}
    return ", ".join(["write" if rule.write else "read", *(mark for mark, holds in marks.items() if holds)])
