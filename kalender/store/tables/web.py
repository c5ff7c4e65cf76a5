"""OAuth clients and grants, and what the console keeps. Secrets are only hashes."""

from sqlalchemy import Column, ForeignKey, Integer, LargeBinary, Table, Text

from kalender.store.tables.columns import belongs_to, identifier, metadata, moment, text

# Login links and sessions.
owner_keys = Table("owner_keys", metadata, identifier("hash"), text("kind"), moment("expires"))

owner_password = Table("owner_password", metadata, identifier(), text("hash"))

form_results = Table(
    "form_results",
    metadata,
    identifier(),
    # Encrypted with a key that only the browser has, not the vault's. None while it is at work.
    Column("response", LargeBinary),
    moment("expires"),
)

calendar_colours = Table(
    "calendar_colours",
    metadata,
    belongs_to("calendars", "calendar", primary_key=True),
    Column("hue", Integer, nullable=False),
)

oauth_clients = Table(
    "oauth_clients",
    metadata,
    identifier(),
    text("description"),
    # None once the owner has approved it.
    moment("expires", nullable=True, index=True),
)

oauth_grants = Table(
    "oauth_grants",
    metadata,
    identifier("code"),
    belongs_to("oauth_clients", "client"),
    # A grant hangs on its present access token, so whatever ends an access's tokens ends it too.
    Column(
        "token",
        Text,
        ForeignKey("tokens.hash", ondelete="CASCADE", onupdate="CASCADE"),
        nullable=False,
        unique=True,
    ),
    text("request"),
    # The part that all its refresh tokens share, and the newest. None until the code is traded.
    text("family", nullable=True, unique=True),
    text("refresh", nullable=True),
    moment("expires"),
    # JSON: when each of its latest refresh tokens was traded.
    text("used", nullable=True),
)
