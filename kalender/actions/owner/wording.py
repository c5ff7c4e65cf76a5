"""Numbers, times and events as the owner reads them, in a terminal or on a page."""

from dataclasses import asdict, astuple
from datetime import date, datetime, timedelta, tzinfo

from kalender.hours import weekday_names
from kalender.provider import Event, Person
from kalender.series.rule import Rule
from kalender.text import plain_text
from kalender.times import in_zone

_UNITS = {"DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year"}
_WORDED_PARTS = {"FREQ", "INTERVAL", "COUNT", "UNTIL", "BYDAY", "WKST"}
_PLACES = {1: "first", 2: "second", 3: "third", 4: "fourth", -1: "last"}


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" + "s" * (number != 1)


def quoted(text: str) -> str:
    """An event's text for a message, in marks that tell it from kalender's own words."""
    return "“" + text.replace("”", '"') + "”"


def format_minutes(minutes: int) -> str:
    """Such as `45 min`, `2 h` or `26 h 15 min`."""
    hours, rest = divmod(minutes, 60)
    return f"{hours} h {rest} min" if hours and rest else f"{hours} h" if hours else f"{rest} min"


def format_reminder(minutes: int) -> str:
    """Such as `1 day before`, in the largest unit that fits."""
    units = {"week": 7 * 1440, "day": 1440, "hour": 60, "minute": 1}
    unit = next(unit for unit, size in units.items() if minutes % size == 0)
    side = "before" if minutes > 0 else "after"
    return f"{counted(abs(minutes) // units[unit], unit)} {side}" if minutes else "at the start"


def format_day(moment: date) -> str:
    return f"{moment:%a} {moment.day} {moment:%b %Y}"


def format_clock(moment: date) -> str:
    """Such as `09:30`, or `02:30 CEST` in an hour that a clock change repeats."""
    if (
        isinstance(moment, datetime)
        and len({moment.replace(fold=n).utcoffset() for n in (0, 1)}) > 1
    ):
        return f"{moment:%H:%M %Z}"
    return f"{moment:%H:%M}"


def format_span(start: datetime | date, end: datetime | date, zone: tzinfo) -> str:
    """An event's or slot's time in `zone`. An all-day event's `end` is the day after its last."""
    start, end = in_zone(start, zone), in_zone(end, zone)
    if isinstance(start, datetime) and isinstance(end, datetime):
        end_day = "" if end.date() == start.date() else f"{format_day(end)}, "
        return f"{format_day(start)}, {format_clock(start)} to {end_day}{format_clock(end)}"
    last = end - timedelta(1)
    return format_day(start) + (f" to {format_day(last)}" if last > start else ", all day")


def format_person(who: Person) -> str:
    return f"{who.name} <{who.email}>" if who.name and who.email else who.name or who.email


def event_facts(event: Event | None, zone: tzinfo) -> dict[str, str]:
    """All that a write can change of an event, by the name under which it is shown."""
    if event is None:
        return {}
    marks = (not event.busy and "free", event.visibility != "default" and event.visibility)
    guests = (f"{format_person(a)} ({a.response.replace('_', ' ')})" for a in event.attendees)
    reminders = [format_reminder(each.minutes) for each in event.reminders or ()]
    rights = asdict(event.guest_permissions) if event.guest_permissions else {}
    may = (
        f"{n.replace('_', ' ')}: {'yes' if v else 'no'}" for n, v in rights.items() if v is not None
    )
    where = astuple(event.working_location) if event.working_location else ()
    return {
        "Title": event.title,
        "Type": "" if event.kind == "default" else event.kind.replace("_", " "),
        "When": format_span(event.start, event.end, zone),
        "Time zone": event.time_zone,
        "Repeats": "\n".join(format_recurrence(line, zone) for line in event.recurrence),
        "Location": event.location,
        "Working location": ", ".join(filter(None, where)),
        "Conference": event.conference_url,
        "Attendees": "\n".join(guests),
        "Guests may": ", ".join(may),
        "Reminders": "\n".join(reminders),
        "Attachments": "\n".join(f"{a.title} {a.url}".strip() for a in event.attachments),
        "Colour": event.color,
        "Marked": ", ".join(mark for mark in marks if mark),
        "Description": plain_text(event.description),
    }


def format_recurrence(line: str, zone: tzinfo) -> str:
    """A common RRULE in words, such as `every 2 weeks on Mon, 10 times`. Others stay as written."""
    try:
        rule = Rule.parse(line.removeprefix("RRULE:"))
    except ValueError:
        return line
    unit = _UNITS.get(rule.frequency)
    if not unit or rule.parts.keys() - _WORDED_PARTS or (rule.week_start and rule.interval > 1):
        return line
    words = f"every {unit if rule.interval == 1 else counted(rule.interval, unit)}"
    if days := [_weekday(*each) for each in sorted(rule.weekdays)]:
        words += f" on {', '.join(days)}"
    if rule.count:
        words += f", {counted(rule.count, 'time')}"
    if until := rule.until:
        zoned = isinstance(until, datetime) and until.tzinfo and until.year < 9999
        words += f", until {format_day(in_zone(until, zone) if zoned else until)}"
    return words


def _weekday(place: int, day: int) -> str:
    name = weekday_names([day])[0].title()
    return f"the {_PLACES.get(place, f'{place}.')} {name}" if place else name
