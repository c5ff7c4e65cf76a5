"""The journal, plans, narrower shares, preferences and notices."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _journal()
    _syncs()
    _oauth()
    _preferences()
    _plans()
    _notices()
    _shares()
    _console()
    _metrics()


def _journal() -> None:
    op.add_column("accesses", sa.Column("past_days", sa.Integer()))
    op.add_column("accesses", sa.Column("note", sa.Text()))
    op.add_column("changes", sa.Column("sequence", sa.BigInteger()))
    op.add_column("changes", sa.Column("pending", sa.LargeBinary()))
    op.add_column("changes", sa.Column("stopped", sa.Text()))
    op.execute(
        "UPDATE changes SET stopped = 'the service never confirmed it' WHERE state = 'unconfirmed'"
    )
    op.create_index("ix_changes_state", "changes", ["state"])
    op.create_table(
        "shown_values",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column(
            "access", sa.Text(), sa.ForeignKey("accesses.id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("shown", sa.Double(), nullable=False),
    )


def _syncs() -> None:
    op.add_column("syncs", sa.Column("notes", sa.Text()))
    op.add_column("syncs", sa.Column("unknown", sa.Text()))
    op.add_column("syncs", sa.Column("copies_at_stop", sa.Integer()))
    op.add_column("syncs", sa.Column("text_since", sa.Double()))
    op.add_column("copies", sa.Column("lines", sa.Text(), nullable=False, server_default=""))
    # One more look at the old copies tells each sync how far back they have text.
    op.execute(
        "UPDATE copies SET past = false WHERE sync IN "
        """(SELECT id FROM syncs WHERE rules NOT LIKE '%"level": "busy"%')"""
    )
    op.create_table(
        "source_writes",
        sa.Column("sync", sa.Text(), sa.ForeignKey("syncs.id", ondelete="CASCADE"), nullable=False),
        sa.Column("event", sa.LargeBinary(), nullable=False),
    )


def _oauth() -> None:
    op.add_column("oauth_grants", sa.Column("used", sa.Text(), nullable=True))


def _preferences() -> None:
    op.create_table(
        "preferences",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("hours", sa.Text()),
        sa.Column("weekdays", sa.Text()),
        sa.Column("buffer_minutes", sa.Integer()),
        sa.Column("calendar", sa.Text()),
        sa.ForeignKeyConstraint(
            ["calendar"], ["calendars.id"], name="fk_preferences_calendar", ondelete="SET NULL"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_preferences"),
    )


def _plans() -> None:
    op.add_column("changes", sa.Column("plan", sa.Text()))
    op.create_index("ix_changes_plan", "changes", ["plan"])
    op.create_table(
        "plans",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("decided", sa.Double(), nullable=False),
        sa.Column("access", sa.Text(), nullable=False, index=True),
        sa.Column("access_name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False, index=True),
        sa.Column("calendars", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("replay_key", sa.Text(), index=True),
    )


def _notices() -> None:
    op.create_table(
        "receivers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("url", sa.LargeBinary(), nullable=False),
        sa.Column("service", sa.Text(), nullable=False),
        sa.Column("kinds", sa.Text(), nullable=False),
        sa.Column("content", sa.Boolean(), nullable=False),
        sa.Column("last_sent", sa.Double()),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("last_failed", sa.Double()),
        sa.Column("error", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_receivers"),
    )
    op.create_table(
        "notices",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("receiver", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("message", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["receiver"], ["receivers.id"], name="fk_notices_receiver", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_notices"),
    )
    op.create_index("ix_notices_receiver", "notices", ["receiver"])
    op.create_table(
        "health_checks",
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("reported", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("subject", name="pk_health_checks"),
    )
    op.add_column("syncs", sa.Column("access", sa.Text()))
    op.add_column("syncs", sa.Column("applied_cap", sa.Text()))


def _shares() -> None:
    op.add_column("accesses", sa.Column("ahead_days", sa.Integer()))
    op.add_column("accesses", sa.Column("ask", sa.Text()))
    op.add_column("accesses", sa.Column("masks", sa.Text()))
    op.add_column("accesses", sa.Column("link_hash", sa.Text()))
    op.add_column("accesses", sa.Column("link_created", sa.Double()))
    op.add_column("calendars", sa.Column("person", sa.Text()))
    op.add_column("access_log", sa.Column("parts", sa.Integer()))
    op.create_table(
        "written_texts",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column(
            "access", sa.Text(), sa.ForeignKey("accesses.id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column(
            "calendar", sa.Text(), sa.ForeignKey("calendars.id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("subject", sa.Text(), nullable=False, index=True),
        sa.Column("digests", sa.Text(), nullable=False),
    )


def _console() -> None:
    with op.batch_alter_table("owner_password") as table:
        table.drop_column("busy_until")
    op.create_table(
        "form_results",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("response", sa.LargeBinary()),
        sa.Column("expires", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_form_results"),
    )
    op.create_table(
        "calendar_colours",
        sa.Column("calendar", sa.Text(), nullable=False),
        sa.Column("hue", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["calendar"], ["calendars.id"], name="fk_calendar_colours_calendar", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("calendar", name="pk_calendar_colours"),
    )


def _metrics() -> None:
    op.add_column("accounts", sa.Column("last_success", sa.Double()))
    op.create_table(
        "call_counts",
        sa.Column("access_name", sa.Text(), primary_key=True),
        sa.Column("tool", sa.Text(), primary_key=True),
        sa.Column("outcome", sa.Text(), primary_key=True),
        sa.Column("bucket", sa.Text(), primary_key=True),
        sa.Column("calls", sa.BigInteger(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
    )
