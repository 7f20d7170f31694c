"""Add OAuth clients, consents and sign-ins"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "broker_oauth_clients",
        sa.Column("id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("redirect_uris", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("secret_hash", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("created_at", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("used_at", sa.Double(), autoincrement=False, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("broker_oauth_clients_pkey")),
    )
    op.create_index(op.f("broker_oauth_clients_used_at_id"), "broker_oauth_clients", ["used_at", "id"], unique=False)
    op.create_table(
        "broker_oauth_consents",
        sa.Column("code_hash", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("subject", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("client_id", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("client_name", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("redirect_uri", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("challenge", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("abilities", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("declined", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("audience", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("created_at", sa.Double(), autoincrement=False, nullable=False),
        sa.Column("connection", sa.Text(), autoincrement=False, nullable=True),
        sa.Column("family_hash", sa.Text(), autoincrement=False, nullable=True),
        sa.PrimaryKeyConstraint("code_hash", name=op.f("broker_oauth_consents_pkey")),
    )
    op.create_index(op.f("broker_oauth_consents_client_id"), "broker_oauth_consents", ["client_id"], unique=False)
    op.create_index(op.f("broker_oauth_consents_connection"), "broker_oauth_consents", ["connection"], unique=True)
    op.create_index(op.f("broker_oauth_consents_family_hash"), "broker_oauth_consents", ["family_hash"], unique=True)
    op.create_index(
        op.f("broker_oauth_consents_tenant_subject"), "broker_oauth_consents", ["tenant", "subject"], unique=False
    )
    op.create_table(
        "broker_oauth_refreshes",
        sa.Column("hash", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("connection", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("spent_at", sa.Double(), autoincrement=False, nullable=True),
        sa.PrimaryKeyConstraint("hash", name=op.f("broker_oauth_refreshes_pkey")),
    )
    op.create_index(op.f("broker_oauth_refreshes_connection"), "broker_oauth_refreshes", ["connection"], unique=False)
    op.create_table(
        "broker_sign_ins",
        sa.Column("hash", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("tenant", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("subject", sa.Text(), autoincrement=False, nullable=False),
        sa.Column("expires_at", sa.Double(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("hash", name=op.f("broker_sign_ins_pkey")),
    )
