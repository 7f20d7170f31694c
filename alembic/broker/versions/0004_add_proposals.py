"""Add proposals"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "broker_proposals",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("sealed", sa.LargeBinary(), autoincrement=False, nullable=False),
        sa.Column("expires_at", sa.Double(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("broker_proposals_pkey")),
    )
    op.create_index(op.f("broker_proposals_expires_at"), "broker_proposals", ["expires_at"], unique=False)
