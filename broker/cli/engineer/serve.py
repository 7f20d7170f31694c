"""`broker serve` serves an app with the broker on it."""

import asyncio
import sys
from typing import Annotated

import typer

from broker.cli.loading import Policies, Target, load
from broker.cli.reloading import Reloader, on_hangup
from broker.cli.serving import bound, log_crash, log_decision, log_to_stderr, run, serve
from broker.cli.supervisor import Supervisor
from broker.cli.worker import Supervision


def command(
    target: Target = None,
    policies: Policies = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes a free one.")] = 8000,
    workers: Annotated[
        int, typer.Option(min=1, max=256, metavar="N", help="How many processes serve. Each counts its own limits.")
    ] = 1,
    root_path: Annotated[str, typer.Option(help="The prefix that a proxy strips.")] = "",
    forwarded_allow_ips: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESSES",
            help="Proxies whose X-Forwarded-For and -Proto are believed, with commas between. "
            "By default, FORWARDED_ALLOW_IPS or 127.0.0.1.",
        ),
    ] = None,
    reload: Annotated[bool, typer.Option("--reload", help="Reload rules and tools when their files change.")] = False,
    json_logs: Annotated[bool, typer.Option("--json-logs", help="Log JSON lines, with one for each decision.")] = False,
) -> None:
    """Serve an app with the broker on it, or a sidecar. SIGHUP reloads the rules and tools."""
    supervision = Supervision.inherited()
    if json_logs:
        sys.excepthook = log_crash
    if workers > 1 and supervision is None:
        log_to_stderr(as_json=json_logs)
        asyncio.run(Supervisor(bound(host, port), workers).run())
        return

    broker = load(target, policies)
    if supervision:
        supervision.require_same_arguments(broker)
    sock = supervision.sock if supervision else bound(host, port)
    if json_logs:
        log_to_stderr(as_json=True)
        broker.services.audit.listeners["log"] = log_decision

    def announcement() -> str:
        loopback = "[::1]" if ":" in host else "127.0.0.1"
        url = broker.settings.url or f"http://{loopback}:{sock.getsockname()[1]}"
        address = f"MCP is at {url}{broker.services.builtin.mcp_path}"
        if broker.policy.rules:
            return address
        return f"No route is open to assistants yet; list some in {broker.policies / 'routes.yaml'}.\n{address}"

    async def start() -> None:
        reloader = Reloader(broker)
        await broker.start()
        reload_now = supervision.ask_for_reload if supervision else reloader.reload
        on_hangup(reload_now)
        # Whoever reads the announcement may connect at once.
        sock.listen()
        if supervision:
            await supervision.join(broker, reloader, announcement())
        else:
            print(announcement(), flush=True)
        watching = asyncio.create_task(reloader.watch(reload_now)) if reload else None
        try:
            # This timeout does not cancel running writes, since the broker waits for them afterwards.
            timeout = broker.settings.limits.deadline + 5
            await serve(
                broker,
                sock,
                root_path=root_path,
                forwarded_allow_ips=forwarded_allow_ips,
                timeout_graceful_shutdown=timeout,
            )
        finally:
            if watching:
                watching.cancel()

    run(start())
