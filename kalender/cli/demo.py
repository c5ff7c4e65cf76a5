"""Sample calendars around today, shared at the three levels, in a throwaway home."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from kalender.accounts import setup
from kalender.actions.owner.accesses import parse_shares
from kalender.app import Gateway
from kalender.gate.access import Access
from kalender.settings import NoTimeZone, Settings, load_settings

_KEPT_SETTINGS = ("time_zone", "public_url", "host", "port", "log_level", "log_format")
_OWNER = "alice@example.com"
_SHARES = ("demo/work=details,change", "demo/family=title", "demo/health=busy")
_WEEKLY = "RRULE:FREQ=WEEKLY"
_FORTNIGHTLY = "RRULE:FREQ=WEEKLY;INTERVAL=2"
_FREE = "TRANSP:TRANSPARENT"
_MON, _TUE, _WED, _THU, _FRI, _SAT, _SUN = range(7)
_EARLIER, _NEXT = -28, 7


@dataclass(frozen=True)
class _Sample:
    title: str
    day: int
    """Counted from this week's Monday."""
    hours: str
    """Empty for all day."""
    lines: tuple[str, ...] = ()

    def icalendar(self, uid: str, monday: date, zone: str) -> str:
        day = monday + timedelta(self.day)
        times = [f";VALUE=DATE:{each:%Y%m%d}" for each in (day, day + timedelta(1))]
        if self.hours:
            moments = (datetime.combine(day, time.fromisoformat(t)) for t in self.hours.split("-"))
            times = [f";TZID={zone}:{moment:%Y%m%dT%H%M%S}" for moment in moments]
        lines = (
            *("BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//kalender//demo//EN", "BEGIN:VEVENT"),
            *(f"UID:{uid}", f"DTSTAMP:{monday:%Y%m%d}T000000Z", f"SUMMARY:{self.title}"),
            *(f"DTSTART{times[0]}", f"DTEND{times[1]}", *self.lines),
            *("END:VEVENT", "END:VCALENDAR", ""),
        )
        return "\r\n".join(lines)


def _meeting(answer: str, *more: str) -> tuple[str, ...]:
    return (
        "ORGANIZER;CN=Bob:mailto:bob@example.com",
        "ATTENDEE;CN=Bob;PARTSTAT=ACCEPTED:mailto:bob@example.com",
        f"ATTENDEE;CN=Alice;PARTSTAT={answer}:mailto:{_OWNER}",
        *more,
    )


_CALENDARS = {
    "Work": (
        _Sample("Stand-up", _EARLIER, "09:15-09:30", (f"{_WEEKLY};BYDAY=MO,TU,WE,TH,FR",)),
        _Sample("Planning", _EARLIER, "10:00-11:30", _meeting("ACCEPTED", _WEEKLY)),
        _Sample("Focus time", _EARLIER + _TUE, "13:30-16:00", (f"{_WEEKLY};BYDAY=TU,FR",)),
        _Sample("One-to-one with Bob", _EARLIER + _WED, "11:00-11:45", (_WEEKLY,)),
        _Sample(
            "Design review",
            _EARLIER + _THU,
            "14:00-15:30",
            (
                _WEEKLY,
                "LOCATION:Room 2.14",
                "DESCRIPTION:Bring the two drafts of the booking page.",
            ),
        ),
        _Sample("Team lunch", _EARLIER + _FRI, "12:00-13:00", (_FORTNIGHTLY, "LOCATION:Market")),
        _Sample("Customer call", _TUE, "10:30-11:30", _meeting("ACCEPTED")),
        _Sample("Site visit", _WED, "", (_FREE, "LOCATION:Harbour warehouse")),
        _Sample("Salary review", _THU, "10:00-11:00", ("CLASS:PRIVATE",)),
        _Sample("Budget workshop", _NEXT + _WED, "14:00-17:00", _meeting("TENTATIVE")),
        _Sample("Vendor webinar", _NEXT + _THU, "11:00-12:00", _meeting("DECLINED")),
        _Sample("Release day", _NEXT + _FRI, "", (_FREE,)),
    ),
    "Family": (
        _Sample("School run", _EARLIER, "08:00-08:45", (f"{_WEEKLY};BYDAY=MO,TH",)),
        _Sample("Swimming lesson", _EARLIER + _TUE, "17:00-18:00", (_WEEKLY, "LOCATION:Pool")),
        _Sample("Farmers' market", _EARLIER + _SAT, "10:00-11:30", (_WEEKLY,)),
        _Sample("Dinner with friends", _FRI, "19:00-22:00", ("LOCATION:The old mill",)),
        _Sample("Grandma's birthday", _SUN, "", (_FREE,)),
        _Sample("Parents' evening", _NEXT + _MON, "18:00-19:30"),
        _Sample("Hike by the lake", _NEXT + _SUN, "10:00-15:00"),
    ),
    "Health": (
        _Sample("Run", _EARLIER + _WED, "07:30-08:30", (f"{_WEEKLY};BYDAY=WE,SU",)),
        _Sample("Physiotherapy", _EARLIER + _MON, "15:00-16:00", (_FORTNIGHTLY,)),
        _Sample("Dentist", _NEXT + _TUE, "11:00-12:00", ("LOCATION:12 High Street",)),
    ),
}


@contextmanager
def throwaway_settings() -> Iterator[Settings]:
    """Those of a temporary home, which `running_demos` finds until the block ends."""
    with TemporaryDirectory(prefix=_home_prefix()) as home:
        yield _settings_of(Path(home))


def running_demos() -> dict[str, Settings]:
    """The demos that this user serves in place of the present home, by their address."""
    found, user = {}, os.getuid() if hasattr(os, "getuid") else 0
    for home in Path(gettempdir()).glob(f"{_home_prefix()}*"):
        with suppress(OSError):  # It has just stopped.
            if home.lstat().st_uid == user:
                settings = _settings_of(home)
                if address := settings.running_address():
                    found[address] = settings
    return found


def _home_prefix() -> str:
    real = os.fsencode(os.environ.get("KALENDER_HOME", ""))
    return f"kalender-demo-{hashlib.sha256(real).hexdigest()[:8]}-"


def _settings_of(home: Path) -> Settings:
    """Nothing in the environment leads to the real database, key or webhook."""
    defaults = {n: f.default for n, f in Settings.model_fields.items() if n not in _KEPT_SETTINGS}
    settings = load_settings(**defaults | {"home": home})
    with suppress(NoTimeZone):  # Samples are right in any zone.
        settings = settings.with_system_zone()
    return settings


async def fill_demo(gateway: Gateway) -> Access:
    """Write the sample calendars, and return an access that sees them."""
    accounts, zone = gateway.accounts, gateway.settings.time_zone
    today = datetime.fromtimestamp(gateway.clock(), zone).date()
    monday = today - timedelta(today.weekday())
    root = gateway.settings.home / "calendars" / "demo"
    for name, samples in _CALENDARS.items():
        folder = root / name.lower()
        folder.mkdir(parents=True)
        (folder / "displayname").write_text(name)
        for number, sample in enumerate(samples):
            uid = f"demo-{folder.name}-{number}"
            (folder / f"{uid}.ics").write_bytes(sample.icalendar(uid, monday, zone.key).encode())
    settings = setup.parse_settings(await accounts.provider("local"), {"path": root})
    await setup.add(accounts, "demo", "local", settings, {}, frozenset({_OWNER}))
    return await gateway.accesses.create("demo", parse_shares(accounts.directory, _SHARES))
