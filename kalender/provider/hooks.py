"""The operations of a provider. All are async, and an implementation takes only what it needs.

`session` is whatever `open_account` returned, and `calendar` one that `list_calendars` gave.
Only `update_event`, `delete_event` and `respond_to_event` take a `scope`. For an event that does
not repeat it is always `series`.

Hooks run on the host's event loop, so blocking work belongs in a thread. The host owns gating,
reuse, deadlines and retries: a hook tries once, and raises the errors of this package.

After `Unavailable`, and after a crash, the host repeats a write with the same arguments. That must
do no harm: the hook finishes a write that had stopped halfway, and one that had landed answers as
it would have, or raises `Conflict` or `NotFound`. To find out how far it got, a hook of several
steps takes `before`: the snapshot from before the first attempt. That is None for an event that
was deleted, and may be None for a single event.
"""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any, Literal

import pluggy

from kalender.provider.account import (
    AccountContext,
    Credentials,
    Login,
    LoginMethod,
    ProviderInfo,
)
from kalender.provider.calendar import Calendar
from kalender.provider.event import Event, EventRef, Listing, Window
from kalender.provider.suggestion import Suggestion
from kalender.provider.writing import Delivery, Fields, Notify, Scope, Snapshot, WholeEvent

hookimpl = pluggy.HookimplMarker("kalender")
_hookspec = pluggy.HookspecMarker("kalender")(firstresult=True)


class Hooks:
    """Only `describe`, `open_account`, `list_calendars` and `list_events` are required."""

    @_hookspec
    async def describe(self) -> ProviderInfo:
        """Say what this provider is. It should not import a heavy SDK."""
        raise NotImplementedError

    @_hookspec
    async def recognise(self, text: str, look_up: bool) -> Suggestion | None:
        """Claim a mail address, link or path that the owner pasted, or return None.

        The host asks every provider without `look_up` first, when the hook must stay off the
        network. Unless one's claim is `KNOWN` it asks again with it: the hook may then ask DNS and
        the server that `text` names, for up to 10 seconds. A link may be a secret, so it goes to
        no other host. A look-up that fails is no error.
        """
        raise NotImplementedError

    @_hookspec
    async def suggest_settings(self, given: Mapping[str, str]) -> Suggestion | None:
        """Find required keys that the owner left out, from those that were `given`.

        It may take 10 seconds. What was given wins, and what is found is stored as if typed.
        """
        raise NotImplementedError

    @_hookspec
    async def advise(self, settings: Any) -> str:
        """What the owner should know before sharing such an account with an assistant, or ""."""
        raise NotImplementedError

    @_hookspec
    async def begin_login(self, settings: Any, method: LoginMethod, redirect_uri: str) -> Login:
        """Start a login. For `browser`, the host listens at `redirect_uri` or has it pasted."""
        raise NotImplementedError

    @_hookspec
    async def finish_login(
        self, settings: Any, login: Login, redirect: Mapping[str, str]
    ) -> Credentials:
        """Check the redirect's query and trade it for tokens. For `device`, wait for the owner."""
        raise NotImplementedError

    @_hookspec
    async def prepare_account(self, settings: Any, context: AccountContext) -> None:
        """Do what is needed once, when the account is added and before it is first opened."""
        raise NotImplementedError

    @_hookspec
    async def open_account(self, settings: Any, context: AccountContext) -> Any:
        """Return the session for the other hooks. It need not contact the service yet."""
        raise NotImplementedError

    @_hookspec
    async def close_account(self, session: Any) -> None:
        """Release what the session holds."""
        raise NotImplementedError

    @_hookspec
    async def list_calendars(self, session: Any) -> Sequence[Calendar]:
        """The account's calendars as they are now. The host calls this before it lists events."""
        raise NotImplementedError

    @_hookspec
    async def create_calendar(self, session: Any, name: str, key: str) -> Calendar:
        """Make an empty calendar that can be written to, and return it as it is then listed.

        `name` is one line of text, which no calendar of the account had when the host began.
        `key` is 32 random-looking hex digits. A repeat with the same `name` and `key` returns the
        calendar that the first call made.
        """
        raise NotImplementedError

    @_hookspec
    async def list_events(self, session: Any, calendar: Calendar, window: Window) -> Listing:
        """Every occurrence that overlaps the window, in any order.

        The host drops cancelled ones and those outside the window. Whatever could be in the
        window and cannot be read is a problem of the listing, never left out in silence.
        """
        raise NotImplementedError

    @_hookspec
    async def get_event(self, session: Any, calendar: Calendar, ref: EventRef) -> Event:
        """An event as it is at the service now, or for `ref.series` the series with its rule.

        Required for writing and responding.
        """
        raise NotImplementedError

    @_hookspec
    async def list_exceptions(
        self, session: Any, calendar: Calendar, ref: EventRef
    ) -> Sequence[Event]:
        """At least every live occurrence of the series `ref` that was edited on its own.

        The host checks each before a write that would touch it. Required for writing series.
        """
        raise NotImplementedError

    @_hookspec
    async def free_busy(
        self, session: Any, addresses: Sequence[str], window: Window
    ) -> Mapping[str, Sequence[tuple[datetime, datetime]]]:
        """Other people's busy times, by address. Leave out anyone whose time is not known."""
        raise NotImplementedError

    @_hookspec
    async def create_event(
        self, session: Any, calendar: Calendar, fields: Fields, key: str, notify: Notify
    ) -> Event:
        """Store a new event or series, and return it as stored.

        `key` is 32 random-looking hex digits. With `idempotent_create`, a repeat with the same
        key returns the event that the first made, and mails nobody again.
        """
        raise NotImplementedError

    @_hookspec
    async def update_event(
        self,
        session: Any,
        calendar: Calendar,
        ref: EventRef,
        scope: Scope,
        fields: Fields,
        version: str,
        key: str,
        notify: Notify,
        before: Snapshot | None,
    ) -> Event:
        """Change the given fields, keep all else, and return what `ref` names as stored.

        | `scope` | `ref` names | `version` is that of | `start` in `fields` is that of |
        | --- | --- | --- | --- |
        | `occurrence` | an occurrence | the occurrence | the occurrence |
        | `series` | the single event or series | the same | its first date |
        | `following` | an occurrence, not the first | its series | the new series |

        With `series`, the rule and the exceptions move along with `start`. With `following`, the
        series ends before `ref`, and a new one, made with `key` and returned, begins there.
        `before` is always of the whole event or series.

        Raise `Unsupported` if the service would change more than the scope, or lose exceptions.
        """
        raise NotImplementedError

    @_hookspec
    async def delete_event(
        self,
        session: Any,
        calendar: Calendar,
        ref: EventRef,
        scope: Scope,
        version: str,
        notify: Notify,
        before: Snapshot | None,
    ) -> None:
        """Remove what the scope names. `before` is always of the whole event or series.

        | `scope` | `ref` names | `version` is that of | what goes |
        | --- | --- | --- | --- |
        | `occurrence` | an occurrence | the occurrence | that one |
        | `series` | the single event or series | the same | all of it, with its exceptions |
        | `following` | an occurrence, not the first | its series | that one and all later ones |
        """
        raise NotImplementedError

    @_hookspec
    async def snapshot_event(self, session: Any, calendar: Calendar, ref: EventRef) -> Snapshot:
        """All of the single event or series `ref`, as it is now. Required for writing."""
        raise NotImplementedError

    @_hookspec
    async def restore_event(
        self,
        session: Any,
        calendar: Calendar,
        ref: EventRef,
        snapshot: Snapshot,
        version: str | None,
        key: str,
        notify: Notify,
        before: Snapshot | None,
    ) -> Event:
        """Put a snapshot back, whole, and return the single event or series as stored.

        `version` is that of a snapshot of what is there now, or None if it was deleted. Where the
        service cannot bring it back under its id, make it anew with `key`.
        """
        raise NotImplementedError

    @_hookspec
    async def export_event(self, session: Any, calendar: Calendar, ref: EventRef) -> WholeEvent:
        """All of the single event or series `ref`, for another calendar to store."""
        raise NotImplementedError

    @_hookspec
    async def import_event(
        self,
        session: Any,
        calendar: Calendar,
        fields: Fields,
        exceptions: Sequence[tuple[datetime | date, Fields]],
        native: str,
        key: str,
    ) -> Event:
        """Store an event or series from another calendar, whole or not at all, and return it.

        `fields` are as for `create_event`. Each exception is an occurrence's `original_start`,
        with its times and the fields in which it differs. Unless `native` is empty, store that
        instead: it is the export of a calendar with the same `native_format`. A repeat with the
        same `key` makes no second event. It has guests only if the calendar sends no mail.
        """
        raise NotImplementedError

    @_hookspec
    async def move_event(
        self, session: Any, calendar: Calendar, ref: EventRef, destination: str, version: str
    ) -> Event:
        """Move the single event or series `ref`, and return it as stored in its new calendar.

        `destination` is the key of another calendar of the account. The guests keep their
        invitations and their answers, and get no mail.
        """
        raise NotImplementedError

    @_hookspec
    async def respond_to_event(
        self,
        session: Any,
        calendar: Calendar,
        ref: EventRef,
        scope: Literal["occurrence", "series"],
        response: Literal["accepted", "declined", "tentative"],
        comment: str,
        version: str,
        notify: Notify,
        proposal: tuple[datetime, datetime] | None,
    ) -> Delivery:
        """Set the owner's own answer and nothing else, and have the organiser told.

        | `scope` | `ref` names | `version` is that of |
        | --- | --- | --- |
        | `occurrence` | an occurrence | the occurrence |
        | `series` | the single event or series | the same |

        With `notify` `none` the answer is only noted in the owner's calendar. `proposal` is the
        start and end that the owner would prefer. It comes only with the flag `propose`, for one
        date, and never with `accepted` or `none`.
        """
        raise NotImplementedError
