"""`broker destinations`: the operator's commands that set, list and remove destinations."""

from typing import Annotated

import typer

from broker.cli.loading import Data, DatabaseUrl, Policies
from broker.cli.operating import App, Tenant, Touches, operate, parsed
from broker.cli.terminal import print_table
from broker.extensions.effects.destination import Destination

command = typer.Typer(no_args_is_help=True, help="Name the places where effects may go, as the operator.")


@command.command("set")
def put(
    name: str,
    kind: Annotated[str, typer.Option(help="git, publish, deploy, webhook, mail, or one that broker.yaml declares.")],
    url: Annotated[str, typer.Option(help="Its address, with no credential in it.")],
    touches: Touches,
    account: Annotated[str, typer.Option(help="The user name, account or sender there.")] = "",
    secret: Annotated[str | None, typer.Option(metavar="NAME", help="The name of its secret in the vault.")] = None,
    owner: Annotated[list[str] | None, typer.Option(metavar="SUBJECT", help="Who may grant permits.")] = None,
    needs_permit: Annotated[bool, typer.Option(help="Without, whoever the product admits may use it.")] = True,
    option: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="An option of its kind.")] = None,
    tenant: Tenant = "",
    app: App = None,
    policies: Policies = None,
    database: DatabaseUrl = None,
    data: Data = None,
) -> None:
    """Name a destination, or replace one. Any change voids its approvals and permits."""
    options = {}
    for each in option or ():
        key, _, value = each.partition("=")
        options[key] = value
    new = parsed(
        Destination,
        name=name,
        kind=kind,
        url=url,
        account=account,
        secret=secret,
        tenant=tenant,
        touches=touches,
        owners=owner or (),
        needs_permit=needs_permit,
        options=options,
    )
    kept = operate(lambda broker: broker.effects.destinations.put(new, by=None), policies, database, data, app)
    print(f"{kept.name} is at revision {kept.revision}.")
    if secret:
        print(f"If its address is new, bind the secret to it: broker secrets set {secret} --for {kept.binding}")


@command.command("list")
def listing(tenant: Tenant = "", policies: Policies = None, database: DatabaseUrl = None, data: Data = None) -> None:
    """List the destinations."""
    found = operate(lambda broker: broker.effects.destinations.listing(tenant), policies, database, data)
    print_table(
        ("NAME", "KIND", "URL", "ACCOUNT", "TOUCHES", "OWNERS", "SECRET"),
        ((d.name, d.kind, d.url, d.account, " ".join(d.touches), " ".join(d.owners), d.secret) for d in found),
    )


@command.command()
def remove(
    name: str, tenant: Tenant = "", policies: Policies = None, database: DatabaseUrl = None, data: Data = None
) -> None:
    """Delete a destination, which voids its approvals and permits."""
    operate(lambda broker: broker.effects.destinations.remove(name, by=None, tenant=tenant), policies, database, data)
