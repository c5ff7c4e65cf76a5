"""Logins and setups that are under way. They outlast a request, and live in this process."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel
from starlette.datastructures import FormData

from kalender.accounts.login import PendingLogin, begin_login
from kalender.accounts.plugins import Provider
from kalender.actions.owner.setup import Draft, Outcome, Tried
from kalender.errors import OwnerError
from kalender.provider import Credentials, LoginMethod
from kalender.store import new_id

_KEPT_SECONDS = 15 * 60

Origin = tuple[dict[str, str], FormData]
"""The path's parameters and the form with which a login began."""


@dataclass(frozen=True, slots=True)
class ProviderLogin:
    """A login that waits for the owner, and the task that then uses its credentials."""

    pending: PendingLogin
    method: LoginMethod
    task: asyncio.Task[Any]
    origin: Origin


@dataclass
class SetupState:
    """How far one setup has come. Until its `outcome`, it is nowhere but here."""

    id: str
    draft: Draft
    access: str
    """The name of an access whose assistant sent the owner here."""
    failure: Exception | None = None
    """Why the address alone was not enough."""
    tried: Tried | None = None
    logins: int = 0
    """How many have worked. A page that lists the calendars of an earlier one is stale."""
    outcome: Outcome | None = None
    finishing: asyncio.Lock = field(default_factory=asyncio.Lock)


class ProviderLogins:
    def __init__(self) -> None:
        self.setups: dict[str, SetupState] = {}
        self._logins: dict[str, ProviderLogin] = {}

    async def begin(
        self,
        provider: Provider,
        settings: BaseModel,
        chosen: str,
        save: Callable[[Credentials], Awaitable[object]],
        origin: Origin,
    ) -> str:
        """Return the login's id once it has a link to show. It calls `save` by itself."""
        methods = provider.info.login_methods
        method = next((each for each in methods if each == chosen), methods[0])
        login_id, loop = new_id(), asyncio.get_running_loop()
        begun: asyncio.Future[PendingLogin] = loop.create_future()

        async def log_in() -> object:
            async with begin_login(provider, settings, method) as pending:
                begun.set_result(pending)
                return await save(await pending.credentials())

        def forget_later(done: asyncio.Task[Any]) -> None:
            if not done.cancelled():
                done.exception()  # Nobody may come to look, and that is not worth a log line.
            loop.call_later(_KEPT_SECONDS, self._logins.pop, login_id, None)

        task = asyncio.create_task(log_in())
        task.add_done_callback(forget_later)
        either: list[asyncio.Future[Any]] = [begun, task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not begun.done():
            await task  # Raises what kept it from beginning.
        self._logins[login_id] = ProviderLogin(begun.result(), method, task, origin)
        return login_id

    def get(self, login_id: str) -> ProviderLogin:
        if login_id not in self._logins:
            raise OwnerError("this login has ended, or began in another process: start it again")
        return self._logins[login_id]

    async def close(self) -> None:
        tasks = [login.task for login in self._logins.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
