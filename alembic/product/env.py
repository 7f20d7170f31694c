"""Runs the product's migrations on the connection it is handed, or else on PRODUCT_DATABASE."""

import os
from contextlib import nullcontext

from alembic import context

from product_api.database import connect
from product_api.models import Row


def is_ours(name: str | None, kind: str, _parents: object) -> bool:
    """The broker's tables may share the database."""
    return not (kind == "table" and (name or "").startswith("broker_"))


given = context.config.attributes.get("connection")
with nullcontext(given) if given else connect(os.environ["PRODUCT_DATABASE"]).begin() as connection:
    context.configure(
        connection=connection, target_metadata=Row.metadata, version_table="product_version", include_name=is_ours
    )
    context.run_migrations()
