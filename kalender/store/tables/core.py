"""Accounts, accesses, and the record of what accesses did."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    Table,
    Text,
    UniqueConstraint,
)

from kalender.store.tables.columns import belongs_to, identifier, metadata, moment, sealed, text

facts = Table("facts", metadata, identifier("name"), text("value"))

accounts = Table(
    "accounts",
    metadata,
    identifier(),
    text("name", unique=True),
    text("provider"),
    sealed("settings"),
    sealed("credentials"),
    text("addresses"),
    # Changes with the settings or a new login, so that every process opens the account anew.
    text("revision"),
    # When one of its calendars was last read. Each process adds what it knows now and then.
    moment("last_success", nullable=True),
)

calendars = Table(
    "calendars",
    metadata,
    identifier(),
    belongs_to("accounts", "account"),
    text("key"),
    text("slug"),
    text("name"),
    text("custom_name", nullable=True),
    text("blocks", nullable=True),
    # Whose calendar it is, if not the owner's.
    text("person", nullable=True),
    Column("writable", Boolean, nullable=False),
    Column("is_default", Boolean, nullable=False),
    text("own_addresses"),
    # False once the provider no longer lists it. Its shares stay, and it counts as unreadable.
    Column("present", Boolean, nullable=False),
    # Counts kalender's writes, so that no process reuses a read from before another's write.
    Column("generation", BigInteger, nullable=False),
    UniqueConstraint("account", "key"),
    UniqueConstraint("account", "slug"),
)

accesses = Table(
    "accesses",
    metadata,
    identifier(),
    text("name", unique=True),
    moment("created"),
    moment("expires", nullable=True),
    moment("last_used", nullable=True),
    Column("past_days", Integer),
    text("note", nullable=True),
    Column("ahead_days", Integer),
    text("ask", nullable=True),
    # JSON, by the calendar's id. Not sealed, since masks must outlast a lost key as shares do.
    text("masks", nullable=True),
    text("link_hash", nullable=True),
    moment("link_created", nullable=True),
)

tokens = Table(
    "tokens",
    metadata,
    identifier("hash"),
    belongs_to("accesses", "access", index=True),
    moment("expires", nullable=True),
)

shares = Table(
    "shares",
    metadata,
    belongs_to("accesses", "access", primary_key=True),
    belongs_to("calendars", "calendar", primary_key=True),
    text("level"),
    text("permissions"),
)

event_ids = Table(
    "event_ids",
    metadata,
    identifier(),
    belongs_to("accesses", "access"),
    belongs_to("calendars", "calendar"),
    sealed("ref"),
    moment("shown"),
)

shown_values = Table(
    "shown_values", metadata, identifier(), belongs_to("accesses", "access"), moment("shown")
)

created_events = Table(
    "created_events",
    metadata,
    belongs_to("accesses", "access", primary_key=True),
    belongs_to("calendars", "calendar", primary_key=True),
    text("subject", primary_key=True),
    Column("private", Boolean, nullable=False),
)

# Which lines of an event's text an access wrote itself, as keyed digests: masks pass over those.
written_texts = Table(
    "written_texts",
    metadata,
    identifier(),
    belongs_to("accesses", "access"),
    belongs_to("calendars", "calendar"),
    text("subject", index=True),
    text("digests"),
)

changes = Table(
    "changes",
    metadata,
    identifier(),
    moment("time", index=True),
    Column("access", Text, ForeignKey("accesses.id", ondelete="SET NULL")),
    text("access_name"),
    belongs_to("calendars", "calendar"),
    text("kind"),
    text("state", index=True),
    sealed("story"),
    text("replay_key", nullable=True, index=True),
    text("arguments", nullable=True),
    # Counts a calendar's changes, since a clock can be put back.
    Column("sequence", BigInteger),
    # The calls of hooks that are still to be confirmed, and why they are no longer repeated.
    sealed("pending", nullable=True),
    text("stopped", nullable=True),
    text("plan", nullable=True, index=True),
)

plans = Table(
    "plans",
    metadata,
    identifier(),
    moment("time"),
    # When it was last decided on. It is kept from then on, as long as the changes that it made.
    moment("decided"),
    # No foreign key: one that was cut off has to be taken back after its access is revoked too.
    text("access", index=True),
    text("access_name"),
    text("kind"),
    text("state", index=True),
    text("calendars"),
    sealed("content"),
    text("digest"),
    text("replay_key", nullable=True, index=True),
)

change_parts = Table(
    "change_parts",
    metadata,
    belongs_to("changes", "change", primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    text("subject", index=True),
    sealed("ref"),
    sealed("snapshot"),
    text("version_after", nullable=True),
)

access_log = Table(
    "access_log",
    metadata,
    identifier(),
    moment("time", index=True),
    text("access"),
    text("access_name"),
    text("tool"),
    text("calendars"),
    text("outcome"),
    Column("writes", Boolean, nullable=False),
    # How many writes the call counts as. Null is one.
    Column("parts", Integer),
    Index(None, "access", "time"),
)

# Totals for /metrics. Unlike the log's they never shrink, and all processes add to them.
call_counts = Table(
    "call_counts",
    metadata,
    text("access_name", primary_key=True),
    text("tool", primary_key=True),
    text("outcome", primary_key=True),
    # The upper bound of these calls' durations, as Prometheus writes it.
    text("bucket", primary_key=True),
    Column("calls", BigInteger, nullable=False),
    Column("seconds", Double, nullable=False),
)

feedback = Table(
    "feedback",
    metadata,
    identifier(),
    moment("time"),
    text("access_name"),
    text("category"),
    sealed("message"),
    Column("contact_ok", Boolean, nullable=False),
)
