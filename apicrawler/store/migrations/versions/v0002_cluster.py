"""The tables of a cluster."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "cluster", sa.Column("name", sa.Text(), primary_key=True), sa.Column("value", sa.JSON(), nullable=False)
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("pid", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("platforms", sa.JSON(), nullable=False),
        sa.Column("threads", sa.BigInteger(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("trouble", sa.Text(), nullable=True),
    )
    op.create_table(
        "holds",
        sa.Column("platform", sa.Text(), primary_key=True),
        sa.Column("credential", sa.Text(), primary_key=True),
        sa.Column("state", sa.JSON(), nullable=False),
    )
    op.create_table(
        "hosts",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("state", sa.JSON(), nullable=False),
        sa.Column("paused_until", sa.Double(), nullable=False),
        sa.Column("busy_until", sa.Double(), nullable=False),
    )
    op.create_table(
        "commits",
        sa.Column("process", sa.Text(), primary_key=True),
        sa.Column("serial", sa.BigInteger(), nullable=False),
    )
