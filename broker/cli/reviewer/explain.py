"""`broker explain` prints why the gate allows or refuses one request."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

import typer

from broker.app import Broker
from broker.cli import Failure
from broker.cli.loading import DEMO_DATA, Data, OptionalTarget, Policies, import_target, inspected, load
from broker.cli.terminal import one_line
from broker.core.actor import Actor
from broker.matrix.explanation import Explanation, explain


def command(
    method: str,
    path: Annotated[str, typer.Argument(help="With ids filled in, and any query.")],
    target: OptionalTarget = None,
    token: Annotated[str | None, typer.Option(help="Explain for this credential.")] = None,
    abilities: Annotated[str | None, typer.Option(help="Explain for a token with these, as in read,issues.")] = None,
    subject: Annotated[str, typer.Option(help="Whose token has those abilities.")] = "anyone",
    body: Annotated[str, typer.Option(metavar="JSON", help="The request's body, for a rule with `accept`.")] = "",
    policies: Policies = None,
    data: Data = None,
) -> None:
    """Print each term of the gate's decision on a request, and its owner. No handler runs."""
    if not token and abilities is None:
        raise Failure("say who is calling, with --token TOKEN or --abilities read,issues")
    if token and abilities is not None:
        raise Failure("a token has its own abilities; give --token or --abilities, not both")
    who = token or Actor(subject=subject or "anyone", abilities=(abilities or "").replace(",", " "), delegated=True)

    async def ask() -> Explanation:
        opened = _running(target, policies, data) if token else inspected(target, policies)
        async with opened as broker:
            return await explain(broker, method.upper(), path, body.encode(), who)

    found = asyncio.run(ask())
    print(one_line(f"{method.upper()} {path}"))
    print(f"route  {found.route or 'none matches'}\nrule   {found.origin or 'none'}\n")
    for term in found.terms:
        detail = one_line(term.detail) if term.detail else ""
        print(f"{term.state:<12}{term.name:<31}{term.owner:<22}{detail}".rstrip())
    print(f"\n{one_line(found.verdict)}")


@asynccontextmanager
async def _running(target: str | None, policies: Path | None, data: Path | None) -> AsyncIterator[Broker]:
    """Starts the app on its own data, since only then can it say whose a token is."""
    folder = data or DEMO_DATA
    if not target and not folder.is_dir():
        raise Failure(f"there is no demo in {folder} to know this token; name MODULE:APP, or use --abilities")
    if target:
        app = load(target, policies)
    else:
        create_demo = import_target("product_api.app:create_app")
        app = create_demo(folder, policies=policies)
    async with app:
        yield app
