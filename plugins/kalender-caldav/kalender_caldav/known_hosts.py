"""The hosted services whose CalDAV address follows from a mail address."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class KnownHost:
    name: str
    url: str
    domains: str
    """Its mail domains, with spaces between. Each is named whole, since it vouches for `url`."""
    mail_server: str
    """The domain of the mail servers of customers with a domain of their own, if it has such."""
    guide: tuple[str, ...]
    logs_in_by_address: bool = True


def _app_password(where: str) -> tuple[str, ...]:
    return (f"{where}.", "Make an app password there, and give that as the password.")


def _own_password(name: str) -> tuple[str, ...]:
    return (
        f"Give your {name} password. With two-factor authentication, make an app password in "
        "the account's security settings, and give that.",
    )


def _zoho(ending: str) -> KnownHost:
    return KnownHost(
        "Zoho",
        f"https://calendar.zoho.{ending}/caldav/",
        f"zoho.{ending} zohomail.{ending}",
        f"zoho.{ending}",
        _app_password(f"At https://accounts.zoho.{ending} open Security, then App Passwords"),
    )


KNOWN_HOSTS = (
    KnownHost(
        "Fastmail",
        "https://caldav.fastmail.com/",
        "fastmail.com fastmail.fm",
        "messagingengine.com",
        (
            "At https://app.fastmail.com open Settings, then Privacy & Security, and choose "
            "Manage app passwords and access. The Basic plan has none.",
            "Choose New app password, give it access to calendars (CalDAV), and give that as the "
            "password.",
        ),
    ),
    KnownHost(
        "mailbox.org",
        "https://dav.mailbox.org/",
        "mailbox.org",
        "mailbox.org",
        _own_password("mailbox.org"),
    ),
    KnownHost(
        "Posteo",
        "https://posteo.de:8443/",
        "posteo.de posteo.net posteo.at posteo.ch posteo.eu",
        "posteo.de",
        _own_password("Posteo"),
    ),
    KnownHost(
        "GMX", "https://caldav.gmx.net/", "gmx.de gmx.net gmx.at gmx.ch", "", _own_password("GMX")
    ),
    KnownHost("GMX", "https://caldav.gmx.com/", "gmx.com", "", _own_password("GMX")),
    KnownHost("WEB.DE", "https://caldav.web.de/", "web.de", "", _own_password("WEB.DE")),
    KnownHost("mail.de", "https://kalender.mail.de/", "mail.de", "", _own_password("mail.de")),
    KnownHost(
        "Yahoo",
        "https://caldav.calendar.yahoo.com/",
        "yahoo.com yahoo.co.uk yahoo.de yahoo.fr ymail.com rocketmail.com",
        "yahoodns.net",
        _app_password("Open https://login.yahoo.com/account/security"),
    ),
    KnownHost(
        "AOL",
        "https://caldav.aol.com/",
        "aol.com aim.com",
        "",
        _app_password("Open https://login.aol.com/account/security"),
    ),
    KnownHost(
        "Yandex",
        "https://caldav.yandex.ru/",
        "yandex.ru yandex.com ya.ru",
        "yandex.net",
        _app_password("At https://id.yandex.com open Security, App passwords, then Calendar"),
    ),
    KnownHost(
        "Purelymail",
        "https://purelymail.com/webdav/",
        "purelymail.com",
        "purelymail.com",
        _own_password("Purelymail"),
    ),
    KnownHost(
        "Infomaniak",
        "https://sync.infomaniak.com/",
        "ik.me ikmail.com etik.com",
        "infomaniak.ch",
        (
            "Open https://config.infomaniak.com and choose to synchronise calendars by hand.",
            "Give the short user name that it shows, not your mail address, and an app password.",
        ),
        logs_in_by_address=False,
    ),
    *map(_zoho, ("com", "eu", "in")),
)

OTHER_PROVIDERS = {
    **dict.fromkeys(("icloud.com", "me.com", "mac.com"), "icloud"),
    **dict.fromkeys(("gmail.com", "googlemail.com"), "google"),
    **dict.fromkeys(("outlook.com", "hotmail.com", "live.com", "msn.com"), "microsoft"),
}
"""Mail domains whose calendars this provider cannot reach, and the provider that can."""
