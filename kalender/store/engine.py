"""Connecting to SQLite or PostgreSQL."""

import re
import sqlite3
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from kalender.errors import OwnerError
from kalender.settings import Settings

# A lease lasts as long as its connection, so the server has to notice a machine that vanished.
_KEEPALIVES = "-c tcp_keepalives_idle=20 -c tcp_keepalives_interval=5 -c tcp_keepalives_count=3"
_WAIT_SECONDS = 5


def connect(settings: Settings) -> Engine:
    url = _url(settings)
    # Errors must not quote values, and no caller should queue for a connection.
    options: dict[str, Any] = {"hide_parameters": True, "max_overflow": -1}
    if url.get_backend_name() == "sqlite":
        engine = create_engine(url, connect_args={"timeout": _WAIT_SECONDS}, **options)
        event.listen(engine, "connect", _prepare_sqlite)
        return engine
    arguments = {
        "connect_timeout": _WAIT_SECONDS,
        # Left to the system, a query to a machine that vanished waits for a quarter of an hour.
        "keepalives_idle": _WAIT_SECONDS,
        "keepalives_interval": _WAIT_SECONDS,
        "tcp_user_timeout": 3 * _WAIT_SECONDS * 1000,
        "options": f"{_KEEPALIVES} -c lock_timeout={_WAIT_SECONDS}s",
    }
    try:
        return create_engine(url, connect_args=arguments, pool_pre_ping=True, **options)
    except ImportError as error:
        from kalender.installation import driver_hint  # It would slow every start.

        raise OwnerError(f"PostgreSQL needs its driver: {driver_hint()}") from error


def lock_sqlite(connection: Connection, waited: float) -> None:
    """Locking at once means waiting one's turn, not failing halfway through.

    The time that a write has `waited` counts, or a queue of them would wait one after the other.
    """
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {max(0, _WAIT_SECONDS - waited) * 1000:.0f}")
    try:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {_WAIT_SECONDS * 1000:.0f}")


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.home / "kalender.db"))
    wrong = OwnerError("KALENDER_DATABASE_URL must be postgresql://… or sqlite:///FILE")
    text = settings.database_url.get_secret_value()
    # The rest of such a password would be taken for the host, and so be looked up and logged.
    if re.match(r"[\w+]+://[^:/]*:[^@]*@.*@", text):
        raise OwnerError(
            "in KALENDER_DATABASE_URL, write each @ as %40 but the one before the host"
        )
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise wrong from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise wrong


def _prepare_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None  # The store begins its transactions itself.
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")
