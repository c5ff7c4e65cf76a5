"""The console's map: each page, with the forms that are below it."""

from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from kalender.errors import OwnerError
from kalender.web.console import (
    accesses,
    accounts,
    consent,
    finding,
    history,
    login,
    machine,
    maintenance,
    notices,
    pending,
    setup,
    syncs,
    week,
)
from kalender.web.console.request import ConsoleRequest, Site
from kalender.web.console.site import Handler, page_routes

_PAGES: dict[str, tuple[Handler, dict[str, Handler]]] = {
    "/logout": (login.show, {"": login.log_out}),
    "/authorize": (consent.authorize, {}),
    "/consent": (consent.show, {"": consent.decide}),
    "/": (week.show, {}),
    "/search": (finding.show_search, {}),
    "/free": (finding.show_free, {}),
    "/preferences": (finding.show_preferences, {"": finding.save_preferences}),
    "/accesses": (accesses.overview, {}),
    "/accesses/new": (accesses.new, {"": accesses.create}),
    "/accesses/{id}": (
        accesses.show,
        {
            "": accesses.save,
            "/client": machine.connect,
            "/mask": accesses.save_mask,
            "/link": accesses.issue_link,
            "/link/revoke": accesses.revoke_link,
            "/token": accesses.issue_token,
            "/revoke": accesses.revoke,
        },
    ),
    "/setup": (setup.show, {"": setup.begin}),
    "/setup/{setup}": (setup.show_settings, {"": setup.log_in}),
    "/setup/{setup}/login/{id}": (setup.show_login, {"": accounts.follow_login}),
    "/setup/{setup}/share": (setup.show_sharing, {"": setup.finish}),
    "/setup/{setup}/done": (setup.show_outcome, {}),
    "/accounts": (accounts.overview, {}),
    "/providers/{provider}": (accounts.show_form, {"": accounts.submit}),
    "/accounts/{account}": (
        accounts.show,
        {
            "/calendar": accounts.customise,
            "/calendars": accounts.add_calendar,
            "/remove": accounts.remove,
        },
    ),
    "/accounts/{account}/login": (accounts.show_form, {"": accounts.submit}),
    "/logins/{id}": (accounts.show_login, {"": accounts.follow_login}),
    "/pending": (pending.overview, {}),
    "/pending/{id}": (pending.show, {"/approve": pending.approve, "/reject": pending.reject}),
    "/notices": (
        notices.show,
        {"": notices.add, "/test": notices.send_test, "/remove": notices.remove},
    ),
    "/maintenance": (
        maintenance.show,
        {"/backup": maintenance.download_backup, "/key": maintenance.rotate_key},
    ),
    "/service": (
        machine.show_service,
        {"": machine.install_service, "/remove": machine.uninstall_service},
    ),
    "/log": (history.log, {}),
    "/changes": (
        history.changes,
        {
            "/undo": history.undo_change,
            "/retry": history.retry_change,
            "/dismiss": history.dismiss_change,
        },
    ),
    "/feedback": (history.feedback, {}),
    "/syncs": (syncs.overview, {"": syncs.add, "/clean": syncs.clean}),
    "/syncs/{id}": (
        syncs.show,
        {
            "": syncs.change,
            "/run": syncs.run,
            "/pause": syncs.pause,
            "/keep": syncs.keep,
            "/resume": syncs.resume,
            "/remove": syncs.remove,
        },
    ),
}


async def _missing(request: ConsoleRequest) -> Response:
    return request.page("problem", status=404, error=OwnerError("there is no such page"), lost=True)


def console_routes(site: Site) -> list[BaseRoute]:
    pages = page_routes(site, "/login", login.show, {"": login.log_in}, public=True)
    for path, (show, forms) in _PAGES.items():
        pages += page_routes(site, path, show, forms)
    return [
        Route("/static/grid.css", week.grid_stylesheet),
        Mount("/static", StaticFiles(packages=[("kalender.web", "static")])),
        Mount("/c/{secret}", routes=[*pages, *page_routes(site, "/{rest:path}", _missing, {})]),
        *pages,
    ]
