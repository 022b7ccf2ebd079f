"""Canaries, the history of aliases, a count of each caller's thumbs, and comparisons."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_JSON = sa.JSON(none_as_null=True)


def upgrade() -> None:
    op.add_column("aliases", sa.Column("canary", _JSON))
    op.create_table(
        "alias_history",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("alias", sa.Text, nullable=False, index=True),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("submission_id", sa.Text),
        sa.Column("replaced", sa.Text),
        sa.Column("percent", sa.Double),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
    )
    _split_usage()
    op.create_table(
        "thumbs_given",
        sa.Column("submission_id", sa.Text, primary_key=True),
        sa.Column("author", sa.Text, primary_key=True),
        _counter("thumbs"),
    )
    op.execute(
        "INSERT INTO thumbs_given SELECT submission_id, author, count(*) FROM feedback GROUP BY submission_id, author"
    )
    _add_comparisons()


def _split_usage() -> None:
    """The primary key gains a column, and SQLite can change one only by copying the table."""
    op.execute("CREATE TABLE usage_copy AS SELECT * FROM usage")
    op.drop_table("usage")
    op.create_table(
        "usage",
        sa.Column("submission_id", sa.Text, primary_key=True),
        sa.Column("hour", sa.BigInteger, primary_key=True, index=True),
        sa.Column("bin", sa.Integer, primary_key=True),
        sa.Column("split", sa.BigInteger, primary_key=True, server_default="0"),
        _counter("requests"),
        _counter("input_tokens"),
        _counter("output_tokens"),
    )
    columns = "submission_id, hour, bin, requests, input_tokens, output_tokens"
    op.execute(f"INSERT INTO usage ({columns}) SELECT {columns} FROM usage_copy")
    op.drop_table("usage_copy")


def _add_comparisons() -> None:
    op.create_table(
        "comparisons",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("developer", sa.Text, nullable=False, index=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("plan", _JSON, nullable=False),
        sa.Column("status", sa.Text, nullable=False, index=True),
        sa.Column("error", sa.Text),
        sa.Column("result", _JSON),
        sa.Column("lease_holder", sa.Text),
        sa.Column("lease_expires", sa.Double, nullable=False),
        _counter("lease_number"),
        _counter("attempts"),
    )
    op.create_table(
        "comparison_prompts",
        sa.Column("comparison_id", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("prompt", _JSON, nullable=False),
    )
    op.create_table(
        "comparison_replies",
        sa.Column("comparison_id", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("submission_id", sa.Text, primary_key=True),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("output_tokens", sa.Integer, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("score", sa.Double),
    )
    op.create_table(
        "comparison_verdicts",
        sa.Column("comparison_id", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("a", sa.Text, primary_key=True),
        sa.Column("b", sa.Text, primary_key=True),
        sa.Column("outcome", sa.Text, nullable=False),
    )


def _counter(name: str) -> "sa.Column[int]":
    return sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
