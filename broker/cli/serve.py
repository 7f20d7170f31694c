"""broker serve"""

from typing import Annotated

import typer

from broker.cli.loading import Policies, Target, load
from broker.cli.serving import bound, run, serve


def command(
    target: Target,
    policies: Policies = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes a free one.")] = 8000,
    root_path: Annotated[str, typer.Option(help="The prefix that a proxy strips.")] = "",
) -> None:
    """Serve an app with the broker on it."""
    broker, sock = load(target, policies), bound(host, port)

    async def start() -> None:
        await broker.start()
        url = broker.settings.url or f"http://127.0.0.1:{sock.getsockname()[1]}"
        print(f"MCP is at {url}{broker.gate.own.mcp_path}", flush=True)
        await serve(broker, sock, root_path=root_path)

    run(start())
