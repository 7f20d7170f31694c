"""The broker's history. The broker passes its own connection; the `alembic` command reads BROKER_DATABASE."""

import os

from alembic import context
from sqlalchemy import Connection, create_engine

from broker.store.database import parse_url
from broker.store.migrate import VERSION_TABLE, import_every_table
from broker.store.sql import metadata


def run(connection: Connection) -> None:
    context.configure(
        connection,
        target_metadata=metadata,
        version_table=VERSION_TABLE,
        include_name=lambda name, kind, _: kind != "table" or str(name).startswith("broker_"),
    )
    with context.begin_transaction():
        context.run_migrations()


given = context.config.attributes.get("connection")
if given:
    run(given)
else:
    import_every_table()
    with create_engine(parse_url(os.environ["BROKER_DATABASE"])).begin() as own:
        run(own)
