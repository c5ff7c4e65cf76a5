"""The requests that write, made by msgraph-sdk's builders from its typed models.

The SDK is slow to import, so this module is loaded for the first write. Sending is left to
`Graph`: the SDK's own middleware would resend a POST, and sleep for minutes.
"""

import re
from base64 import b64decode
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from datetime import date, datetime
from typing import Any

import httpx
from kiota_abstractions.authentication import AnonymousAuthenticationProvider
from msgraph.generated.models.attendee import Attendee
from msgraph.generated.models.attendee_type import AttendeeType
from msgraph.generated.models.body_type import BodyType
from msgraph.generated.models.calendar import Calendar
from msgraph.generated.models.date_time_time_zone import DateTimeTimeZone
from msgraph.generated.models.day_of_week import DayOfWeek
from msgraph.generated.models.email_address import EmailAddress
from msgraph.generated.models.event import Event
from msgraph.generated.models.file_attachment import FileAttachment
from msgraph.generated.models.free_busy_status import FreeBusyStatus
from msgraph.generated.models.importance import Importance
from msgraph.generated.models.item_body import ItemBody
from msgraph.generated.models.location import Location
from msgraph.generated.models.online_meeting_provider_type import OnlineMeetingProviderType
from msgraph.generated.models.outlook_geo_coordinates import OutlookGeoCoordinates
from msgraph.generated.models.patterned_recurrence import PatternedRecurrence
from msgraph.generated.models.physical_address import PhysicalAddress
from msgraph.generated.models.recurrence_pattern import RecurrencePattern
from msgraph.generated.models.recurrence_pattern_type import RecurrencePatternType
from msgraph.generated.models.recurrence_range import RecurrenceRange
from msgraph.generated.models.recurrence_range_type import RecurrenceRangeType
from msgraph.generated.models.response_status import ResponseStatus
from msgraph.generated.models.response_type import ResponseType
from msgraph.generated.models.sensitivity import Sensitivity
from msgraph.generated.models.single_value_legacy_extended_property import (
    SingleValueLegacyExtendedProperty,
)
from msgraph.generated.models.time_slot import TimeSlot
from msgraph.generated.models.week_index import WeekIndex
from msgraph.generated.users.item.calendars.item.events.item.accept.accept_post_request_body import (  # noqa: E501
    AcceptPostRequestBody,
)
from msgraph.generated.users.item.calendars.item.events.item.decline.decline_post_request_body import (  # noqa: E501
    DeclinePostRequestBody,
)
from msgraph.generated.users.item.calendars.item.events.item.tentatively_accept.tentatively_accept_post_request_body import (  # noqa: E501
    TentativelyAcceptPostRequestBody,
)
from msgraph.graph_request_adapter import GraphRequestAdapter
from msgraph.graph_service_client import GraphServiceClient

from kalender_microsoft.graph import Json

# The type of each property that is not plain JSON. The SDK's own parser knows them too, but
# imports a thousand models for it, and turns a null into "no change".
_TYPES: dict[Any, dict[str, Callable[[Any], Any]]] = {
    Event: {
        "start": DateTimeTimeZone,
        "end": DateTimeTimeZone,
        "body": ItemBody,
        "location": Location,
        "locations": Location,
        "attendees": Attendee,
        "recurrence": PatternedRecurrence,
        "show_as": FreeBusyStatus,
        "sensitivity": Sensitivity,
        "importance": Importance,
        "online_meeting_provider": OnlineMeetingProviderType,
        "single_value_extended_properties": SingleValueLegacyExtendedProperty,
    },
    ItemBody: {"content_type": BodyType},
    Location: {"address": PhysicalAddress, "coordinates": OutlookGeoCoordinates},
    Attendee: {
        "type": AttendeeType,
        "email_address": EmailAddress,
        "status": ResponseStatus,
        "proposed_new_time": TimeSlot,
    },
    ResponseStatus: {"response": ResponseType, "time": datetime.fromisoformat},
    TimeSlot: {"start": DateTimeTimeZone, "end": DateTimeTimeZone},
    PatternedRecurrence: {"pattern": RecurrencePattern, "range": RecurrenceRange},
    RecurrencePattern: {
        "type": RecurrencePatternType,
        "days_of_week": DayOfWeek,
        "first_day_of_week": DayOfWeek,
        "index": WeekIndex,
    },
    RecurrenceRange: {
        "type": RecurrenceRangeType,
        "start_date": date.fromisoformat,
        "end_date": date.fromisoformat,
    },
    FileAttachment: {"content_bytes": b64decode},
}


class EventRequests:
    """Builds the requests that change one calendar's events, each as a `RequestInformation`."""

    def __init__(self, client: httpx.AsyncClient, calendar_id: str) -> None:
        self._events = _calendars(client).by_calendar_id(calendar_id).events

    def create(self, body: Json) -> Any:
        return self._events.to_post_request_information(_typed(Event, body))

    def patch(self, event_id: str, body: Json) -> Any:
        return self._events.by_event_id(event_id).to_patch_request_information(_typed(Event, body))

    def delete(self, event_id: str) -> Any:
        return self._events.by_event_id(event_id).to_delete_request_information()

    def attach(self, event_id: str, file: Json) -> Any:
        attachments = self._events.by_event_id(event_id).attachments
        return attachments.to_post_request_information(_typed(FileAttachment, file))

    def detach(self, event_id: str, file_id: str) -> Any:
        attachments = self._events.by_event_id(event_id).attachments
        return attachments.by_attachment_id(file_id).to_delete_request_information()

    def respond(
        self, event_id: str, response: str, comment: str, send: bool, proposal: Json | None
    ) -> Any:
        event = self._events.by_event_id(event_id)
        action, body = {
            "accepted": (event.accept, AcceptPostRequestBody),
            "tentative": (event.tentatively_accept, TentativelyAcceptPostRequestBody),
            "declined": (event.decline, DeclinePostRequestBody),
        }[response]
        answer = body(comment=comment or None, send_response=send)
        if proposal:
            times = {edge: proposal[edge] for edge in ("start", "end")}
            answer.proposed_new_time = _typed(TimeSlot, times)
        return action.to_post_request_information(answer)


def create_calendar(client: httpx.AsyncClient, name: str) -> Any:
    return _calendars(client).to_post_request_information(Calendar(name=name))


def _calendars(client: httpx.AsyncClient) -> Any:
    adapter = GraphRequestAdapter(AnonymousAuthenticationProvider(), client)
    return GraphServiceClient(request_adapter=adapter).me.calendars


def _typed(kind: Any, value: Any) -> Any:
    """`value`, which is JSON, as the SDK's model or enumeration `kind`."""
    if kind is None or value is None:
        return value
    if isinstance(value, list):
        return [_typed(kind, item) for item in value]
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return kind(value)
    model: Any = kind()
    known = {field.name for field in fields(kind)}
    for name, item in value.items():
        attribute = re.sub("([A-Z])", r"_\1", name.replace("@odata.", "odata_")).lower()
        if attribute in known:
            # Assigned, since the constructor would leave a null out of the request.
            setattr(model, attribute, _typed(_TYPES.get(kind, {}).get(attribute), item))
        else:
            model.additional_data[name] = item
    return model
