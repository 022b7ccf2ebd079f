"""Sleep, the pool of places, healing and the queue for workers."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("submissions", sa.Column("phase", sa.Text))
    op.add_column("submissions", sa.Column("fault", sa.Text))
    op.add_column("submissions", sa.Column("wanted_at", sa.Double))
    for name in ("phase_since", "used_at", "asleep_seconds", "wake_seconds", "retry_at", "admitted_at"):
        op.add_column("submissions", sa.Column(name, sa.Double, nullable=False, server_default="0"))
    for name in ("kept_asleep", "admitted"):
        op.add_column("submissions", sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("submissions", sa.Column("failures", sa.BigInteger, nullable=False, server_default="0"))
    op.create_index("ix_submissions_phase", "submissions", ["phase"])
    op.create_index("ix_submissions_wanted_at", "submissions", ["wanted_at"])
    op.create_table(
        "claims",
        sa.Column("submission_id", sa.Text, primary_key=True),
        sa.Column("holder", sa.Text, primary_key=True),
        sa.Column("process", sa.Text, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
        sa.Column("busy", sa.Boolean, nullable=False),
        sa.Column("used_at", sa.Double, nullable=False),
    )
    # A blend has no service. Unsettled work may have started one, so it holds a place until it is settled.
    models = (
        "UPDATE submissions SET phase = '{}', phase_since = changed_at, used_at = :now WHERE submission IS NOT NULL"
    )
    for phase, condition in (("reserved", "NOT settled AND prepared"), ("awake", "status = 'deployed'")):
        op.execute(sa.text(f"{models.format(phase)} AND {condition}").bindparams(now=time.time()))
