"""The form that shapes an access, on its own page, for a new one, and for a consent."""

from contextlib import AsyncExitStack

from starlette.datastructures import FormData

from kalender.accounts.records import KnownCalendar
from kalender.actions.owner.accesses import configure, parse_expiry, parse_mask
from kalender.errors import OwnerError
from kalender.gate.access import Access, Share
from kalender.gate.masks import EVERY, Mask
from kalender.web.console.request import ConsoleRequest

_Fields = list[tuple[str, str]]

_PRESETS = {
    "Find times": ("busy", (), {"past": "7d", "ahead": "8w"}),
    "Working hours": (
        "title",
        (),
        {"past": "30d", "ahead": "14d", "hours": "09:00-17:00", "weekdays": "mon-fri"},
    ),
    "Manage, but ask me": ("details", ("create", "change"), {"ask": "risky"}),
}
"""Each is a level and permissions for every calendar of the owner's own, and further fields."""


def shareable(request: ConsoleRequest, access: Access | None = None) -> list[KnownCalendar]:
    """The calendars that exist, and those that are gone but still shared."""
    shared = access.shares if access else {}
    return [each for each in request.directory.calendars() if each.present or each.id in shared]


def new_form(request: ConsoleRequest) -> dict[str, object]:
    """What the template needs for a new access."""
    calendars = shareable(request)
    if "preset" in request.form:
        fields = [(name, str(value)) for name, value in request.form.multi_items()]
        typed = _without_preset(fields, _filled_by(request.value("filled"), calendars))
        chosen = request.value("preset")
        filled = _with_preset(typed, _filled_by(chosen, calendars))
        request.form = FormData([*filled, ("filled", chosen)])
    return {"calendars": calendars, "presets": list(_PRESETS)}


def _with_preset(fields: _Fields, preset: _Fields) -> _Fields:
    """What the preset overwrites is kept as `typed:NAME`. It adds to permissions and to `ask`."""
    if ("ask", "always") in fields:
        preset = [field for field in preset if field[0] != "ask"]
    single = {name for name, _ in preset if not name.startswith("may:")}
    kept = [(f"typed:{n}" if n in single or (n, v) in preset else n, v) for n, v in fields]
    return [*kept, *preset]


def _without_preset(fields: _Fields, preset: _Fields) -> _Fields:
    """What was typed before the preset and since. `ask` stays, as a permission to write may."""
    standing = [field for field in preset if field in fields and field[0] != "ask"]
    restored = {f"typed:{name}": name for name, _ in standing}
    kept = ((restored.get(n, n), v) for n, v in fields if (n, v) not in standing)
    return [(n, v) for n, v in kept if not n.startswith(("typed:", "preset", "filled"))]


def _filled_by(preset: str, calendars: list[KnownCalendar]) -> _Fields:
    if preset not in _PRESETS:
        return []
    level, permissions, fields = _PRESETS[preset]
    filled = list(fields.items())
    for calendar in (each for each in calendars if not each.of):
        filled.append((f"level:{calendar.id}", level))
        filled += [(f"may:{calendar.id}", permission) for permission in permissions]
    return filled


def sent_shares(request: ConsoleRequest, access: Access | None = None) -> list[Share]:
    """The shares as they are now with the owner's edits, less permissions that cannot apply."""
    shares = []
    for calendar in shareable(request, access):
        old = access.shares.get(calendar.id) if access else None
        had = old.permissions if old else frozenset()
        level = request.merged(f"level:{calendar.id}", old.level if old else "")
        permissions = set(request.merged_list(f"may:{calendar.id}", had))
        if level != "details":
            permissions.discard("change")
        if not calendar.writable:
            permissions &= {"private", *had}
        if level:
            shares.append(Share.parse(calendar, [level, *permissions]))
    return shares


def sent_mask(request: ConsoleRequest, stored: Mask) -> Mask:
    return parse_mask(
        words=request.merged_list("words", stored.words),
        hours=request.merged("hours", stored.hours_text),
        weekdays=request.merged("weekdays", stored.weekdays_text),
        fields=request.merged_list("fields", stored.fields),
    )


async def create_access(request: ConsoleRequest) -> Access:
    """Make it whole or not at all. It has no token meanwhile, so nobody sees it half narrowed."""
    accesses, mask = request.gateway.accesses, sent_mask(request, Mask())
    access = await accesses.create(request.value("name"), [])
    try:
        await accesses.set_masks(access, {EVERY: mask})
        await change_access(request, access)
    except OwnerError:
        await accesses.revoke(access)
        raise
    return accesses.named(access.name)


async def change_access(request: ConsoleRequest, access: Access) -> None:
    """Save all that was edited, or nothing. The shares come last, so a failure grants nothing."""
    accesses, shares = request.gateway.accesses, sent_shares(request, access)
    directory, last_day = request.directory, request.edited("last_day")
    expires = parse_expiry((last_day or "").strip() or "never", request.now)
    typed = {name: request.edited(name) for name in ("past", "ahead", "note", "ask")}
    # Only at busy does the form show a calendar's name and id.
    calendars = [c for c in directory.calendars() if request.value(f"level:{c.id}") == "busy"]
    async with AsyncExitStack() as undo:  # Only storing a slug shows whether it is taken.
        for calendar in calendars:
            if (slug := request.edited(f"slug:{calendar.id}")) is not None:
                await directory.customise(calendar, slug=slug)
                old = calendar.calendar_id.partition("/")[2]
                undo.push_async_callback(directory.customise, calendar, slug=old)
        await configure(accesses, access, **typed)
        undo.pop_all()
    for calendar in calendars:
        if (name := request.edited(f"title:{calendar.id}")) is not None:
            await directory.customise(calendar, name=name)
    if last_day is not None:
        await accesses.set_expiry(access, expires)
    await accesses.share(access, shares, only=True)
