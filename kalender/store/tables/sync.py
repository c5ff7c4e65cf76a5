"""Syncs, and the copies that they wrote. Of an event's content there are only keyed digests."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Insert,
    Integer,
    Table,
    UniqueConstraint,
    literal,
    select,
)

from kalender.store.tables.columns import belongs_to, identifier, metadata, moment, sealed, text

syncs = Table(
    "syncs",
    metadata,
    identifier(),
    belongs_to("calendars", "source"),
    belongs_to("calendars", "target"),
    text("tag"),
    text("rules"),
    Column("paused", Boolean, nullable=False),
    # The source's generation that has been followed up. Copies written there count as that.
    Column("followed", BigInteger, nullable=False),
    Column("poll_seconds", Integer, nullable=False),
    # Null means at once: the sync is new, was resumed or has new rules.
    moment("next_run", nullable=True),
    moment("last_success", nullable=True),
    Column("failures", Integer, nullable=False),
    text("error", nullable=True),
    text("notes", nullable=True),
    # JSON: the spans that the last run could not copy. Null with an error means all time.
    text("unknown", nullable=True),
    # While deletes wait for --force: how many copies there were when they were first held back.
    Column("copies_at_stop", Integer),
    # Roughly how far back there are copies with text, whose originals may yet turn private.
    moment("text_since", nullable=True),
    # The id of the access that asked for it. No foreign key: a revoked access's sync must stop.
    text("access", nullable=True),
    # What that access's shares allowed at the last run.
    text("applied_cap", nullable=True),
    UniqueConstraint("source", "target"),
)

copies = Table(
    "copies",
    metadata,
    belongs_to("syncs", "sync", primary_key=True),
    text("key", primary_key=True),
    # Null from just before the create until its answer.
    text("event", nullable=True),
    text("original"),
    text("sent"),
    text("seen"),
    text("version"),
    Column("past", Boolean, nullable=False),
    text("lines", server_default=""),
)

source_writes = Table("source_writes", metadata, belongs_to("syncs", "sync"), sealed("event"))
"""The events that kalender itself has written in a sync's source. Their loss is no surprise."""


def noting_write(calendar: str, sealed_id: bytes) -> Insert:
    """The statement that tells the syncs from a calendar which of its events was written."""
    event = literal(sealed_id, source_writes.c.event.type)
    rows = select(syncs.c.id, event).where(syncs.c.source == calendar, ~syncs.c.paused)
    return source_writes.insert().from_select(["sync", "event"], rows)
