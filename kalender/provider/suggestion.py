"""What a provider makes of an address, a link or a path that the owner pasted."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

_MAIL_ADDRESS = re.compile(r"[^@\s/:<>]+@((?:[\w-]+\.)+[\w-]+)")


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
