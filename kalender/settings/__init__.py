"""The owner's settings, and what a home says of its time zone and its running server."""

from kalender.settings.address import local_address
from kalender.settings.files import FILE_NAME, read_secret
from kalender.settings.model import (
    SECRETS,
    SHORTEST_KEY,
    NoTimeZone,
    Settings,
    load_settings,
    owner_home,
)
from kalender.settings.time_zone import parse_time_zone, save_time_zone

__all__ = [
    "FILE_NAME",
    "SECRETS",
    "SHORTEST_KEY",
    "NoTimeZone",
    "Settings",
    "load_settings",
    "local_address",
    "owner_home",
    "parse_time_zone",
    "read_secret",
    "save_time_zone",
]
