"""The first ledger. Databases in this form exist, so this file never changes."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def required(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def owned(table: str) -> list[sa.schema.SchemaItem]:
    return [
        *required(sa.BigInteger, "account_id"),
        sa.PrimaryKeyConstraint("id", name=f"pk_{table}"),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name=f"fk_{table}_account_id"),
    ]


def upgrade() -> None:
    op.create_table(
        "accounts",
        *required(SERIAL, "id"),
        *required(ID, "folded_name"),
        *required(sa.Text, "name plan"),
        *required(sa.BigInteger, "created_at allowance credit reserved charged day allowance_used"),
        *required(sa.BigInteger, "minute_start minute_requests period period_calls"),
        sa.PrimaryKeyConstraint("id", name="pk_accounts"),
        sa.UniqueConstraint("folded_name", name="uq_accounts_folded_name"),
    )

    op.create_table(
        "keys",
        *required(ID, "id"),
        *owned("keys"),
        *required(ID, "sha256"),
        *required(sa.Text, "label"),
        *required(sa.BigInteger, "created_at"),
        sa.Column("revoked_at", sa.BigInteger),
        sa.UniqueConstraint("sha256", name="uq_keys_sha256"),
    )
    op.create_index("ix_keys_account_id", "keys", ["account_id"])
    op.create_index("ix_keys_revoked_at", "keys", ["revoked_at"])

    op.create_table(
        "requests",
        *required(ID, "id"),
        *owned("requests"),
        *required(sa.Text, "key_id endpoint model status"),
        sa.Column("worker", sa.BigInteger),
        *required(sa.BigInteger, "at reserved calls input_tokens cached_tokens output_tokens billed_tokens"),
        *required(sa.Text, "cost"),
        sa.Column("basis", sa.Text),
    )
    op.create_index("ix_requests_account_id", "requests", ["account_id", "id"])
    is_open = sa.text("worker IS NOT NULL")
    op.create_index("ix_requests_worker", "requests", ["worker"], sqlite_where=is_open, postgresql_where=is_open)

    op.create_table(
        "entries",
        *required(SERIAL, "id"),
        *owned("entries"),
        *required(sa.Text, "kind"),
        *required(sa.BigInteger, "at allowance credit charged"),
        sa.Column("request_id", ID),
        sa.Column("idempotency_key", ID),
        sa.ForeignKeyConstraint(["request_id"], ["requests.id"], name="fk_entries_request_id"),
        sa.UniqueConstraint("request_id", name="uq_entries_request_id"),
        sa.UniqueConstraint("idempotency_key", name="uq_entries_idempotency_key"),
    )
    op.create_index("ix_entries_account_id", "entries", ["account_id", "at", "id"])

    op.create_table(
        "queue",
        *required(SERIAL, "ticket"),
        *required(sa.Text, "upstream"),
        *required(ID, "request_id"),
        sa.PrimaryKeyConstraint("ticket", name="pk_queue"),
        sa.UniqueConstraint("request_id", name="uq_queue_request_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_queue_upstream", "queue", ["upstream", "ticket"])
