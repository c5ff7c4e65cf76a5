"""What a provider makes of an address, a link or a path that the owner pasted."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

_MAIL_ADDRESS = re.compile(r"[^@\s/:<>]+@((?:[\w-]+\.)+[\w-]+)")
_DNS_SECONDS = 5


class Certainty(IntEnum):
    """How a provider knows that something is its own. The highest claim wins."""

    GUESSED = 1
    """It could be, as any mail address could have a CalDAV server."""
    LIKELY = 2
    """Something points to it, such as the domain's mail server."""
    ANNOUNCED = 3
    """The domain or the server says so itself."""
    KNOWN = 4
    """The domain or the form of the link is one that the provider knows."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Suggestion:
    """A provider's claim to what the owner gave. All its texts are plain, and for the owner."""

    certainty: Certainty
    settings: Mapping[str, str] = field(default_factory=dict)
    """Keys as the owner would have typed them. The host asks for the required ones that remain."""
    service: str = ""
    """What people call the service, such as `Fastmail`."""
    host: str = ""
    """The host that the password will be sent to, if one is asked for."""
    guide: tuple[str, ...] = ()
    """The steps to take at this service first. They replace `ProviderInfo.guide`."""
    question: str = ""
    """If set, the host uses `settings` only after the owner has answered this with yes."""
    problem: str = ""
    """If set, no account can be made from it: why not, and what to give instead."""


def mail_domain(text: str) -> str:
    """The domain of a mail address in lower case, or "" if the text is no mail address."""
    match = _MAIL_ADDRESS.fullmatch(text)
    return match[1].lower() if match else ""


def is_within(host: str, *domains: str) -> bool:
    """Whether the host is one of these domains, or lies in one."""
    return f".{host.lower().rstrip('.')}".endswith(tuple(f".{domain}" for domain in domains))


async def mail_server(domain: str) -> str:
    """The host that takes a domain's mail by its first MX record, or "" if DNS names none."""
    from dns import asyncresolver, exception

    try:
        records = await asyncresolver.resolve(domain, "MX", lifetime=_DNS_SECONDS)
    except exception.DNSException:
        return ""
    return str(min(records, key=lambda record: record.preference).exchange).rstrip(".").lower()


async def mail_certainty(
    text: str, look_up: bool, domains: Collection[str], servers: Collection[str]
) -> Certainty | None:
    """How surely a service hosts the mail address `text`, if at all.

    It is `KNOWN` in one of its `domains`, and `LIKELY` if the mail goes to a host in `servers`.
    """
    domain = mail_domain(text)
    if domain in domains:
        return Certainty.KNOWN
    if domain and look_up and is_within(await mail_server(domain), *servers):
        return Certainty.LIKELY
    return None
