"""What forms answered, so that one which is sent again acts once and gets the first answer.

An answer may hold a token or event text. It is encrypted with a secret that is not stored, and
that only the browser's own request gives again.
"""

import asyncio
from collections.abc import Awaitable, Callable

from sqlalchemy import Connection, delete, select, update
from starlette.responses import Response

from kalender.errors import OwnerError
from kalender.store import Store
from kalender.store.tables.web import form_results as results
from kalender.store.vault import Vault, fingerprint
from kalender.web.expiry import is_current

KEPT_SECONDS = 3600
_WAIT_SECONDS = 180


class Results:
    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self._store = store
        self._clock = clock

    async def once(
        self, secret: str, act: Callable[[], Awaitable[Response]]
    ) -> tuple[Response, bool]:
        """The answer for `secret`, and whether `act` gave it just now. A raise keeps none.

        While another request or process is at it, this waits for that one's answer.
        """
        vault = Vault(secret)
        this = results.c.id == fingerprint(secret)
        for _ in range(_WAIT_SECONDS * 10):
            if response := self.find(secret):
                return response, False
            if await self._claim(fingerprint(secret)):
                break
            await asyncio.sleep(0.1)
        else:
            raise OwnerError("this is still under way, or was cut off: look before you repeat it")
        try:
            response = await act()
        except Exception:
            await self._store.write(delete(results).where(this))
            raise
        answer = [response.status_code, response.headers.items(), bytes(response.body).decode()]
        await self._store.write(update(results).where(this).values(response=vault.seal(answer)))
        return response, True

    def find(self, secret: str) -> Response | None:
        vault = Vault(secret)
        current = is_current(results.c.expires, self._clock(), KEPT_SECONDS)
        query = select(results.c.response).where(results.c.id == fingerprint(secret), current)
        for row in self._store.read(query.where(results.c.response.is_not(None))):
            status, headers, body = vault.unseal(row.response)
            response = Response(body, status)
            response.raw_headers = [(name.encode(), value.encode()) for name, value in headers]
            return response
        return None

    async def _claim(self, key: str) -> bool:
        now = self._clock()
        row = self._store.upsert(results).values(id=key, expires=now + KEPT_SECONDS)
        outdated = delete(results).where(~is_current(results.c.expires, now, KEPT_SECONDS))

        def claim(db: Connection) -> bool:
            db.execute(outdated)
            return db.scalar(row.on_conflict_do_nothing().returning(results.c.id)) is not None

        return await self._store.transact(claim)
