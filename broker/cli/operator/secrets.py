"""`broker secrets` sets, rotates and removes the secrets in the vault."""

import json
import sys
from collections.abc import Awaitable, Callable
from typing import Annotated, Any
from urllib.parse import unquote

import typer

from broker.app import Broker
from broker.cli import Failure
from broker.cli.loading import Data, DatabaseUrl, Policies
from broker.cli.operating import operate
from broker.cli.terminal import print_table
from broker.console.json_api import timestamp
from broker.core.outcome import completed
from broker.extensions.upstreams.settings import Upstreams
from broker.store.vault import SECRET_BYTES, new_key

command = typer.Typer(no_args_is_help=True, help="Keep secrets in the vault. No command prints one.")


def read_value() -> str:
    """Reads a secret from a prompt or standard input. An argument would show in the process list and shell history."""
    if sys.stdin.isatty():
        return str(typer.prompt("Secret", hide_input=True))
    try:
        # A byte order mark and a line break may come with it. Anything longer is then still too long.
        value = sys.stdin.buffer.read(SECRET_BYTES + 6).decode("utf-8-sig").rstrip("\r\n")
    except ValueError:
        raise Failure(f"a secret must be UTF-8 text of at most {SECRET_BYTES:,} bytes") from None
    if value != value.rstrip():
        raise Failure("the secret ends in a space, which `echo` on Windows or an editor may have added; remove it")
    return value


def _change(name: str, code: str, work: Callable[[Broker], Awaitable[object]], *where: Any) -> None:
    async def audited(broker: Broker) -> None:
        await work(broker)
        audit = broker.services.audit
        await audit.write(audit.event(None, completed(code), way="operator", stage="vault", route=f"SECRET {name}"))

    operate(audited, *where)


async def _binding(broker: Broker, written: str) -> tuple[str, str]:
    to, _, address = written.partition("=")
    kind, _, name = to.partition(":")
    if not address and kind == "destination":
        name, _, tenant = name.partition("@")
        found = await broker.effects.destinations.get(name, unquote(tenant))
        if found:
            return found.binding, found.url
    upstreams = broker.settings.section("upstreams", Upstreams)
    if not address and kind == "upstream" and name in upstreams:
        return to, upstreams[name].address
    if not address:
        raise Failure(f"`{to}` has no known address; name it first, or write --for {to}=ADDRESS")
    return to, address


@command.command()
def key() -> None:
    """Print a new vault key, for BROKER_VAULT_KEY or the file that BROKER_VAULT_KEY_FILE names."""
    print(new_key())


@command.command("set")
def put(
    name: str,
    bound: Annotated[
        list[str] | None,
        typer.Option("--for", metavar="KIND:NAME", help="destination:NAME or upstream:NAME, at its address now."),
    ] = None,
    revealable: Annotated[bool, typer.Option("--revealable", help="For a route to show, and never sent.")] = False,
    policies: Policies = None,
    database: DatabaseUrl = None,
    data: Data = None,
) -> None:
    """Store a secret, read from a prompt or standard input."""
    if bool(bound) == revealable:
        raise Failure("give either --for, once for each place that the secret may be sent to, or --revealable")

    async def work(broker: Broker) -> None:
        if revealable:
            await broker.vault.set_revealable(name, read_value())
            return
        addresses = dict([await _binding(broker, each) for each in bound or ()])
        await broker.vault.set(name, read_value(), bound=addresses)
        for to, address in addresses.items():
            print(f"{name} may be sent to {to} at {address}")

    _change(name, "secret_set", work, policies, database, data)


@command.command("list")
def listing(policies: Policies = None, database: DatabaseUrl = None, data: Data = None) -> None:
    """List the secrets, and where each may be sent."""
    rows = []
    for each in operate(lambda broker: broker.vault.listing(), policies, database, data):
        bound = " ".join(f"{to}={address}" for to, address in json.loads(each.bound).items())
        rows.append((each.name, each.kind, each.key_id, timestamp(each.updated_at), bound))
    print_table(("NAME", "KIND", "KEY", "SET", "FOR"), rows)


@command.command()
def rotate(
    name: Annotated[str | None, typer.Argument()] = None,
    key: Annotated[bool, typer.Option("--key", help="Seal every secret under the first vault key.")] = False,
    policies: Policies = None,
    database: DatabaseUrl = None,
    data: Data = None,
) -> None:
    """Give a secret a new value, keeping its bindings; or with --key, move all to a new key."""
    if bool(name) == key:
        raise Failure("give either a secret's name or --key")
    if name:
        _change(
            name, "secret_rotated", lambda broker: broker.vault.rotate(name, read_value()), policies, database, data
        )
    else:
        count = operate(lambda broker: broker.vault.reseal(), policies, database, data)
        print(f"Sealed under the first key: {count}. The other keys can go.")


@command.command()
def remove(name: str, policies: Policies = None, database: DatabaseUrl = None, data: Data = None) -> None:
    """Delete a secret."""

    async def work(broker: Broker) -> None:
        if not await broker.vault.remove(name):
            raise Failure(f"the vault has no secret `{name}`")

    _change(name, "secret_removed", work, policies, database, data)
