"""Grants: the owner's consent, from its code through each pair of tokens to its end.

A grant has one row among its access's tokens. Each trade replaces that row's hash, on condition
that it is still the one read, so of two processes that hold the same code or refresh token
exactly one replaces it.
"""

import json
import secrets
from dataclasses import dataclass
from typing import Any, NoReturn

from mcp.server.auth.provider import AuthorizationParams, TokenError
from mcp.shared.auth import OAuthToken
from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from kalender.app import Gateway
from kalender.gate.access import Access
from kalender.gate.accesses import new_token, token_hash
from kalender.store.tables.core import tokens
from kalender.store.tables.web import oauth_grants as grants
from kalender.web.expiry import disposable, is_current
from kalender.web.oauth.clients import approving, row_id

CODE_SECONDS = 300
TOKEN_SECONDS = 3600
IDLE_SECONDS = 90 * 86_400
GRACE_SECONDS = 90
"""Clients send one refresh for each of their parallel calls, and over a minute apart."""

_MOST_REMEMBERED = 50


class AuthorizationRequest(AuthorizationParams):
    """An authorization request that has passed its checks."""

    client_id: str


@dataclass(frozen=True, slots=True)
class Grant:
    """One consent, as it is stored. All its secrets are hashes."""

    code: str
    token: str
    refresh: str | None
    access: str
    asked: AuthorizationRequest
    used: dict[str, float]
    """The latest refresh tokens that were traded, and when."""


class Grants:
    def __init__(self, gateway: Gateway) -> None:
        self._store = gateway.store
        self._clock = gateway.clock
        self._accesses = gateway.accesses

    async def begin(self, access: Access, asked: AuthorizationRequest) -> str:
        """Record the owner's consent, and return its code."""
        code, placeholder, now = secrets.token_urlsafe(32), token_hash(new_token()), self._clock()
        expired = disposable(grants.c.token, grants.c.expires, now)
        await self._store.write(
            delete(tokens).where(tokens.c.hash.in_(expired)),
            approving(asked.client_id),
            insert(tokens).values(hash=placeholder, access=access.id, expires=0),
            insert(grants).values(
                code=token_hash(code),
                client=row_id(asked.client_id),
                token=placeholder,
                request=asked.model_copy(update={"state": None}).model_dump_json(),
                expires=now + CODE_SECONDS,
            ),
        )
        return code

    def by_code(self, code: str) -> Grant | None:
        # A traded code is found for as long as its grant, so that its reuse is noticed.
        current = is_current(grants.c.expires, self._clock(), CODE_SECONDS)
        return self._find(
            grants.c.code == token_hash(code), current | grants.c.refresh.is_not(None)
        )

    def by_token(self, token: str) -> Grant | None:
        return self._find(grants.c.token == token_hash(token))

    def by_refresh_token(self, token: str) -> Grant | None:
        """The token's grant, also once it has been replaced: that is how reuse is noticed."""
        return self._find(grants.c.family == token_hash(_family(token)))

    async def trade_code(self, grant: Grant) -> OAuthToken:
        """The first tokens. A second use ends the grant."""
        token, refresh = new_token(), f"kalr_{secrets.token_hex(16)}.{secrets.token_urlsafe(32)}"
        if not (grant.refresh is None and await self._replace(grant, token, refresh)):
            await self._end_as_reused(grant)
        return OAuthToken(access_token=token, refresh_token=refresh, expires_in=TOKEN_SECONDS)

    async def trade_refresh_token(self, grant: Grant, used: str) -> OAuthToken:
        """The next tokens. A second use ends the grant, unless it is within `GRACE_SECONDS`.

        The next tokens follow from the used one and the secret key, so that every process can
        give them again without storing them.
        """
        self._store.check_key()  # Another process may have rotated it.
        vault = self._store.vault
        token = f"kal_{vault.secret_digest('next token', used)}"
        refresh = f"{_family(used)}.{vault.secret_digest('next refresh token', used)}"
        first = grant.refresh == token_hash(used) and await self._replace(grant, token, refresh)
        if not (first or self._just_used(grant, used)):
            await self._end_as_reused(grant)
        return OAuthToken(access_token=token, refresh_token=refresh, expires_in=TOKEN_SECONDS)

    async def end(self, grant: Grant) -> None:
        # Again until it is gone, since another process may replace the token in between.
        while present := self._find(grants.c.code == grant.code):
            await self._store.write(delete(tokens).where(tokens.c.hash == present.token))

    def _just_used(self, grant: Grant, refresh: str) -> bool:
        present = self._find(grants.c.code == grant.code)  # Another process may have been first.
        traded = present.used.get(token_hash(refresh)) if present else None
        return traded is not None and abs(self._clock() - traded) <= GRACE_SECONDS

    async def _end_as_reused(self, grant: Grant) -> NoReturn:
        await self.end(grant)
        raise TokenError("invalid_grant", "this was used before, so the grant has ended")

    async def _replace(self, grant: Grant, token: str, refresh: str) -> bool:
        """Give the grant new tokens, or return False if it has moved on since it was read."""
        if not self._accesses.active(grant.access):
            raise TokenError("invalid_grant", "the access has expired")
        now = self._clock()
        used = dict(list(grant.used.items())[-_MOST_REMEMBERED:])
        if grant.refresh:
            used[grant.refresh] = now

        def replace(db: Connection) -> bool:
            new = {"hash": token_hash(token), "expires": now + TOKEN_SECONDS}
            if not db.execute(update(tokens).where(tokens.c.hash == grant.token), new).rowcount:
                return False
            hashes = {"family": token_hash(_family(refresh)), "refresh": token_hash(refresh)}
            this = update(grants).where(grants.c.code == grant.code)
            db.execute(this.values(expires=now + IDLE_SECONDS, used=json.dumps(used), **hashes))
            return True

        return await self._store.transact(replace)

    def _find(self, *conditions: ColumnElement[bool]) -> Grant | None:
        query = select(grants, tokens.c.access).join_from(grants, tokens)
        rows = self._store.read(query.where(*conditions, grants.c.expires > self._clock()))
        return _grant(rows[0]) if rows else None


def _grant(row: Any) -> Grant:
    asked = AuthorizationRequest.model_validate_json(row.request)
    return Grant(row.code, row.token, row.refresh, row.access, asked, json.loads(row.used or "{}"))


def _family(refresh_token: str) -> str:
    return refresh_token.partition(".")[0]
