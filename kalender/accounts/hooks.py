"""Typed calls of one account's hooks. A crash or a result that does not fit is the plugin's bug."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, ParamSpec, TypedDict, TypeVar, cast, get_args

from pluggy import HookCaller

from kalender import logs
from kalender.accounts.plugins import PluginBug, Provider
from kalender.accounts.writes import Create, Delete, Move, Respond, Restore, Update, Write, Written
from kalender.errors import OwnerError
from kalender.provider import (
    AccountContext,
    Calendar,
    Delivery,
    Event,
    EventRef,
    Listing,
    ProviderError,
    Snapshot,
    Unsupported,
    WholeEvent,
    Window,
)

P = ParamSpec("P")
T = TypeVar("T")
_Check = Callable[[object], bool]


class _Place(TypedDict):
    session: Any
    calendar: Calendar


class AccountHooks:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._hooks = provider.hooks
        self._session: Any = None

    async def open(self, settings: Any, context: AccountContext, *, first_time: bool) -> None:
        hooks = self._hooks
        if first_time and "prepare_account" in self._provider.implemented:
            await self._call(_anything, hooks.prepare_account, settings=settings, context=context)
        self._session = await self._call(
            _anything, hooks.open_account, settings=settings, context=context
        )

    async def close(self) -> None:
        await self._call(_anything, self._hooks.close_account, session=self._session)

    async def list_calendars(self) -> list[Calendar]:
        """The calendars, with a `problem` for each whose flags the hooks cannot serve."""
        listed = await self._call(_all(Calendar), self._hooks.list_calendars, session=self._session)
        return [
            replace(each, problem=each.problem or self._provider.contradiction(each.capabilities))
            for each in listed
        ]

    async def create_calendar(self, name: str, key: str) -> Calendar:
        hook = self._hooks.create_calendar
        return await self._call(_one(Calendar), hook, session=self._session, name=name, key=key)

    async def list_events(self, calendar: Calendar, window: Window) -> Listing:
        def sound(result: object) -> bool:
            return isinstance(result, Listing) and _all(Event)(result.events)

        return await self._call(sound, self._hooks.list_events, **self._at(calendar), window=window)

    async def get_event(self, calendar: Calendar, ref: EventRef) -> Event:
        return await self._call(_one(Event), self._hooks.get_event, **self._at(calendar), ref=ref)

    async def list_exceptions(self, calendar: Calendar, ref: EventRef) -> Sequence[Event]:
        hook = self._hooks.list_exceptions
        return await self._call(_all(Event), hook, **self._at(calendar), ref=ref)

    async def snapshot_event(self, calendar: Calendar, ref: EventRef) -> Snapshot:
        hook = self._hooks.snapshot_event
        return await self._call(_one(Snapshot), hook, **self._at(calendar), ref=ref)

    async def export_event(self, calendar: Calendar, ref: EventRef) -> WholeEvent:
        hook = self._hooks.export_event
        return await self._call(_one(WholeEvent), hook, **self._at(calendar), ref=ref)

    async def free_busy(
        self, addresses: Sequence[str], window: Window
    ) -> Mapping[str, Sequence[tuple[datetime, datetime]]]:
        hook = self._hooks.free_busy
        return await self._call(
            _one(Mapping), hook, session=self._session, addresses=addresses, window=window
        )

    async def write(self, calendar: Calendar, write: Write) -> Written:
        hooks, at = self._hooks, self._at(calendar)
        match write:
            case Create(fields=fields, key=key) if write.exceptions or write.native:
                return await self._store(
                    hooks.import_event,
                    **at,
                    fields=fields,
                    exceptions=write.exceptions,
                    native=write.native,
                    key=key,
                )
            case Create(fields=fields, key=key, notify=notify):
                return await self._store(
                    hooks.create_event, **at, fields=fields, key=key, notify=notify
                )
            case Update():
                return await self._store(
                    hooks.update_event,
                    **at,
                    ref=write.ref,
                    scope=write.scope,
                    fields=write.fields,
                    version=write.version,
                    key=write.key,
                    notify=write.notify,
                    before=write.before,
                )
            case Delete():
                await self._call(
                    _anything,
                    hooks.delete_event,
                    **at,
                    ref=write.ref,
                    scope=write.scope,
                    version=write.version,
                    notify=write.notify,
                    before=write.before,
                )
                return Written()
            case Restore():
                return await self._store(
                    hooks.restore_event,
                    **at,
                    ref=write.ref,
                    snapshot=write.snapshot,
                    version=write.before.version if write.before else None,
                    key=write.key,
                    notify=write.notify,
                    before=write.before,
                )
            case Move():
                return await self._store(
                    hooks.move_event,
                    **at,
                    ref=write.ref,
                    destination=write.destination,
                    version=write.version,
                )
            case Respond():
                delivery = await self._call(
                    get_args(Delivery).__contains__,
                    hooks.respond_to_event,
                    **at,
                    ref=write.ref,
                    scope=write.scope,
                    response=write.response,
                    comment=write.comment,
                    proposal=write.proposal,
                    version=write.version,
                    notify=write.notify,
                )
                return Written(delivery=delivery)

    def _at(self, calendar: Calendar) -> _Place:
        return {"session": self._session, "calendar": calendar}

    async def _store(
        self, hook: Callable[P, Awaitable[Event]], *args: P.args, **kwargs: P.kwargs
    ) -> Written:
        return Written(await self._call(_one(Event), hook, *args, **kwargs))

    async def _call(
        self, sound: _Check, hook: Callable[P, Awaitable[T]], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call a hook once, and raise `PluginBug` unless its result is `sound`."""
        name = cast(HookCaller, hook).name
        if name not in self._provider.implemented:
            raise Unsupported("This calendar's provider cannot do that. Use the calendar's app.")
        what = self._provider.bug(f"its hook {name}")
        result = await catching_bugs(hook(*args, **kwargs), what)
        if not sound(result):
            raise PluginBug(f"{what} returned a {type(result).__name__} that does not fit")
        return result


async def catching_bugs(work: Awaitable[T], what: str) -> T:
    """Await plugin code, which may raise anything. `what` names it in the `PluginBug`."""
    try:
        return await work
    except (ProviderError, OwnerError, TimeoutError):
        raise
    except Exception as error:
        logs.crashed("a provider crashed", error)
        raise PluginBug(f"{what} raised {type(error).__name__}") from error


def _anything(_result: object) -> bool:
    return True


def _one(kind: type) -> _Check:
    return lambda result: isinstance(result, kind)


def _all(kind: type) -> _Check:
    return lambda result: isinstance(result, Collection) and all(map(_one(kind), result))
