"""`broker demo` runs the reference product with the broker on it."""

from pathlib import Path
from typing import Annotated

import typer

from broker.cli.loading import DEMO_DATA, DatabaseUrl, Policies, import_target
from broker.cli.serving import bound, run, serve

_WELCOME = """\
An issue tracker is running at {url}, with the broker on it. Connect Claude Code:

  claude mcp add --transport http broker {mcp_url} --header "Authorization: Bearer {tokens[owner]}"

Then ask it to list the issues of acme. Any other client needs only {mcp_url}, and will send you to sign in.
To see what assistants do, and to approve what they ask for, open {url}/v1/broker/ as one of:

{people}

A group of more than five people needs a second person's approval, which the member can give.
More tokens are in {file}. Ctrl-C stops the demo and keeps its data."""
_PERSON = "  {email:<21} password {password}   {role}"


def command(
    port: Annotated[int, typer.Option(help="0 takes a free one.")] = 8000,
    data: Annotated[Path, typer.Option(metavar="DIR", help="Where the demo keeps its data.")] = DEMO_DATA,
    policies: Policies = None,
    database: DatabaseUrl = None,
) -> None:
    """Run an issue tracker with the broker on it, and print how to connect."""
    sock = bound("127.0.0.1", port)
    url = f"http://127.0.0.1:{sock.getsockname()[1]}"
    if not data.exists():
        # The folder will hold databases, tokens and a vault key.
        data.mkdir(0o700, parents=True)
        (data / ".gitignore").write_text("*\n")

    async def start() -> None:
        async with import_target("product_api.demo:demo")(data, url, policies=policies, database=database) as demo:
            await demo.app.start()
            sock.listen()
            people = "\n".join(
                _PERSON.format(**each, role=demo.roles[name]) for name, each in demo.info["sign_ins"].items()
            )
            print(_WELCOME.format(**demo.info, people=people, file=data / "demo.json"), flush=True)
            await serve(demo.app, sock)

    run(start())
