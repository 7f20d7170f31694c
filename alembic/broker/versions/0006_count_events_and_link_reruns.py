"""Count events, and link a rerun to the operation that it repeats"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("broker_events", sa.Column("occurrences", sa.BigInteger(), nullable=False, server_default="1"))
    op.add_column("broker_operations", sa.Column("rerun_of", sa.Text(), nullable=True))
    op.create_index(op.f("broker_operations_subject_id"), "broker_operations", ["subject", "id"], unique=False)
