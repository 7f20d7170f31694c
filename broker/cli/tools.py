"""broker tools"""

import asyncio
import json
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from broker.cli.loading import OptionalTarget, Policies, inspected
from broker.core.actor import EVERY_ABILITY, Actor
from broker.tools.tool import Tool


def command(
    target: OptionalTarget = None,
    policies: Policies = None,
    abilities: Annotated[str, typer.Option(help="Show what these reach, as in read,issues.")] = EVERY_ABILITY,
    as_json: Annotated[bool, typer.Option("--json", help="Print the definitions as clients get them.")] = False,
) -> None:
    """List the tools that clients are offered."""

    async def offered() -> list[Tool]:
        async with inspected(target, policies) as broker:
            held = Actor(subject="anyone", abilities=abilities.replace(",", " "), delegated=True)
            return [
                tool
                for tool in broker.toolbox.catalogue.tools.values()
                if not (tool.rule and held.lacks(tool.rule.needs))
            ]

    tools = asyncio.run(offered())
    if as_json:
        print(json.dumps([tool.definition for tool in tools], indent=2))
        return
    table = Table("Tool", "Route", "Needs", box=None, pad_edge=False)
    for tool in tools:
        route = tool.rule.route if tool.rule else "any listed read" if tool.read_only else "any listed route"
        needs = [*sorted(tool.rule.needs), *(["approval"] if tool.rule.spec.approval else [])] if tool.rule else []
        table.add_row(Text(tool.name), Text(route), Text(", ".join(needs)))
    Console(width=200).print(table)
