"""The owner's calendars and events, the rules for changing them, and the mail that this sends."""

import secrets
from datetime import UTC, datetime, time, timedelta
from typing import NamedTuple

from microsoft_standin.items import NEVER, Item, as_html, instant, stamp, teams_block, wall
from microsoft_standin.patterns import completed, days_until
from microsoft_standin.wire import GraphError, invalid

OWNER = "alice@example.com"
_SHAPE = ("start", "end", "isAllDay", "recurrence")
_DEFAULTS = {
    "subject": None,
    "body": "",
    "location": {"displayName": ""},
    "locations": [],
    "attendees": [],
    "categories": [],
    "isAllDay": False,
    "isCancelled": False,
    "isOrganizer": True,
    "showAs": "busy",
    "sensitivity": "normal",
    "importance": "normal",
    "isReminderOn": True,
    "reminderMinutesBeforeStart": 15,
    "hideAttendees": False,
    "responseRequested": True,
    "allowNewTimeProposals": True,
    "responseStatus": {"response": "organizer", "time": NEVER},
    "isOnlineMeeting": False,
    "onlineMeetingProvider": "unknown",
    "onlineMeeting": None,
    "recurrence": None,
    "singleValueExtendedProperties": [],
}


class Mail(NamedTuple):
    kind: str
    """invitation, update, cancellation, accepted, tentativelyAccepted or declined."""
    to: str
    subject: str
    comment: str = ""
    proposal: tuple[datetime, datetime] | None = None


def _addresses(own):
    return [a["emailAddress"]["address"] for a in own["attendees"] if own["isOrganizer"]]


class Mailbox:
    def __init__(self):
        self.calendars, self.items, self.mails = {}, {}, []
        self.discards_exceptions = True
        """Whether a new time or rule resets a series, as it does in Outlook."""
        self.makes_meetings = True

    def add_calendar(self, name, owner=OWNER, readable=True, **properties):
        """Returns the calendar's id."""
        calendar = {
            "id": f"AAMk{secrets.token_urlsafe(18)}/=",
            "name": name,
            "owner": {"name": owner.partition("@")[0].title(), "address": owner},
            "canEdit": True,
            "isDefaultCalendar": False,
            "isTallyingResponses": False,
            "allowedOnlineMeetingProviders": ["teamsForBusiness"],
            "defaultOnlineMeetingProvider": "teamsForBusiness",
            "readable": readable,
        }
        self.calendars[calendar["id"]] = calendar | properties
        return calendar["id"]

    def create(self, calendar, body):
        owner = {"emailAddress": self.calendars[calendar]["owner"]}
        now = stamp(datetime.now(UTC))
        blank = _DEFAULTS | {"organizer": owner, "createdDateTime": now}
        blank["iCalUId"] = f"040000008200E0{secrets.token_hex(16).upper()}"
        if not body.get("start") or not body.get("end"):
            raise invalid("An event needs a start and an end.")
        item = Item(calendar, blank | self._written(blank, body), first_request=body)
        self.items[item.id] = item
        self._mail("invitation", _addresses(item.own), item.own)
        return item

    def update(self, item, day, body):
        before = item.at(day)
        changes = self._written(before, body)
        if day:
            self._check_occurrence(item, day, changes)
            item.exceptions[day] = item.exceptions.get(day, {}) | changes
        else:
            item.own = item.own | changes
            if any(before[key] != item.own[key] for key in _SHAPE):
                self._reshape(item)
        item.touch(day)
        after = item.at(day)
        old, new = _addresses(before), _addresses(after)
        self._mail("invitation", [a for a in new if a not in old], after)
        self._mail("cancellation", [a for a in old if a not in new], after)
        if set(body) != {"attendees"}:
            self._mail("update", [a for a in new if a in old], after)

    def delete(self, item, day):
        self._mail("cancellation", _addresses(item.at(day)), item.at(day))
        if day:
            item.exceptions.pop(day, None)
            item.cancelled.add(day)
        else:
            del self.items[item.id]

    def respond(self, item, day, response, body, slot):
        own, send = item.at(day), body.get("sendResponse", True)
        if own["isOrganizer"] or (send and not own["responseRequested"]):
            raise invalid("Your request can't be completed.")
        if body.get("comment") and not send:
            raise GraphError(400, "ErrorInvalidParameter", "A comment needs sendResponse.")
        if slot and not (send and own["allowNewTimeProposals"]):
            raise GraphError(400, "ErrorInvalidParameter", "A new time cannot be proposed.")
        if send:
            proposal = slot and (instant(slot["start"]), instant(slot["end"]))
            organizer = own["organizer"]["emailAddress"]["address"]
            comment = body.get("comment", "")
            self.mails.append(Mail(response, organizer, own["subject"], comment, proposal))
        if response == "declined":
            self.delete(item, day)
            return
        status = {"response": response, "time": stamp(datetime.now(UTC))}
        answer = {
            "responseStatus": status,
            "showAs": "busy" if response == "accepted" else "tentative",
        }
        (item.exceptions.setdefault(day, {}) if day else item.own).update(answer)
        item.touch(day)

    def _written(self, before, body):
        """What a create or a patch stores, with the properties that follow from it."""
        changes = dict(body, lastModifiedDateTime=stamp(datetime.now(UTC)))
        if "body" in body:
            changes["body"] = as_html(body["body"])
        if "location" in body:
            changes["locations"] = [body["location"]] if body["location"]["displayName"] else []
        elif "locations" in body:
            names = "; ".join(place["displayName"] for place in body["locations"])
            changes["location"] = {"displayName": names}
        if "attendees" in body:
            unanswered = {"type": "required", "status": {"response": "none", "time": NEVER}}
            changes["attendees"] = [unanswered | attendee for attendee in body["attendees"]]
        if extended := body.get("singleValueExtendedProperties"):
            merged = {p["id"]: p for p in before["singleValueExtendedProperties"] + extended}
            changes["singleValueExtendedProperties"] = list(merged.values())
        if body.get("recurrence"):
            changes["recurrence"] = completed(body["recurrence"])
            start = (before | changes)["start"]
            changes["recurrence"]["range"].setdefault("recurrenceTimeZone", start["timeZone"])
        self._check_times(before | changes, body)
        return changes | self._meeting(before, changes)

    def _meeting(self, before, changes):
        if before["isOnlineMeeting"]:
            if before["onlineMeeting"]["joinUrl"] in changes.get("body", before["body"]):
                kept = ("isOnlineMeeting", "onlineMeetingProvider")
                return {key: before[key] for key in kept if key in changes}
            return {"isOnlineMeeting": False, "onlineMeeting": None}
        if not changes.get("isOnlineMeeting"):
            return {}
        if not self.makes_meetings:
            return {"isOnlineMeeting": False, "onlineMeetingProvider": "unknown"}
        url = f"https://teams.example/l/meetup-join/{secrets.token_hex(8)}"
        body = changes.get("body", before["body"]) + teams_block(url)
        return {"onlineMeeting": {"joinUrl": url}, "body": body}

    def _check_times(self, own, body):
        start, end, recurrence = own["start"], own["end"], own["recurrence"]
        if "isAllDay" in body and not {"start", "end"} <= set(body):
            raise invalid("isAllDay needs start and end.")
        if wall(start).tzinfo or wall(end).tzinfo or instant(end) < instant(start):
            raise GraphError(400, "ErrorPropertyValidationFailure")
        midnights = wall(start).time() == wall(end).time() == time()
        if own["isAllDay"] and not (midnights and start["timeZone"] == end["timeZone"]):
            raise invalid("An all-day event runs from midnight to midnight in one zone.")
        if recurrence:
            span = recurrence["range"]
            if (span["startDate"], span["recurrenceTimeZone"]) != (
                wall(start).date().isoformat(),
                start["timeZone"],
            ):
                raise GraphError(400, "ErrorPropertyValidationFailure")

    def _check_occurrence(self, item, day, changes):
        if "recurrence" in changes:
            raise invalid("An occurrence has no recurrence.")
        if "sensitivity" in changes:
            item.own["sensitivity"] = changes["sensitivity"]
            item.touch()
        if "start" in changes:
            moved = wall(changes["start"]).date()
            for other in item.days(max(day, moved) + timedelta(62)):
                taken = wall(item.at(other)["start"]).date()
                if (other < day and taken >= moved) or (other > day and taken <= moved):
                    raise GraphError(400, "ErrorOccurrenceCrossingBoundary")

    def _reshape(self, item):
        kept = set()
        if item.own["recurrence"] and not self.discards_exceptions:
            last = max([*item.exceptions, *item.cancelled, wall(item.own["start"]).date()])
            kept = set(days_until(item.own["recurrence"], last))
        item.exceptions = {day: own for day, own in item.exceptions.items() if day in kept}
        item.cancelled &= kept
        for own in item.exceptions.values():
            own.pop("attachments", None)

    def _mail(self, kind, addresses, own):
        self.mails += [Mail(kind, to, own["subject"]) for to in addresses if to != OWNER]
