"""Graph's calendar routes."""

import base64
import re
import secrets
from datetime import date, datetime, timedelta
from urllib.parse import quote, unquote, urlencode

from microsoft_standin import schema
from microsoft_standin.identity import PERSONAL_TENANT
from microsoft_standin.items import instant, stamp
from microsoft_standin.wire import GraphError, Reply, invalid, not_found

_ANSWERS = {"accept": "accepted", "tentativelyAccept": "tentativelyAccepted", "decline": "declined"}
_ONLY_IF_SELECTED = ("originalStart", "singleValueExtendedProperties")
_BY_PROPERTY = (
    r"singleValueExtendedProperties/Any\(p: p/id eq '(?P<id>.+)' and p/value eq '(?P<value>.+)'\)"
)
_READ_ONLY = {"id", "type", "seriesMasterId", "originalStart", "onlineMeeting", "isOrganizer"}


def _without_types(value):
    """Graph does not keep the `@odata.type` that an SDK sends along."""
    if isinstance(value, dict):
        return {key: _without_types(item) for key, item in value.items() if key != "@odata.type"}
    return list(map(_without_types, value)) if isinstance(value, list) else value


class Graph:
    def __init__(self, mailbox, identity):
        self.mailbox, self.identity = mailbox, identity
        self.schedules = {}
        """Other people's (status, start, end), by address."""
        self.page_size = 1000
        self.empty_pages = False
        """Whether an empty page comes before each full one."""
        self.remembers_transactions = True
        self.expanded_size = 2
        """How many exceptions come with their series. The rest have pages of their own."""

    def answer(self, request):
        token = request.headers.get("authorization", "")[7:]
        scopes = self.identity.access_tokens.get(token)
        if scopes is None:
            raise GraphError(401, "InvalidAuthenticationToken")
        if token in self.identity.guest_tokens:
            raise GraphError(401, "AuthOMMissingRequiredPermissions")
        route = [unquote(segment) for segment in request.path.split("/")[2:]]
        if route == ["me", "calendar", "getSchedule"] and request.method == "POST":
            return self._schedule(request.json)
        if route == ["me", "calendars"] and request.method == "POST":
            return self._create_calendar(request, scopes)
        if route == ["me", "calendars"]:
            shown = list(self.mailbox.calendars.values())
            return self._page(request, shown, lambda c: {k: c[k] for k in c if k != "readable"})
        if route[:2] != ["me", "calendars"] or route[2] not in self.mailbox.calendars:
            raise not_found()
        calendar = self.mailbox.calendars[route[2]]
        may_write = calendar["canEdit"] and "Calendars.ReadWrite" in scopes
        if not calendar["readable"] or (request.method != "GET" and not may_write):
            raise GraphError(403, "ErrorAccessDenied")
        items = [item for item in self.mailbox.items.values() if item.calendar == calendar["id"]]
        match request.method, route[3:]:
            case "GET", ["calendarView"]:
                return self._view(request, items)
            case "GET", ["events"]:
                return self._list(request, items)
            case "POST", ["events"]:
                return self._create(request, calendar, items)
            case _, ["events", event_id, *action]:
                return self._event(request, *self._find(event_id), action)
        raise invalid("Unsupported request.")

    def _create_calendar(self, request, scopes):
        if "Calendars.ReadWrite" not in scopes:
            raise GraphError(403, "ErrorAccessDenied")
        schema.check(request.json, schema.model_named("Calendar"))
        name = request.json["name"]
        if name.lower() in (each["name"].lower() for each in self.mailbox.calendars.values()):
            raise GraphError(409, "ErrorFolderExists")
        # The id in the answer can differ from the one that is listed.
        return Reply(201, {"id": f"AQMk{self.mailbox.add_calendar(name)[4:]}", "name": name})

    def _event(self, request, item, day, action):
        match request.method, action:
            case "GET", []:
                return Reply(body=self._shown(request, item, day))
            case "PATCH", []:
                if request.headers.get("if-match", item.etag(day)) != item.etag(day):
                    raise GraphError(412, "ErrorIrresolvableConflict")
                self.mailbox.update(item, day, self._checked(request, {"transactionId"}))
                return Reply(body=self._shown(request, item, day))
            case "DELETE", []:
                self.mailbox.delete(item, day)
                return Reply(204)
            case "GET", ["instances"] if item.at(day)["recurrence"]:
                return self._view(request, [item])
            case "GET", ["exceptionOccurrences"]:
                return self._page(
                    request, list(item.exceptions), lambda d: self._exception(request, item, d)
                )
            case "GET", ["attachments"]:
                hidden = ("contentBytes",) if "$select" in request.query else ()
                files = item.files(day)
                return self._page(request, files, lambda f: {k: f[k] for k in f if k not in hidden})
            case "POST", ["attachments"]:
                schema.check(request.json, schema.model_named("FileAttachment"))
                size = len(base64.b64decode(request.json["contentBytes"]))
                item.attachments.append(request.json | {"id": secrets.token_hex(4), "size": size})
                item.touch()
                return Reply(201, item.attachments[-1])
            case "DELETE", ["attachments", file_id]:
                kept = [file for file in item.attachments if file["id"] != file_id]
                if kept == item.attachments:
                    raise not_found()
                item.attachments = kept
                item.touch()
                return Reply(204)
            case "POST", [answer] if answer in _ANSWERS:
                # The documentation spells these with a small first letter, and the SDK does not.
                body = {name[0].lower() + name[1:]: value for name, value in request.json.items()}
                slot = body.pop("proposedNewTime", None) if answer != "accept" else None
                if not set(body) <= {"sendResponse", "comment"}:
                    raise invalid("Unknown parameter.")
                if slot:
                    schema.check(slot, schema.model_named("TimeSlot"))
                self.mailbox.respond(item, day, _ANSWERS[answer], body, slot)
                return Reply(202)
        raise invalid("Unsupported request.")

    def _find(self, event_id):
        """In any calendar, whichever the path names."""
        series, _, day = event_id.removeprefix("moving").partition(".")
        item = self.mailbox.items.get(series)
        day = date.fromisoformat(day) if day else None
        if not item or (day and not (item.own["recurrence"] and day in item.days(day))):
            raise not_found()
        return item, day

    def _checked(self, request, refused=()):
        if request.headers.get("content-type") != "application/json":
            raise GraphError(415, "UnsupportedMediaType")
        schema.check(request.json, schema.model_named("Event"))
        if set(request.json) & {*_READ_ONLY, *refused}:
            raise invalid("A read-only property was sent.")
        return _without_types(request.json)

    def _create(self, request, calendar, items):
        body = self._checked(request)
        key = self.remembers_transactions and body.get("transactionId")
        item = next((item for item in items if key and item.own.get("transactionId") == key), None)
        if item and item.first_request != body:
            existing = {"@event.existingEventId": item.id}
            raise GraphError(400, "ErrorDuplicateTransactionId", **existing)
        item = item or self.mailbox.create(calendar["id"], body)
        return Reply(201, self._shown(request, item, None))

    def _list(self, request, items):
        condition = request.query.get("$filter")
        if condition == "type eq 'seriesMaster'":
            items = [item for item in items if item.own["recurrence"]]
        elif by_property := re.fullmatch(_BY_PROPERTY, condition or ""):
            wanted = by_property.groupdict()
            items = [item for item in items if wanted in item.own["singleValueExtendedProperties"]]
        elif condition:
            uid = re.fullmatch(r"iCalUId eq '(\w+)'", condition)
            if not uid:
                raise invalid("The filter is not supported.")
            items = [item for item in items if item.own["iCalUId"] == uid[1]]
        return self._page(request, items, lambda item: self._shown(request, item, None))

    def _view(self, request, items):
        if not {"startDateTime", "endDateTime"} <= set(request.query):
            raise invalid("This request requires a time window.")
        start, end = (
            datetime.fromisoformat(request.query[f"{k}DateTime"]) for k in ("start", "end")
        )
        if end - start > timedelta(1825):
            raise invalid("The range is too long.")
        found = [(item, day) for item in items for day in item.within(start, end)]
        return self._page(request, found, lambda pair: self._shown(request, *pair))

    def _page(self, request, found, show):
        top, skip = int(request.query.get("$top", 10)), int(request.query.get("$skip", 0))
        if not 1 <= top <= 1000:
            raise invalid("$top is out of range.")
        empty = self.empty_pages and request.query.get("after") != "empty"
        stop = skip if empty else skip + min(top, self.page_size)
        page = {"value": [show(one) for one in found[skip:stop]]}
        if stop < len(found):
            query = request.query | {"$skip": stop, "after": "empty" if empty else "full"}
            page["@odata.nextLink"] = f"{request.url}?{urlencode(query, quote_via=quote)}"
        return Reply(body=page)

    def _shown(self, request, item, day):
        whole, expand = item.shown(day, request), request.query.get("$expand", "")
        names = [name for name in whole if name not in _ONLY_IF_SELECTED]
        if selected := request.query.get("$select"):
            names = ["@odata.etag", "id", *selected.split(",")]
            if not set(names[1:]) <= set(schema.properties(schema.model_named("Event"))):
                raise GraphError(400, "RequestBroker--ParseUri")
        if whole["type"] == "seriesMaster":
            whole["cancelledOccurrences"] = [
                f"OID.{whole['id']}.{d}" for d in sorted(item.cancelled)
            ]
        shown = {name: whole.get(name) for name in names}
        if "exceptionOccurrences" in expand and day is None:
            if whole["type"] != "seriesMaster":
                raise invalid("Only a series has exceptions.")
            days = list(item.exceptions)[: self.expanded_size]
            shown["exceptionOccurrences"] = [self._exception(request, item, d) for d in days]
            if len(days) < len(item.exceptions):
                query = urlencode({"$select": selected, "$skip": len(days)})
                link = f"{request.url}/exceptionOccurrences?{query}"
                shown["exceptionOccurrences@odata.nextLink"] = link
        named = re.search(r"singleValueExtendedProperties\(\$filter=([^)]+)\)", expand)
        wanted = re.findall(r"(?:^| or )id eq '([^']+)'", named[1]) if named else ()
        stored = whole["singleValueExtendedProperties"]
        if found := [p for p in stored if p["id"] in wanted]:
            shown["singleValueExtendedProperties"] = [{**p, "id": p["id"].lower()} for p in found]
        return shown

    def _exception(self, request, item, day):
        """As its series lists it: without `originalStart`, even if that was selected."""
        names = {"@odata.etag", *request.query["$select"].split(",")} - {"originalStart"}
        return {name: value for name, value in item.shown(day, request).items() if name in names}

    def _schedule(self, body):
        package = "users.item.calendar.get_schedule"
        model = schema.model_named("GetSchedulePostRequestBody", package)
        schema.check(body, model)
        start, end = instant(body["startTime"]), instant(body["endTime"])
        if self.identity.tenant == PERSONAL_TENANT or len(body["schedules"]) > 20:
            raise invalid("Not supported.")
        if end - start >= timedelta(62):
            raise GraphError(400, "ErrorTimeIntervalTooBig")
        return Reply(body={"value": [self._person(a, start, end) for a in body["schedules"]]})

    def _person(self, address, start, end):
        def shown(moment):
            return {"dateTime": f"{stamp(moment)[:-1]}.0000000", "timeZone": "UTC"}

        if address.lower() not in self.schedules:
            return {"scheduleId": address, "error": {"responseCode": "ErrorMailRecipientNotFound"}}
        items = [
            {"status": status, "subject": "Secret", "start": shown(begins), "end": shown(ends)}
            for status, begins, ends in self.schedules[address.lower()]
            if begins < end and ends > start
        ]
        view = "2" if items else "0"
        return {"scheduleId": address, "availabilityView": view, "scheduleItems": items}
