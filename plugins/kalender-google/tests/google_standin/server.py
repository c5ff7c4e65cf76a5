"""The stand-in as a test sees it, and the HTTP server in front of it."""

import copy
import json
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from google_standin import times
from google_standin.errors import Refusal
from google_standin.mcp_server import McpServer
from google_standin.oauth import CLIENT_ID, CLIENT_SECRET, OAuth
from google_standin.rest import Rest
from google_standin.store import OWNER, Calendar, Store
from google_standin.view import shown

_ALL_SCOPES = (
    "calendar.calendarlist.readonly",
    "calendar.events",
    "calendar.events.freebusy",
    "calendar.app.created",
)


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: object

    @property
    def tool(self):
        return self.body["params"]["name"] if self.path.startswith("/mcp/") else None


class StandIn:
    """The account of `OWNER`, whose primary calendar has that address as its id."""

    page_size = 2500
    empty_pages = False
    reports_dropped = True
    """Whether the changes since a sync token show an exception that was dropped as cancelled."""
    sync_epoch = bytes_sent = 0
    slow_conferences = False
    odd_items = ()
    """Sent as they are at the end of each list of events from the REST API."""
    asks_approval = True
    """Whether the MCP server asks before it deletes, or invites anyone outside example.com."""
    guards_reading = False
    """Whether it also asks before it shows events that others organise."""
    mcp_refusal = ""
    """What the MCP server says to every call of a project or client that may not use it."""
    structured = error_details = True
    streams = False
    """Whether the MCP server answers as an event stream."""

    def __init__(self, url):
        self.url, self.store, self.oauth = url, Store(), OAuth()
        self.mails, self.requests, self.people = self.store.mails, [], {}
        self.lock, self._faults = threading.RLock(), []

    def settings(self, route="api"):
        return {
            "client_id": CLIENT_ID,
            "client_secret": CLIENT_SECRET,
            "route": route,
            "auth_url": f"{self.url}/o/oauth2/v2/auth",
            "token_url": f"{self.url}/token",
            "api_url": f"{self.url}/calendar/v3/",
            "mcp_url": f"{self.url}/mcp/v1",
        }

    def credentials(self, scopes=_ALL_SCOPES):
        return self.oauth.credentials(scopes)

    def expire_access_tokens(self):
        self.oauth.access_tokens.clear()

    def expire_sync_tokens(self):
        self.sync_epoch += 1

    def clear(self, calendar=OWNER):
        """Forget all events of a calendar, deleted ones too."""
        with self.lock:
            self.store.calendars[calendar].events.clear()
            self.store.calendars[calendar].dropped.clear()
            self.expire_sync_tokens()

    def checkpoint(self):
        """Returns a function that puts all calendars back as they are now."""
        saved = copy.deepcopy(self.store.calendars)

        def rewind():
            with self.lock:
                self.store.calendars = copy.deepcopy(saved)
                self.expire_sync_tokens()

        return rewind

    def revoke(self):
        self.oauth.access_tokens.clear()
        self.oauth.refresh_tokens.clear()

    def add_calendar(self, summary, role="owner", id=None, **more):
        """Returns its id."""
        calendar_id = id or f"c{len(self.store.calendars)}@group.calendar.google.com"
        self.store.calendars[calendar_id] = Calendar(calendar_id, summary, role, **more)
        return calendar_id

    def add(self, title, start, end, calendar=OWNER, **properties):
        """Store an event, with further properties as the REST API names them. Returns its id."""
        with self.lock:
            target = self.people.get(calendar) or self.store.calendar(calendar)
            zone = getattr(start.tzinfo, "key", "UTC") if isinstance(start, datetime) else None
            edges = {"start": times.write(start, zone), "end": times.write(end, zone)}
            return self.store.put(target, {"summary": title} | edges | properties)["id"]

    def invite(self, title, start, end, organizer="bob@example.org", calendar=OWNER, **properties):
        guests = [
            {"email": organizer, "organizer": True, "responseStatus": "accepted"},
            {"email": calendar, "responseStatus": "needsAction"},
        ]
        theirs = {"organizer": {"email": organizer}, "creator": {"email": organizer}}
        return self.add(title, start, end, calendar, **theirs | {"attendees": guests} | properties)

    def invite_partway(self, title, start, end, rule, skipped):
        """Invite the owner to a series but for its first dates. Its master cannot be read."""
        with self.lock:
            calendar = self.store.calendar(OWNER)
            master = calendar.events.pop(self.invite(title, start, end, recurrence=[rule]))
            for instance in calendar.instances(master)[skipped:]:
                self.store.put(calendar, instance)

    def add_busy(self, address, start, end):
        """Someone else's time, known only to a free/busy query."""
        self.people.setdefault(address, Calendar(address, None, "freeBusyReader"))
        self.add("", start, end, address)

    def edit(self, event_id, calendar=OWNER, **properties):
        """Change an event as the owner would in Google's app."""
        with self.lock:
            target = self.store.calendar(calendar)
            self.store.patch(target, target.find(event_id), properties, "none")

    def move(self, event_id, start, end):
        zone = getattr(start.tzinfo, "key", "UTC") if isinstance(start, datetime) else None
        blank = dict.fromkeys(("date", "dateTime", "timeZone"))
        edges = {"start": blank | times.write(start, zone), "end": blank | times.write(end, zone)}
        self.edit(event_id, **edges)

    def remove(self, event_id, calendar=OWNER):
        with self.lock:
            target = self.store.calendar(calendar)
            self.store.delete(target, target.find(event_id), "none")

    def events(self, calendar=OWNER, window=None):
        """The live occurrences, as the REST API shows them, in start order."""
        with self.lock:
            target = self.store.calendar(calendar)
            span = (window.padded().start, window.padded().end) if window else ()
            found = [shown(target, each) for each in target.expanded(*span)]
        return sorted(found, key=lambda each: str(times.read(each["start"])))

    def fail(self, status, reason="backendError", *, when=None, count=1, headers=None, body=None):
        """Refuse the next `count` calendar requests for which `when(request)` holds."""
        reply = status, Refusal(status, reason).body if body is None else body, headers or {}
        self._faults += [(when, lambda carry_out: reply)] * count

    def answer_tool(self, result):
        """Give the next call of an MCP tool this result."""

        def reply(carry_out):
            return 200, {"jsonrpc": "2.0", "id": self.requests[-1].body["id"], "result": result}, {}

        self._faults.append((None, reply))

    def drop_reply(self, when=None):
        """Carry out the next such request, and hang up without an answer."""
        self._faults.append((when, lambda carry_out: carry_out() and None))

    def double(self, when=None):
        """Carry out the next such request twice, and give the second answer."""
        self._faults.append((when, lambda carry_out: carry_out() and carry_out()))

    def before(self, action, when=None):
        """Run `action` just before the next such request is carried out."""
        self._faults.append((when, lambda carry_out: (action(), carry_out())[1]))

    def answer(self, request):
        with self.lock:
            self.requests.append(request)
            for fault in self._faults if request.path.startswith(("/calendar", "/mcp")) else ():
                when, effect = fault
                if when is None or when(request):
                    self._faults.remove(fault)
                    return effect(lambda: self._carry_out(request))
            return self._carry_out(request)

    def _carry_out(self, request):
        try:
            if request.path == "/o/oauth2/v2/auth":
                return 302, None, {"location": self.oauth.authorize(request.query)}
            if request.path == "/token":
                return *self.oauth.token(request.body), {}
            if request.path not in ("/mcp/v1", "/mcp/v1self"):
                return *Rest(self).answer(request), {}
            status, message = McpServer(self).answer(request)
        except Refusal as refusal:
            return refusal.status, refusal.body, {}
        if self.streams and status == 200:
            stream = f": ping\r\n\r\nevent: message\r\ndata: {json.dumps(message)}\r\n\r\n"
            return status, stream.encode(), {"content-type": "text/event-stream"}
        return status, message, {}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        text = self.rfile.read(int(headers.get("content-length", 0))).decode()
        is_json = headers.get("content-type", "").startswith("application/json")
        body, url = json.loads(text) if is_json else dict(parse_qsl(text)), urlsplit(self.path)
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), headers, body)
        reply = self.server.google.answer(request)
        if reply is None:
            self.close_connection = True
            return
        status, content, extra = reply
        if not isinstance(content, bytes):
            content = b"" if content is None else json.dumps(content).encode()
        self.server.google.bytes_sent += len(content)
        with suppress(ConnectionError):
            self.send_response(status)
            usual = {"content-type": "application/json", "content-length": len(content)}
            for name, value in (usual | extra).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve

    def log_message(self, *arguments):
        """Tests look at `StandIn.requests` instead."""


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def running():
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.google = StandIn(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.google
        finally:
            server.shutdown()
