"""Bounding guesses at the console's password, so that a stranger uses up only their own share.

Each attempt pushes the time until which a group is busy further ahead, and none is taken while
that is too far ahead. The times are in the store, so all processes count together.
"""

import ipaddress
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from kalender.errors import OwnerError
from kalender.gate.accesses import token_hash
from kalender.store import Store
from kalender.store.tables.web import owner_keys as keys
from kalender.store.tables.web import owner_password as passwords
from kalender.web.expiry import SKEW_SECONDS

KIND = "attempts"
"""That of these rows among the owner's keys."""
_TAKE_TURNS = select(passwords.c.id).with_for_update()
"""Makes the processes on a PostgreSQL count one after another, as SQLite does anyway."""


class TooManyAttempts(OwnerError):
    """The password was not even checked."""


class Limit(NamedTuple):
    group: str
    at_once: int
    seconds_each: float

    @property
    def key(self) -> str:
        return token_hash(f"{KIND} {self.group}")


def limits_for(client: str, browser: str, *, known: bool) -> list[Limit]:
    """A browser that has logged in before has a share that nobody else can use up.

    Each of the other groups has more than the one before it can use, so it takes several
    browsers to exhaust an address, several addresses for a network, and several of those for all.
    """
    if known:
        return [Limit(f"known {browser}", 5, 60)]
    address, network = _network(client, 32, 64), _network(client, 24, 48)
    return [
        Limit(f"browser {address} {browser}", 5, 60),
        Limit(f"address {address}", 15, 40),
        Limit(f"network {network}", 25, 20),
        Limit("all", 50, 10),
    ]


async def count(store: Store, limits: Sequence[Limit], now: float) -> None:
    """Count an attempt, or raise `TooManyAttempts`."""
    stored = select(keys).where(keys.c.hash.in_([limit.key for limit in limits]))

    def take(db: Connection) -> None:
        db.execute(_TAKE_TURNS)
        rows = _one_more(db.execute(stored).all(), limits, now)
        replaced = keys.c.hash.in_([limit.key for limit in limits]) | (keys.c.expires < now)
        db.execute(delete(keys).where(keys.c.kind == KIND, replaced))
        db.execute(insert(keys), rows)

    _one_more(store.read(stored), limits, now)  # A flood is refused without a write.
    await store.transact(take)


async def take_back(store: Store, limits: Sequence[Limit]) -> None:
    """The right password costs nothing, and gives a stranger in the same group nothing more."""
    await store.write(
        _TAKE_TURNS,
        *(
            update(keys)
            .where(keys.c.hash == limit.key)
            .values(expires=keys.c.expires - limit.seconds_each)
            for limit in limits
        ),
    )


def _one_more(rows: Sequence[Any], limits: Sequence[Limit], now: float) -> list[dict[str, Any]]:
    ahead_by_key, counted = {row.hash: row.expires - now for row in rows}, []
    for limit in limits:
        ahead, most = max(ahead_by_key.get(limit.key, 0), 0), limit.at_once * limit.seconds_each
        if ahead > most + SKEW_SECONDS:  # It was counted by a clock that has since been put right.
            ahead = 0
        if ahead > most - limit.seconds_each / 2:
            raise TooManyAttempts("too many attempts: wait a minute, or use a login link")
        expires = now + ahead + limit.seconds_each
        counted.append({"hash": limit.key, "kind": KIND, "expires": expires})
    return counted


def _network(client: str, ipv4_bits: int, ipv6_bits: int) -> str:
    try:
        bits = ipv6_bits if ":" in client else ipv4_bits
        return str(ipaddress.ip_network((client, bits), strict=False))
    except ValueError:
        return ""
