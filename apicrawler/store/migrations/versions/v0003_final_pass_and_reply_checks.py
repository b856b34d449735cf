"""The time of a spider's final pass, and the posts whose replies are requested again."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("spiders", sa.Column("final_pass_at", sa.Double(), nullable=True))
    op.create_table(
        "reply_checks",
        sa.Column("crawl_id", sa.BigInteger(), sa.ForeignKey("crawls.id"), primary_key=True),
        sa.Column("key", sa.BigInteger(), primary_key=True),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("post", sa.LargeBinary(), nullable=False),
        sa.Column("collected_at", sa.Double(), nullable=False),
        sa.Column("checked_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":  # its statistics hold sample values, which would outlast a takedown
        op.execute("ALTER TABLE reply_checks ALTER post SET STATISTICS 0")
