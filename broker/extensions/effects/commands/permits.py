"""`broker permits`: the operator's commands that grant, list and withdraw permits."""

import time
from typing import Annotated

import typer

from broker.cli.loading import Data, DatabaseUrl, Policies
from broker.cli.operating import Tenant, Touches, operate, parsed
from broker.cli.terminal import print_table
from broker.console.json_api import timestamp
from broker.extensions.effects.permits import NewPermit

command = typer.Typer(no_args_is_help=True, help="Let an actor use a destination within bounds, as the operator.")


@command.command()
def grant(
    destination: str,
    subject: Annotated[str, typer.Option(help="The person whose assistants may use it.")],
    touches: Touches,
    count: Annotated[int, typer.Option(help="How many effects it covers.")] = 1,
    expires: Annotated[str, typer.Option(metavar="DURATION", help="Such as 30m, 12h or 7d.")] = "1d",
    connection: Annotated[str | None, typer.Option(help="Only this one of their credentials.")] = None,
    tenant: Tenant = "",
    policies: Policies = None,
    database: DatabaseUrl = None,
    data: Data = None,
) -> None:
    """Grant a permit, and print its id."""
    new = parsed(
        NewPermit,
        destination=destination,
        subject=subject,
        touches=touches,
        count=count,
        expires=expires,
        connection=connection,
    )
    permit = operate(lambda broker: broker.effects.permits.grant(new, by=None, tenant=tenant), policies, database, data)
    print(permit.id)


@command.command("list")
def listing(tenant: Tenant = "", policies: Policies = None, database: DatabaseUrl = None, data: Data = None) -> None:
    """List the permits of each destination, newest first."""
    seen = operate(lambda broker: broker.effects.permits.seen_by(None, tenant=tenant), policies, database, data)
    rows = []
    for destination, held in seen:
        for permit in held:
            state = permit.state_at(time.time(), destination.revision)
            used = f"{permit.used}/{permit.uses}"
            expires = timestamp(permit.expires_at)
            rows.append((permit.id, state, destination.name, permit.subject, permit.touches, used, expires))
    print_table(("ID", "STATE", "DESTINATION", "FOR", "TOUCHES", "USED", "EXPIRES"), rows)


@command.command()
def withdraw(id: str, policies: Policies = None, database: DatabaseUrl = None, data: Data = None) -> None:
    """End a permit. An effect that has not been sent yet is stopped."""
    operate(lambda broker: broker.effects.permits.withdraw(id, by=None), policies, database, data)
