"""`broker migrate` creates or upgrades the broker's tables."""

import asyncio

from broker.cli.loading import Data, DatabaseUrl, Policies
from broker.cli.operating import name_of, store_only


def command(policies: Policies = None, database: DatabaseUrl = None, data: Data = None) -> None:
    """Create or upgrade the broker's tables. A broker also does this when it starts."""
    store = store_only(policies, database, data).database

    async def migrate() -> None:
        await store.open()
        await store.close()

    asyncio.run(migrate())
    print(f"{name_of(store)} is up to date.")
