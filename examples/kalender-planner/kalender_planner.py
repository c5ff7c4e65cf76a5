"""A kalender provider that reads and writes a planner's JSON service."""

from contextlib import suppress
from datetime import date, datetime
from urllib.parse import quote
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field, SecretStr

from kalender.provider import Calendar, Capabilities, Conflict, Listing, ProviderInfo, hookimpl
from kalender.provider.http import check_status, new_client, send
from kalender.series import Item, SeriesState, Service, ServiceHooks

DETAILS = ("title", "description", "location", "busy", "visibility", "marker")
FLAGS = Capabilities(
    write=True,
    fields=frozenset({*DETAILS[1:], "recurrence"}),
    edit_recurrence=True,
    version_check=True,
    idempotent_create=True,
    restore=True,
    exports=True,
    imports=True,
    unattended=True,
)


class Settings(BaseModel):
    url: str = Field(description="The planner's address")
    token: SecretStr = Field(description="An API token")


def to_time(text, zone="UTC"):
    if "T" in text:
        return datetime.fromisoformat(text).astimezone(ZoneInfo(zone))
    return date.fromisoformat(text)


def to_item(data, id, version):
    start, end = (to_time(data[edge], data["zone"]) for edge in ("start", "end"))
    content = {name: data[name] for name in DETAILS if name in data}
    return Item(start, end, content, tuple(data["rules"]), id, version)


def to_series(data):
    id, version = data["id"], data["version"]
    dates = {to_time(at): own and to_item(own, id, version) for at, own in data["dates"].items()}
    return SeriesState(to_item(data, id, version), dates)


def to_json(item):
    times = {"start": item.start.isoformat(), "end": item.end.isoformat(), "zone": item.time_zone}
    return {**item.content, **times, "rules": item.recurrence}


class Planner(Service):
    def __init__(self, settings):
        self.url = settings.url.rstrip("/")
        token = settings.token.get_secret_value()
        self.client = new_client(headers={"authorization": f"Bearer {token}"})

    async def request(self, method, *path, body=None, version=None):
        url = "/".join([self.url, "events", *(quote(part, safe="") for part in path)])
        headers = {"if-match": version} if version else {}
        request = self.client.build_request(method, url, json=body, headers=headers)
        response = await send(self.client, request)
        check_status(response)
        return response

    async def read(self, id):
        return to_series((await self.request("GET", id)).json())

    async def create(self, item, key):
        with suppress(Conflict):  # An earlier attempt has made it.
            await self.request("POST", body=to_json(item) | {"id": key})
        return key

    async def patch(self, stored, wanted):
        await self.request("PUT", stored.id, body=to_json(wanted), version=stored.version)

    async def set_occurrence(self, series, slot, stored, wanted):
        path, version = (series.master.id, "dates", slot.isoformat()), series.master.version
        method, body = ("PUT", to_json(wanted)) if wanted else ("DELETE", None)
        await self.request(method, *path, body=body, version=version)

    async def delete(self, stored):
        await self.request("DELETE", stored.id, version=stored.version)


class Plugin(ServiceHooks):
    def service(self, session, calendar, notify):
        return session

    @hookimpl
    async def describe(self):
        return ProviderInfo(name="planner", api_version=1, settings=Settings, capabilities=FLAGS)

    @hookimpl
    async def open_account(self, settings):
        return Planner(settings)

    @hookimpl
    async def close_account(self, session):
        await session.client.aclose()

    @hookimpl
    async def list_calendars(self, session):
        await session.request("GET")  # So that no account is added with a wrong token.
        return [Calendar(key="planner", name="Planner", slug="planner", capabilities=FLAGS)]

    @hookimpl
    async def list_events(self, session, window):
        stored = map(to_series, (await session.request("GET")).json())
        return Listing(tuple(session.events(stored, window)))


plugin = Plugin()
