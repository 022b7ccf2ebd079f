"""Keys get a scope, an expiry and a last use. Records say which secret key they follow from. Stress runs are kept."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("keys", sa.Column("scope", sa.Text, nullable=False, server_default="all"))
    op.add_column("keys", sa.Column("expires_at", sa.Double))
    op.add_column("keys", sa.Column("last_used_at", sa.Double))
    op.add_column("submissions", sa.Column("key_fingerprint", sa.Text))
    op.add_column("outbox", sa.Column("created_at", sa.Double))
    op.create_table(
        "facts",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.JSON(none_as_null=True), nullable=False),
    )
    op.create_table(
        "stress_runs",
        sa.Column("submission_id", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("alive_at", sa.Double, nullable=False),
        sa.Column("finished", sa.Boolean, nullable=False),
        sa.Column("error", sa.JSON(none_as_null=True)),
    )
