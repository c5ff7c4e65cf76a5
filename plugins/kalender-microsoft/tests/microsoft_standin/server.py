"""The stand-in as tests see it: an HTTP server, ways to seed it, and ways to make it fail."""

import json
import threading
import time
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, date, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from microsoft_standin.graph import Graph
from microsoft_standin.identity import CLIENT_ID, PERSONAL_TENANT, Identity
from microsoft_standin.items import NEVER, instant, zone_of
from microsoft_standin.mailbox import OWNER, Mailbox
from microsoft_standin.wire import GraphError, Reply, Request


@dataclass
class _Fault:
    method: str
    path: str
    reply: Reply | None
    landed: bool
    skip: int
    times: int
    twice: bool = False


class Microsoft:
    def __init__(self, url):
        self.url = url
        self.mailbox, self.identity = Mailbox(), Identity(url)
        self.graph = Graph(self.mailbox, self.identity)
        self.mails, self.requests = self.mailbox.mails, []
        self.settings = {"client_id": CLIENT_ID, "graph_url": f"{url}/v1.0", "login_url": url}
        self.add_calendar = self.mailbox.add_calendar
        self.calendar = self.add_calendar(
            "Calendar", isDefaultCalendar=True, isTallyingResponses=True
        )
        self.bytes_sent = 0
        self.delay = 0
        """Seconds that each request to Graph takes. A fifth at once is throttled."""
        self.before = lambda request: None
        """Called ahead of each request to Graph, to change something at the last moment."""
        self._faults, self._lock, self._slots = [], threading.RLock(), threading.Semaphore(4)

    def credentials(self, scope="Calendars.ReadWrite"):
        """What a login would have given."""
        kind = "personal" if self.identity.tenant == PERSONAL_TENANT else "work"
        expiry = str(int(time.time()) + 3600)
        return self.identity.issue(scope) | {"username": OWNER, "kind": kind, "expires_at": expiry}

    def add(
        self, subject, start, end, *, zone="UTC", calendar=None, pattern=None, span=None, **more
    ):
        """Store an event as Outlook would have, mailing nobody, and return its `Item`.

        Dates make it all-day. `pattern`, `span` (the range) and `more` are in Graph's own terms.
        """
        timed = isinstance(start, datetime)
        body = {"subject": subject, "isAllDay": not timed}
        for key, moment in (("start", start), ("end", end)):
            local = moment.astimezone(zone_of(zone)) if timed else moment
            body[key] = {"dateTime": f"{local:%Y-%m-%dT%H:%M:%S}", "timeZone": zone}
        if pattern:
            since = {"type": "noEnd", "startDate": body["start"]["dateTime"][:10]}
            body["recurrence"] = {
                "pattern": {"interval": 1} | pattern,
                "range": since | (span or {}),
            }
        with self._lock:
            sent = len(self.mails)
            item = self.mailbox.create(calendar or self.calendar, body | more)
            del self.mails[sent:]
        return item

    def invite(self, subject, start, end, *, organizer="bob@example.com", **more):
        """Put someone's invitation in the calendar, not yet answered."""
        invitation = {
            "isOrganizer": False,
            "organizer": {"emailAddress": {"name": "Organiser", "address": organizer}},
            "attendees": [{"emailAddress": {"name": "Alice", "address": OWNER}}],
            "responseStatus": {"response": "notResponded", "time": NEVER},
            "showAs": "tentative",
        }
        return self.add(subject, start, end, **invitation | more)

    @property
    def events(self):
        """The stored single events and series, each a dictionary of Graph's properties."""
        return [item.own for item in self.mailbox.items.values()]

    def fail(
        self,
        method="",
        path="",
        *,
        status=None,
        code="",
        body=None,
        headers=None,
        landed=False,
        skip=0,
        times=1,
    ):
        """Answer requests whose path holds `path` with `status`, or without one drop the line.

        With `landed` they are carried out first. The first `skip` that match go through.
        """
        reply = status and Reply(status, body or {"error": {"code": code}}, headers or {})
        self._faults.append(_Fault(method, path, reply, landed, skip, times))

    def double(self, method="", path="", *, skip=0):
        """Carry one request out twice, as a hop does that resends it, and give the second reply."""
        self._faults.append(_Fault(method, path, None, True, skip, 1, twice=True))

    def heal(self):
        """Forget the faults that are still to come."""
        self._faults.clear()

    def state(self, until=date(2032, 1, 1)):
        """Every occurrence as (calendar, start, end, subject, place, guests, files), sorted."""
        span = datetime(2000, 1, 1, tzinfo=UTC), datetime.combine(until, datetime.min.time(), UTC)
        return sorted(
            (
                item.calendar,
                *(instant(own[key]) for key in ("start", "end")),
                own["subject"] or "",
                own["location"]["displayName"],
                sorted(guest["emailAddress"]["address"] for guest in own["attendees"]),
                [file["name"] for file in item.files(day)],
            )
            for item in self.mailbox.items.values()
            for day in item.within(*span)
            for own in [item.at(day)]
        )

    def checkpoint(self):
        """Returns a function that puts the events back as they are now."""
        saved = deepcopy(self.mailbox.items)
        return lambda: setattr(self.mailbox, "items", deepcopy(saved))

    def answer(self, request):
        if not request.path.startswith("/v1.0/"):
            return self._with_faults(request, self.identity)
        self.requests.append(request)
        if not self._slots.acquire(blocking=False):
            return Reply(429, {"error": {"code": "ApplicationThrottled"}}, {"Retry-After": "1"})
        try:
            time.sleep(self.delay)
            self.before(request)
            return self._with_faults(request, self.graph)
        finally:
            self._slots.release()

    def _with_faults(self, request, service):
        with self._lock:
            fault = self._fault_for(request)
            if fault and not fault.landed:
                return fault.reply
            for _ in range(2 if fault and fault.twice else 1):
                try:
                    reply = service.answer(request)
                except GraphError as error:
                    reply = error.reply
            return fault.reply if fault and not fault.twice else reply

    def _fault_for(self, request):
        for fault in self._faults:
            if fault.times and fault.method in ("", request.method) and fault.path in request.path:
                fault.skip -= 1
                if fault.skip < 0:
                    fault.times -= 1
                    return fault
        return None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), headers, body)
        reply = self.server.microsoft.answer(request)
        if reply is None:
            self.close_connection = True
            return
        data = reply.body or b""
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        self.server.microsoft.bytes_sent += len(data)
        self.send_response(reply.status)
        usual = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in (usual | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_DELETE = _serve

    def log_message(self, *arguments):
        pass


@contextmanager
def running():
    """Serve an empty mailbox with one calendar on a free loopback port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.microsoft = Microsoft(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.microsoft
        finally:
            server.shutdown()
