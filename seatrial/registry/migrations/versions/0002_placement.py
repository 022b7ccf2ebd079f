"""A record holds all of its locations, and how long its work has waited for the platform."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("submissions", sa.Column("placement", sa.JSON(none_as_null=True)))
    op.add_column("submissions", sa.Column("waited_seconds", sa.Double, nullable=False, server_default="0"))
