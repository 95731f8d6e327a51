"""Keys' limits, suspension, the bound on debt, and usage by day. Once released, this file never changes."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
SUMS = ("calls", "input_tokens", "cached_tokens", "output_tokens", "billed_tokens")


def zero(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.BigInteger, nullable=False, server_default=sa.text("0"))


def upgrade() -> None:
    op.add_column("accounts", zero("reserved_input"))
    op.add_column("accounts", sa.Column("suspended", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("requests", zero("reserved_input"))
    op.add_column("requests", zero("cap_held"))
    op.add_column("keys", sa.Column("made_by", sa.Text))
    op.add_column("keys", sa.Column("expires_at", sa.BigInteger))
    op.add_column("keys", sa.Column("models", sa.JSON))
    op.add_column("keys", sa.Column("caps", sa.JSON))
    op.add_column("keys", sa.Column("spending_cap", sa.BigInteger))
    op.add_column("keys", zero("cap_spent"))
    op.add_column("keys", zero("cap_held"))

    is_payment = sa.text("kind IN ('top-up', 'correction')")
    op.create_index(
        "ix_entries_payments",
        "entries",
        ["account_id", "at", "id"],
        sqlite_where=is_payment,
        postgresql_where=is_payment,
    )

    op.create_table(
        "daily_usage",
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("account_id", "day")),
        *(sa.Column(name, ID, nullable=False) for name in ("model", "key_id")),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("requests", *SUMS)),
        sa.PrimaryKeyConstraint("account_id", "day", "model", "key_id", name="pk_daily_usage"),
        sa.ForeignKeyConstraint(["account_id"], ["accounts.id"], name="fk_daily_usage_account_id"),
    )
    op.execute(f"""
        INSERT INTO daily_usage (account_id, day, model, key_id, requests, {", ".join(SUMS)})
        SELECT account_id, at / 86400000, model, key_id, count(*), {", ".join(f"sum({name})" for name in SUMS)}
        FROM requests WHERE status != 'open' GROUP BY 1, 2, 3, 4
    """)
