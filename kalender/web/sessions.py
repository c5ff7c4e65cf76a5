"""How the owner gets into the console: a one-time link or a password, and then a session."""

import asyncio
import secrets
import unicodedata
from typing import Any, Literal

from cryptography.exceptions import InvalidKey
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from sqlalchemy import ColumnElement, and_, delete, insert, select

from kalender.app import Gateway
from kalender.errors import OwnerError
from kalender.gate.accesses import token_hash
from kalender.store.tables.web import owner_keys as keys
from kalender.store.tables.web import owner_password as passwords
from kalender.web import attempts
from kalender.web.expiry import disposable, is_current

SESSION_SECONDS = 14 * 86_400
BROWSER_SECONDS = 400 * 86_400
"""For how long a browser that has logged in is known. None keeps a cookie longer."""
_SHORTEST_PASSWORD = 12
# The second recommended option of RFC 9106.
_HASH_COST: dict[str, Any] = {"iterations": 3, "lanes": 4, "memory_cost": 65_536}

_Kind = Literal["link", "session", "browser"]
_LIFETIMES = {"link": 15 * 60, "session": SESSION_SECONDS, "browser": BROWSER_SECONDS}


async def login_link(gateway: Gateway, address: str) -> str:
    """An address that logs one browser in, within 15 minutes."""
    return f"{address.rstrip('/')}/login?key={await _new_key(gateway, 'link')}"


async def set_password(gateway: Gateway, password: str | None) -> None:
    """Set the password, or with None remove it. Either way, every browser is logged out."""
    stored = []
    if password is not None:
        if len(password.strip()) < _SHORTEST_PASSWORD:
            raise OwnerError(f"a password needs at least {_SHORTEST_PASSWORD} characters")
        argon = Argon2id(salt=secrets.token_bytes(16), length=32, **_HASH_COST)
        hashed = await asyncio.to_thread(argon.derive_phc_encoded, _as_typed_anywhere(password))
        stored = [insert(passwords).values(id="owner", hash=hashed)]
    await gateway.store.write(
        delete(keys).where(keys.c.kind.in_(["session", attempts.KIND])), delete(passwords), *stored
    )


def has_password(gateway: Gateway) -> bool:
    return bool(gateway.store.read(select(passwords.c.id)))


def link_works(gateway: Gateway, key: str) -> bool:
    return bool(gateway.store.read(select(keys).where(_valid(gateway, "link", key))))


async def use_link(gateway: Gateway, key: str) -> None:
    """Use a login link up, or raise `OwnerError`."""
    if not await gateway.store.write(delete(keys).where(_valid(gateway, "link", key))):
        raise OwnerError("this link has been used or has expired")


async def check_password(
    gateway: Gateway, password: str, client: str = "", browser: str = ""
) -> None:
    """Raise `OwnerError` unless it is right. It counts first, so parallel guesses gain nothing."""
    stored = gateway.store.read(select(passwords.c.hash))
    if not stored:
        raise OwnerError("no password is set")
    known = bool(gateway.store.read(select(keys).where(_valid(gateway, "browser", browser))))
    limits = attempts.limits_for(client, browser, known=known)
    await attempts.count(gateway.store, limits, gateway.clock())
    try:
        typed = _as_typed_anywhere(password)
        await asyncio.to_thread(Argon2id.verify_phc_encoded, typed, stored[0].hash)
    except InvalidKey:
        raise OwnerError("that is not the password") from None
    await attempts.take_back(gateway.store, limits)


async def remember_browser(gateway: Gateway, browser: str) -> None:
    """Know a browser by a secret of its own. That lets nobody in, but has its own attempts."""
    row = {"kind": "browser", "expires": gateway.clock() + BROWSER_SECONDS}
    new = gateway.store.upsert(keys).values(hash=token_hash(browser), **row)
    await gateway.store.write(new.on_conflict_do_update(index_elements=["hash"], set_=row))


async def new_session(gateway: Gateway, root: str) -> str:
    """A session's key. The other functions take it with `root` before it."""
    return await _new_key(gateway, "session", root)


def is_logged_in(gateway: Gateway, session: str, within: float = SESSION_SECONDS) -> bool:
    """With `within`, only if the login was at most that many seconds ago."""
    recent = keys.c.expires >= gateway.clock() + SESSION_SECONDS - within
    return bool(gateway.store.read(select(keys).where(_valid(gateway, "session", session), recent)))


async def log_out(gateway: Gateway, session: str) -> None:
    await gateway.store.write(delete(keys).where(_valid(gateway, "session", session)))


async def _new_key(gateway: Gateway, kind: _Kind, prefix: str = "") -> str:
    key, now = secrets.token_hex(24), gateway.clock()
    row = {"hash": token_hash(prefix + key), "kind": kind, "expires": now + _LIFETIMES[kind]}
    await gateway.store.write(
        delete(keys).where(keys.c.hash.in_(disposable(keys.c.hash, keys.c.expires, now))),
        insert(keys).values(row),
    )
    return key


def _valid(gateway: Gateway, kind: _Kind, key: str) -> ColumnElement[bool]:
    current = is_current(keys.c.expires, gateway.clock(), _LIFETIMES[kind])
    return and_(keys.c.hash == token_hash(key), keys.c.kind == kind, current)


def _as_typed_anywhere(password: str) -> bytes:
    """Keyboards compose accents differently, and a paste may bring spaces along."""
    return unicodedata.normalize("NFKC", password).strip().encode(errors="replace")
