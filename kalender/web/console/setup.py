"""Setting up, a page for each step: the address, the login, what to share, and the first week."""

import asyncio
import re
from dataclasses import replace
from zoneinfo import ZoneInfo, available_timezones

from starlette.datastructures import FormData
from starlette.responses import Response

from kalender.accounts import plugins
from kalender.accounts.discovery import tidy_address
from kalender.actions.owner import setup
from kalender.actions.owner.accounts import find_hints, provider_advice
from kalender.errors import OwnerError
from kalender.provider import Credentials
from kalender.settings import parse_time_zone, save_time_zone
from kalender.store import new_id
from kalender.web.console import settings_form
from kalender.web.console.provider_logins import SetupState
from kalender.web.console.request import FAILURES, ConsoleRequest
from kalender.web.console.week import read_week

_KEPT_SECONDS = 2 * 3600
"""Registering an app at a service takes its time."""

_PASSWORD_IN_LINK = re.compile(r"(://[^/:@]*):(?!\d+/)\S*@")


async def show(request: ConsoleRequest) -> Response:
    """The first step. A mail address that did not lead to a provider stays as the username."""
    error, zones = request.error, available_timezones() if _needs_zone(request) else ()
    return request.page(
        "setup",
        clues=error.clues if isinstance(error, setup.NotRecognised) else _clues(request),
        zones=sorted(zone for zone in zones if "/" in zone),
        has_accounts=not setup.is_first_visit(request.gateway.accounts),
        providers=sorted(plugins.installed()),
    )


async def begin(request: ConsoleRequest) -> Response:
    gateway, typed = request.gateway, request.value("address")
    # After an error the page shows the address again.
    request.form = FormData({**request.form, "address": _PASSWORD_IN_LINK.sub(r"\1@", typed)})
    zone = _typed_zone(request)
    chosen, clues = request.value("provider"), _clues(request)
    try:
        if chosen and typed.strip():
            clues = setup.Clues.of(tidy_address(typed), clues.mail)
        draft = await setup.find(gateway.accounts, chosen or typed, clues)
    except setup.NotRecognised as error:
        request.error = error
        return await show(request)
    if zone:
        save_time_zone(gateway.settings.home, zone)
        gateway.use_time_zone(zone)
        await gateway.accounts.reopen()
    states, state = request.site.logins.setups, SetupState(new_id(), draft, request.value("access"))
    states[state.id] = state
    asyncio.get_running_loop().call_later(_KEPT_SECONDS, states.pop, state.id)
    if not (draft.missing or draft.question or draft.provider.info.login_methods):
        try:
            return await _try(request, state, draft)
        except FAILURES as error:
            state.failure = error
    return request.redirect(f"/setup/{state.id}")


async def show_settings(request: ConsoleRequest) -> Response:
    state = _state(request)
    if state.outcome:
        return _next(request, state)
    draft = state.draft
    return request.page(
        "setup_login",
        error=request.error or state.failure,
        state=state,
        info=draft.provider.info,
        inputs=settings_form.inputs(draft.provider.info.settings, draft.values),
    )


async def log_in(request: ConsoleRequest) -> Response:
    """The settings are those that the form shows, so a password goes only where it says."""
    state = _state(request)
    if state.outcome:
        return _next(request, state)
    draft, state.failure = state.draft, None
    if draft.question and not request.value("agreed"):
        raise OwnerError("tick the box if you agree, or go back and give another address")
    values = {}
    for each in settings_form.inputs(draft.provider.info.settings, draft.values):
        typed = request.value(f"setting:{each.key}")
        if value := typed if typed.strip() else each.secret and draft.values.get(each.key):
            values[each.key] = value
    return await _try(request, state, replace(draft, values=values))


async def show_login(request: ConsoleRequest) -> Response:
    state, login = _state(request), request.site.logins.get(request.value("id"))
    if not login.task.done():
        return request.page("provider_login", login=login)
    try:
        login.task.result()
    except FAILURES as error:
        request.error, (_, request.form) = error, login.origin
        return await show_settings(request)
    return _next(request, state)


async def show_sharing(request: ConsoleRequest) -> Response:
    state = _state(request)
    if state.outcome or not state.tried:
        return _next(request, state)
    offer = _offer(request, state, state.tried)
    return request.page("setup_share", state=state, offer=offer, choices=setup.CHOICES)


async def finish(request: ConsoleRequest) -> Response:
    state = _state(request)
    async with state.finishing:
        if (tried := state.tried) and not state.outcome:
            if request.value("login") not in ("", str(state.logins)):
                request.form = FormData()
                raise OwnerError("you have logged in anew since: check these calendars")
            # An assistant that was not on the page, or was to get no entry there, has no yes.
            ticked, shared = request.form.getlist("assistant"), request.form.getlist("calendar")
            offered = _offer(request, state, tried).recipients
            recipients = [each for each in offered if f"{each.connects} {each.name}" in ticked]
            kept_back = [c.key for n, c in enumerate(tried.calendars) if str(n) not in shared]
            state.outcome = await setup.finish(
                request.gateway, tried, request.value("choice"), recipients, kept_back
            )
    return _next(request, state)


async def show_outcome(request: ConsoleRequest) -> Response:
    state, gateway = _state(request), request.gateway
    if not (outcome := state.outcome):
        return _next(request, state)
    account = request.directory.account(outcome.account.name)
    accesses = list(filter(None, (gateway.accesses.active(a.id) for a in outcome.accesses)))
    return request.page(
        "setup_done",
        outcome=outcome,
        accesses=accesses,
        week=await read_week(request, next(iter(accesses), None)),
        hints=await find_hints(gateway.accounts, account),
        advice=await provider_advice(gateway.accounts, account),
    )


async def _try(request: ConsoleRequest, state: SetupState, draft: setup.Draft) -> Response:
    accounts, provider = request.gateway.accounts, draft.provider
    settings = setup.settings_of(accounts, draft)

    async def keep(credentials: Credentials) -> None:
        tried = await setup.try_draft(accounts, draft, settings, credentials)
        _offer(request, state, tried)  # It may refuse the login.
        state.tried, state.logins = tried, state.logins + 1

    if not provider.info.login_methods:
        await keep({})
        return _next(request, state)
    origin = request.params, request.form
    login_id = await request.site.logins.begin(
        provider, settings, request.value("method"), keep, origin
    )
    return request.redirect(f"/setup/{state.id}/login/{login_id}")


def _offer(request: ConsoleRequest, state: SetupState, tried: setup.Tried) -> setup.Offer:
    """No client is connected to a demo, which is gone soon, nor to Claude Desktop's bundle."""
    connect = not (request.site.demo or hasattr(request.http.app.state, "browser"))
    return setup.offer(request.gateway, tried, state.access, connect=connect)


def _clues(request: ConsoleRequest) -> setup.Clues:
    return setup.Clues(request.value("mail"))


def _needs_zone(request: ConsoleRequest) -> bool:
    return "time_zone" not in request.gateway.settings.model_fields_set


def _typed_zone(request: ConsoleRequest) -> ZoneInfo | None:
    if not _needs_zone(request):
        return None
    if not request.value("time_zone").strip():
        raise OwnerError("give your time zone too")
    return parse_time_zone(request.value("time_zone"))


def _state(request: ConsoleRequest) -> SetupState:
    if state := request.site.logins.setups.get(request.value("setup")):
        return state
    raise OwnerError("this setup has ended, or began in another process: start it again")


def _next(request: ConsoleRequest, state: SetupState) -> Response:
    """To the first step that is not done."""
    step = "/done" if state.outcome else "/share" if state.tried else ""
    return request.redirect(f"/setup/{state.id}{step}")
