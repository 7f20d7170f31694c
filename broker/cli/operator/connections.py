"""`broker connections` lists a tenant's connections, as its admins see them."""

from broker.cli.loading import Data, DatabaseUrl, Policies
from broker.cli.operating import Subject, Tenant, stored
from broker.cli.terminal import print_table
from broker.console import connections
from broker.console.json_api import timestamp
from broker.extension import Services
from broker.store import people


def command(
    subject: Subject = None,
    tenant: Tenant = "",
    policies: Policies = None,
    database: DatabaseUrl = None,
    data: Data = None,
) -> None:
    """List the connections of assistants, the most lately used first."""

    async def find(services: Services) -> list[tuple[str | None, ...]]:
        read = services.database.read
        found = await read(lambda tx: connections.of_tenant(tx, tenant, subject, services.clock()))
        names = await read(lambda tx: people.names_of(tx, tenant, {each.subject for each in found}))
        return [
            (each.subject, names[each.subject], each.client, timestamp(each.used_at), each.connection) for each in found
        ]

    rows = stored(find, policies, database, data)
    print_table(("FOR", "NAME", "CLIENT", "LAST USED", "CONNECTION"), rows[: connections.MOST])
    if len(rows) > connections.MOST:
        print("There are more. Narrow the list with --subject.")
