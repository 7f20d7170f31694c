"""Add secrets"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "broker_secrets",
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("kind", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("bound", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("key_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("ciphertext", sa.LargeBinary(), autoincrement=False, nullable=False),
        sa.Column("updated_at", sa.Double(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("broker_secrets_pkey")),
    )
