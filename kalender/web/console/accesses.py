"""Accesses: what each may see, how to connect it, and ending it."""

from urllib.parse import urlencode

from starlette.responses import Response

from kalender.actions.owner import syncs
from kalender.actions.owner.accesses import (
    create_link,
    hidden_events,
    read_only_notes,
    usable_access,
    watching_tool_lists,
)
from kalender.errors import OwnerError
from kalender.gate.masks import EVERY, Mask
from kalender.sync import manage
from kalender.web.console import machine, sharing
from kalender.web.console.request import ConsoleRequest
from kalender.web.console.week import read_week


async def overview(request: ConsoleRequest) -> Response:
    accesses = request.gateway.accesses.all()
    shared = {calendar for access in accesses for calendar in access.shares}
    calendars = [c for c in request.directory.calendars() if c.present or c.id in shared]
    return request.page("accesses", accesses=accesses, calendars=calendars)


async def new(request: ConsoleRequest) -> Response:
    return request.page("access_new", form=sharing.new_form(request))


async def create(request: ConsoleRequest) -> Response:
    access = await sharing.create_access(request)
    return request.redirect(
        f"/accesses/{access.id}", "The access is made. Connect an assistant below."
    )


async def show(request: ConsoleRequest) -> Response:
    access = request.access("id")
    week = await read_week(request, access)
    masked = [c for c in request.directory.calendars() if c.id in {*access.shares, *access.masks}]
    masks = {EVERY: "Every calendar"} | {calendar.id: calendar.calendar_id for calendar in masked}
    return request.page(
        "access",
        access=access,
        calendars=sharing.shareable(request, access),
        masks=[(key, name, access.masks.get(key, Mask())) for key, name in masks.items()],
        syncs=manage.of_access(request.gateway.accounts, access.id),
        fetches=request.gateway.log.calls(access=access.name, tool="link", limit=1),
        clients=machine.clients_here(request),
        week=week,
        hidden=await hidden_events(request.gateway.call_as(access), week.window)
        if request.gateway.accesses.active(access.id)
        else [],
    )


async def save(request: ConsoleRequest) -> Response:
    accesses, said = request.gateway.accesses, ["Saved."]
    with watching_tool_lists(accesses, said.append):
        await sharing.change_access(request, request.access("id"))
    return _back(request, *said, *read_only_notes(request.access("id").shares.values()))


async def save_mask(request: ConsoleRequest) -> Response:
    access, key = request.access("id"), request.value("mask")
    mask = sharing.sent_mask(request, access.masks.get(key, Mask()))
    await request.gateway.accesses.set_masks(access, {key: mask})
    return _back(request, "The mask is saved.")


async def issue_token(request: ConsoleRequest) -> Response:
    accesses, only = request.gateway.accesses, bool(request.value("only"))
    access = usable_access(accesses, request.access("id").name)
    token = await accesses.issue_token(access, only=only)
    return request.page("token", access=access, token=token, only=only)


async def issue_link(request: ConsoleRequest) -> Response:
    accesses = request.gateway.accesses
    access = usable_access(accesses, request.access("id").name)
    if access.link_created and not request.value("replace"):
        raise OwnerError("it has got a link meanwhile, which a new one would end")
    url = await create_link(accesses, access, request.address)
    return request.page("link", access=access, url=url)


async def revoke_link(request: ConsoleRequest) -> Response:
    await request.gateway.accesses.revoke_link(request.access("id"))
    return _back(request, "The link has stopped working.")


async def revoke(request: ConsoleRequest) -> Response:
    access = request.access("id")
    gateway = request.gateway
    fate: syncs.Fate = next(
        (each for each in syncs.FATES if each == request.value("syncs")), "stop"
    )
    said = await syncs.revoke(gateway.accounts, gateway.accesses, access, fate)
    return request.redirect("/accesses", " ".join([f"The access {access.name} is revoked.", *said]))


def _back(request: ConsoleRequest, *said: str) -> Response:
    """To the access's page, with the week that it showed."""
    day = urlencode({"day": request.value("day")})
    return request.redirect(f"/accesses/{request.value('id')}?{day}", " ".join(said))
