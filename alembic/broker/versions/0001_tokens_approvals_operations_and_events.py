"""Tokens, approvals, operations and events"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "broker_approvals",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("subject", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("connection", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("client", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("tool", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("route", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("request", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("body", sa.LargeBinary(), autoincrement=False, nullable=True),
        sa.Column("terms", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("fingerprint", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("binding", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("state", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("created_at", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("expires_at", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("decided_at", sa.Double(), autoincrement=False, nullable=True),
        sa.Column("decided_by", sa.Text(), autoincrement=False, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("broker_approvals_pkey")),
    )
    op.create_index(op.f("broker_approvals_expires_at"), "broker_approvals", ["expires_at"], unique=False)
    op.create_index(
        op.f("broker_approvals_subject_tenant_expires_at"),
        "broker_approvals",
        ["subject", "tenant", "expires_at"],
        unique=False,
    )
    op.create_table(
        "broker_events",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("at", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("subject", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("connection", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("client", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("way", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("tool", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("route", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("status", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("code", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("http_status", sa.BigInteger(), autoincrement=False, nullable=True),
        sa.Column("stage", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("effects", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("duration_ms", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("operation_id", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("approval_id", sa.Text(), autoincrement=False, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("broker_events_pkey")),
    )
    op.create_index(op.f("broker_events_subject_tenant_id"), "broker_events", ["subject", "tenant", "id"], unique=False)
    op.create_table(
        "broker_operations",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("subject", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("connection", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("client", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("way", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("tool", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("route", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("request", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("body", sa.LargeBinary(), autoincrement=False, nullable=True),
        sa.Column("fingerprint", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("key", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("approval_id", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("run_key", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("worker", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("created_at", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("updated_at", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("deadline_at", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("state", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("ended", sa.Boolean(), autoincrement=False, nullable=False),
        sa.Column("effects", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("code", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("http_status", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("detail", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("awaits", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("response_headers", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("response_body", sa.LargeBinary(), autoincrement=False, nullable=True),
        sa.Column("proved_at", sa.Double(), autoincrement=False, nullable=True),
        sa.Column("proved_by", sa.Text(), autoincrement=False, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("broker_operations_pkey")),
    )
    op.create_index(
        op.f("broker_operations_approval_id"),
        "broker_operations",
        ["approval_id"],
        unique=True,
        sqlite_where=sa.text("approval_id IS NOT NULL"),
        postgresql_where=sa.text("approval_id IS NOT NULL"),
    )
    op.create_index(
        op.f("broker_operations_awaits"),
        "broker_operations",
        ["awaits"],
        unique=False,
        sqlite_where=sa.text("awaits IS NOT NULL"),
        postgresql_where=sa.text("awaits IS NOT NULL"),
    )
    op.create_index(
        op.f("broker_operations_fingerprint_state_updated_at"),
        "broker_operations",
        ["fingerprint", "state", "updated_at"],
        unique=False,
    )
    op.create_index(
        op.f("broker_operations_key"),
        "broker_operations",
        ["key"],
        unique=True,
        sqlite_where=sa.text("key IS NOT NULL"),
        postgresql_where=sa.text("key IS NOT NULL"),
    )
    op.create_index(op.f("broker_operations_state_id"), "broker_operations", ["state", "id"], unique=False)
    op.create_table(
        "broker_tokens",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("hash", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("subject", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("connection", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("abilities", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("audience", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("created_at", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("expires_at", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("revoked_at", sa.Double(), autoincrement=False, nullable=True),
        sa.Column("used_at", sa.Double(), autoincrement=False, nullable=True),
        sa.Column("used_from", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("used_by", sa.Text(), autoincrement=False, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("broker_tokens_pkey")),
    )
    op.create_index(op.f("broker_tokens_connection"), "broker_tokens", ["connection"], unique=False)
    op.create_index(op.f("broker_tokens_expires_at"), "broker_tokens", ["expires_at"], unique=False)
    op.create_index(op.f("broker_tokens_hash"), "broker_tokens", ["hash"], unique=True)
    op.create_index(op.f("broker_tokens_tenant_subject"), "broker_tokens", ["tenant", "subject"], unique=False)
