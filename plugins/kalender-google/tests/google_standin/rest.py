"""The Calendar REST API."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from google_standin import discovery, feed, times
from google_standin.errors import require
from google_standin.store import OWNER
from google_standin.view import shown


def paged(google, items, key, size, token):
    """With `google.empty_pages`, every other page is empty and still has a next one."""
    first, filler = int((token or "0").rstrip("+")), (token or "").endswith("+")
    if google.empty_pages and not filler:
        return {"nextPageToken": f"{first}+"}
    last = first + min(size, google.page_size)
    page = {key: items[first:last]} if items[first:last] else {}
    return page | ({"nextPageToken": str(last)} if last < len(items) else {})


class Rest:
    def __init__(self, google):
        self.google, self.store = google, google.store

    def answer(self, request):
        scopes = self.google.oauth.scopes(request.headers)
        path = request.path.removeprefix("/calendar/v3/")
        method, where = discovery.resolve(request.method, path, request.query, request.body)
        require(scopes & set(method["scopes"]), "Scopes", 403, "insufficientPermissions")
        handler = getattr(self, method["id"].removeprefix("calendar.").replace(".", "_"))
        if "calendarId" in where:
            where["calendar"] = self.store.calendar(
                where.pop("calendarId"), request.method != "GET"
            )
        if "eventId" in where:
            where["event"] = where["calendar"].find(where.pop("eventId"))
            etag = where["event"]["etag"]
            require(request.headers.get("if-match", etag) == etag, "", 412, "conditionNotMet")
        answer = handler(request.query, request.body, **where)
        if answer is None:
            return 204, None
        fields = request.query.get("fields")
        return 200, discovery.select(answer, fields, method) if fields else answer

    def calendarList_list(self, query, body):
        entries = [
            {"id": each.id, "timeZone": each.zone, "accessRole": each.role}
            | {"conferenceProperties": {"allowedConferenceSolutionTypes": ["hangoutsMeet"]}}
            | ({"summary": each.summary} if each.summary else {})
            | ({"primary": True} if each.id == OWNER else {})
            for each in self.store.calendars.values()
            if query.get("showHidden") == "true" or not each.hidden
        ]
        return self._page(entries, query, 100, 250)

    def calendars_insert(self, query, body):
        """A name that is taken makes a second calendar."""
        require(body.get("summary"), "Missing summary", reason="required")
        made = self.google.add_calendar(body["summary"], zone=body.get("timeZone", "UTC"))
        return {"kind": "calendar#calendar", "id": made} | body

    def events_list(self, query, body, calendar):
        head = {"kind": "calendar#events", "timeZone": calendar.zone, "accessRole": calendar.role}
        if query.get("singleEvents") == "true":
            require(not {"syncToken", "iCalUID"} & query.keys(), "Not modelled by the stand-in")
            page = self._events(calendar, calendar.expanded(*_span(query)), query)
        elif "iCalUID" in query and "syncToken" not in query:
            events = [
                each
                for each in calendar.events.values()
                if each["iCalUID"] == query["iCalUID"]
                and (each["status"] != "cancelled" or "recurringEventId" in each)
            ]
            page = self._events(calendar, events, query)
        else:
            page = feed.page(self.google, calendar, query)
        if self.google.odd_items and "nextPageToken" not in page:
            page["items"] = [*page.get("items", ()), *self.google.odd_items]
        return head | page

    def events_instances(self, query, body, calendar, event):
        found = calendar.instances(event)
        if text := query.get("originalStart"):
            wanted = times.read({"dateTime" if "T" in text else "date": text})
            found = [each for each in found if times.read(each["originalStartTime"]) == wanted]
        if query.get("showDeleted") != "true":
            found = [each for each in found if each["status"] != "cancelled"]
        return self._events(calendar, found, query)

    def events_get(self, query, body, calendar, event):
        return shown(calendar, event)

    def events_insert(self, query, body, calendar):
        event = shown(calendar, self.store.insert(calendar, _taken(body, query), _send(query)))
        if self.google.slow_conferences and "conferenceData" in event:
            request = body["conferenceData"]["createRequest"] | {
                "status": {"statusCode": "pending"}
            }
            event["conferenceData"] = {"createRequest": request}
            del event["hangoutLink"]
        return event

    def events_patch(self, query, body, calendar, event):
        return shown(calendar, self.store.patch(calendar, event, _taken(body, query), _send(query)))

    def events_delete(self, query, body, calendar, event):
        self.store.delete(calendar, event, _send(query))

    def events_move(self, query, body, calendar, event):
        destination = self.store.calendar(query["destination"], True)
        return shown(destination, self.store.move(calendar, event, destination, _send(query)))

    def freebusy_query(self, query, body):
        since, until = _span(body)
        require(until - since <= timedelta(90), "The range is too long", reason="timeRangeTooLong")
        calendars = {}
        for number, item in enumerate(body["items"]):
            calendar = self.google.people.get(item["id"]) or self.store.calendars.get(item["id"])
            if number >= 50 or not calendar:
                reason = "tooManyCalendarsRequested" if calendar else "notFound"
                calendars[item["id"]] = {"busy": [], "errors": [{"reason": reason}]}
                continue
            events = calendar.expanded(since, until)
            busy = [e for e in events if e.get("transparency") != "transparent"]
            calendars[item["id"]] = {"busy": [_period(calendar, e, since, until) for e in busy]}
        return {"calendars": calendars}

    def _events(self, calendar, events, query):
        page = self._page(events, query, 250, 2500)
        return (
            page | {"items": [shown(calendar, e) for e in page["items"]]}
            if "items" in page
            else page
        )

    def _page(self, items, query, usual, most):
        size = min(int(query.get("maxResults", usual)), most)
        return paged(self.google, items, "items", size, query.get("pageToken"))


def _span(query):
    span = [
        datetime.fromisoformat(query[k]) if k in query else None for k in ("timeMin", "timeMax")
    ]
    require(all(each.tzinfo for each in span if each), "Bad Request")
    require(None in span or span[0] < span[1], "The range is empty", reason="timeRangeEmpty")
    return span


def _period(calendar, event, since, until):
    zone = ZoneInfo(calendar.zone)
    start, end = (times.instant(times.read(event[edge]), zone) for edge in ("start", "end"))
    edges = {"start": max(start, since), "end": min(end, until)}
    return {key: f"{when.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" for key, when in edges.items()}


def _taken(body, query):
    """Without their parameters, conferences, attachments and labels are ignored in silence."""
    ignored = set() if query.get("conferenceDataVersion") == "1" else {"conferenceData"}
    ignored |= set() if query.get("supportsAttachments") == "true" else {"attachments"}
    ignored |= {"colorId" if query.get("eventLabelVersion") == "1" else "eventLabelId"}
    return {key: value for key, value in body.items() if key not in ignored}


def _send(query):
    return query.get("sendUpdates", "none")
