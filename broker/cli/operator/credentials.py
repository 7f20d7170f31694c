"""`broker credentials` lists and forgets the credentials that MCP has accepted."""

from functools import partial
from typing import Annotated

import typer

from broker.cli import Failure
from broker.cli.loading import Data, DatabaseUrl, Policies
from broker.cli.operating import Limit, Subject, Tenant, stored
from broker.cli.terminal import print_table
from broker.console.json_api import timestamp
from broker.core.outcome import completed
from broker.extension import Services
from broker.store import credentials

command = typer.Typer(no_args_is_help=True, help="See and forget the credentials that MCP has accepted.")


@command.command("list")
def listing(
    subject: Subject = None,
    limit: Limit = 100,
    policies: Policies = None,
    database: DatabaseUrl = None,
    data: Data = None,
) -> None:
    """List their digests, the most lately used first."""
    newest = partial(credentials.newest, subject=subject, limit=limit)
    rows = [
        (each.id, each.subject, each.tenant, each.client, timestamp(each.created_at), timestamp(each.seen_at))
        for each in stored(lambda services: services.database.read(newest), policies, database, data)
    ]
    print_table(("ID", "FOR", "TENANT", "CLIENT", "FIRST SEEN", "LAST SEEN"), rows)


@command.command()
def forget(
    id: Annotated[str | None, typer.Argument(help="From `broker credentials list`.")] = None,
    subject: Annotated[str | None, typer.Option(help="Forget all of this person's.")] = None,
    tenant: Tenant = "",
    policies: Policies = None,
    database: DatabaseUrl = None,
    data: Data = None,
) -> None:
    """Forget a digest on every replica. Its credential is remembered again if MCP accepts it again."""
    if id and not subject:
        remove = partial(credentials.forget, id=id)
    elif subject and not id:
        remove = partial(credentials.forget_all_of, actor=(tenant, subject))
    else:
        raise Failure("give either an id or --subject")

    async def work(services: Services) -> int:
        count = await services.database.write(remove)
        if count:
            outcome = completed("credential_forgotten")
            await services.audit.write(services.audit.event(None, outcome, way="operator", stage="credentials"))
        return count

    count = stored(work, policies, database, data)
    if not count:
        raise Failure("no such credential is remembered; see `broker credentials list`")
    print(f"forgotten: {count}")
