"""Add the tables of effects"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "broker_destinations",
        sa.Column("tenant", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("spec", sa.Text(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("tenant", "name", name=op.f("broker_destinations_pkey")),
    )
    op.create_table(
        "broker_leases",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("subject", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("operation_id", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("permit_id", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("destination", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("spec", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("resource", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("sought", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("created_at", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("expires_at", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("check_at", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("fence", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("held", sa.Boolean(), autoincrement=False, nullable=False),
        sa.Column("state", sa.Text(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("broker_leases_pkey")),
    )
    op.create_index(op.f("broker_leases_operation_id"), "broker_leases", ["operation_id"], unique=False)
    op.create_index(op.f("broker_leases_state_check_at"), "broker_leases", ["state", "check_at"], unique=False)
    op.create_index(
        op.f("broker_leases_tenant_destination_fence"),
        "broker_leases",
        ["tenant", "destination", "fence"],
        unique=False,
    )
    op.create_index(
        op.f("broker_leases_tenant_destination_resource_held"),
        "broker_leases",
        ["tenant", "destination", "resource", "held"],
        unique=False,
    )
    op.create_index(op.f("broker_leases_tenant_subject_id"), "broker_leases", ["tenant", "subject", "id"], unique=False)
    op.create_table(
        "broker_permits",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("subject", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("connection", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("destination", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("revision", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("touches", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("uses", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("granted_by", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("created_at", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("expires_at", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("used", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("withdrawn_at", sa.Double(), autoincrement=False, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("broker_permits_pkey")),
    )
    op.create_index(
        op.f("broker_permits_tenant_destination"), "broker_permits", ["tenant", "destination"], unique=False
    )
    op.create_index(
        op.f("broker_permits_tenant_subject_destination"),
        "broker_permits",
        ["tenant", "subject", "destination"],
        unique=False,
    )
    op.create_table(
        "broker_upload_tickets",
        sa.Column("hash", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("subject", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("expires_at", sa.Double(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("hash", name=op.f("broker_upload_tickets_pkey")),
    )
    op.create_index(
        op.f("broker_upload_tickets_tenant_subject"), "broker_upload_tickets", ["tenant", "subject"], unique=False
    )
    op.create_table(
        "broker_uploads",
        sa.Column("tenant", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("subject", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("sha256", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("size", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("expires_at", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("content", sa.LargeBinary(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("tenant", "subject", "sha256", name=op.f("broker_uploads_pkey")),
    )
