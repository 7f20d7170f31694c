"""`broker tools` lists the tools that clients are offered."""

import asyncio
import json
import re
import sys
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from broker.cli.loading import OptionalTarget, Policies, inspected
from broker.core.actor import EVERY_ABILITY, Actor
from broker.tools.tool import Tool

_PIECE = re.compile(r"[ _]?[A-Z]?[a-z]{1,10}| ?[A-Z]{1,4}|\d{1,3}|[ -/:-@\[-`{-~]{1,3}|.")


def command(
    target: OptionalTarget = None,
    policies: Policies = None,
    abilities: Annotated[str, typer.Option(help="Show what these reach, as in read,issues.")] = EVERY_ABILITY,
    as_json: Annotated[bool, typer.Option("--json", help="Print the definitions as clients get them.")] = False,
) -> None:
    """List the tools that clients are offered."""

    async def offered() -> list[Tool]:
        async with inspected(target, policies) as broker:
            for route, reason in broker.services.search.unoffered().items():
                print(f"warning: {route} cannot be offered: {reason}", file=sys.stderr)
            held = Actor(subject="anyone", abilities=abilities.replace(",", " "), delegated=True)
            return [
                tool
                for tool in broker.services.tools.catalogue.tools.values()
                if not (tool.rule and held.lacks(tool.rule.needs))
            ]

    tools = asyncio.run(offered())
    if as_json:
        print(json.dumps([tool.definition for tool in tools], indent=2))
        return
    table = Table("Tool", "Route", "Needs", Column("Tokens", justify="right"), box=None, pad_edge=False)
    for tool in tools:
        needs = []
        if tool.rule:
            route = tool.rule.route
            needs = sorted(tool.rule.needs)
            if tool.rule.spec.approval:
                needs.append("approval")
        elif tool.read_only:
            route = "any listed read"
        else:
            route = "any listed route"
        table.add_row(Text(tool.name), Text(route), Text(", ".join(needs)), f"{tokens(tool.definition):,}")
    Console(width=200).print(table)
    total = sum(tokens(tool.definition) for tool in tools)
    print(f"\n{len(tools)} tools, about {total:,} tokens. Sizes are estimates: each model counts in its own way.")


def tokens(definition: object) -> int:
    """Estimates tokens by splitting the JSON as a byte-pair tokenizer first does. A long word counts as several."""
    return len(_PIECE.findall(json.dumps(definition, separators=(",", ":"), ensure_ascii=False)))
