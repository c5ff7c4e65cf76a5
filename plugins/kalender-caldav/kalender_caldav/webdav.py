"""WebDAV's XML: the bodies of requests, and the rows of a multi-status reply."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from io import BytesIO
from urllib.parse import unquote, urlsplit
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from xml.sax.saxutils import escape

import httpx
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from kalender.provider import ProviderError, Unavailable, Window

NAMESPACES = {
    "d": "DAV:",
    "c": "urn:ietf:params:xml:ns:caldav",
    "cs": "http://calendarserver.org/ns/",
}
XML = "application/xml; charset=utf-8"
_DECLARED = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in NAMESPACES.items())
_STATUS = re.compile(r"\b\d{3}\b")
_CHUNK = 65_536
_MOST_TAGS = 4_000_000
"""Enough for 250,000 resources. Tiny elements could take far more memory than the reply."""


class NotDAV(Unavailable):
    """A reply is not the XML that it should be: a web page, or something broken."""


@dataclass(frozen=True, slots=True)
class Row:
    """What a reply says of one resource. Names are written as `d:getetag`."""

    href: str
    """As the server spells it."""
    status: int
    properties: Element
    """Only those that the server could give."""
    base: httpx.URL

    @property
    def url(self) -> httpx.URL:
        return resolve(self.base, self.href)

    def has(self, path: str) -> bool:
        return self.properties.find(_tag(path)) is not None

    def text(self, path: str) -> str:
        return self.properties.findtext(_tag(path), "").strip()

    def hrefs(self, name: str) -> list[str]:
        found = self.properties.iterfind(_tag(f"{name}/d:href"))
        return [text for href in found if (text := (href.text or "").strip())]

    def urls(self, name: str) -> list[httpx.URL]:
        return [resolve(self.base, href) for href in self.hrefs(name)]


def resolve(base: httpx.URL, reference: str) -> httpx.URL:
    try:
        return base.join(reference)
    except (httpx.InvalidURL, ValueError):
        raise NotDAV(f"{base.host} sent an address that is not valid") from None


def as_folder(url: httpx.URL) -> httpx.URL:
    """The address with one last slash, and no query."""
    return url.copy_with(raw_path=url.raw_path.partition(b"?")[0].rstrip(b"/") + b"/")


def path_of(address: httpx.URL | str) -> str:
    """The form in which addresses compare equal, however a server spells them."""
    try:
        return unquote(urlsplit(str(address)).path).rstrip("/")
    except ValueError:
        raise NotDAV("the server sent an address that is not valid") from None


def timestamp(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y%m%dT%H%M%SZ}"


def propfind(names: Iterable[str]) -> str:
    return _body("d:propfind", names)


def query(names: Iterable[str], window: Window | None) -> str:
    span = window and f'start="{timestamp(window.start)}" end="{timestamp(window.end)}"'
    within = f"<c:time-range {span}/>" if span else ""
    events = f'<c:comp-filter name="VEVENT">{within}</c:comp-filter>'
    calendars = f'<c:comp-filter name="VCALENDAR">{events}</c:comp-filter>'
    return _body("c:calendar-query", names, after=f"<c:filter>{calendars}</c:filter>")


def sync(names: Iterable[str], token: str) -> str:
    since = f"<d:sync-token>{escape(token)}</d:sync-token><d:sync-level>1</d:sync-level>"
    return _body("d:sync-collection", names, before=since)


def multiget(names: Iterable[str], hrefs: Iterable[str]) -> str:
    listed = "".join(f"<d:href>{escape(href)}</d:href>" for href in hrefs)
    return _body("c:calendar-multiget", names, after=listed)


def children(response: httpx.Response, root: str) -> Iterator[Element]:
    """The elements in the reply's `root`, one at a time, whatever its content type says."""
    host, content = response.url.host, response.content.lstrip()
    if content.count(b"<") > _MOST_TAGS:
        raise ProviderError(f"{host} sent XML with more than the limit of {_MOST_TAGS:,} tags")
    try:
        # Entities are defined before the root, so the slow, guarded parser need go no further.
        _, top = next(iterparse(_Trickle(content), ["start"]))
        if top.tag != _tag(root):
            raise NotDAV(f"{host} sent something other than a CalDAV reply")
        builder = TreeBuilder()
        document = builder.start("document", {})
        parser = XMLParser(target=builder)
        for start in range(0, len(content), _CHUNK):
            parser.feed(content[start : start + _CHUNK])
            for tree in document:  # its last child may be unfinished
                yield from tree[:-1]
                del tree[:-1]
        parser.close()
        yield from document[0]
    except DefusedXmlException:
        raise ProviderError(f"{host} sent XML that defines entities, which is refused") from None
    except (ParseError, LookupError, ValueError):
        raise NotDAV(f"{host} sent broken XML") from None


class MultiStatus:
    """The rows of a reply. `sync_token` is set once they have all been read."""

    def __init__(self, response: httpx.Response) -> None:
        self._response = response
        self.sync_token = ""

    def __iter__(self) -> Iterator[Row]:
        base, empty = self._response.url, True
        for child in children(self._response, "d:multistatus"):
            if child.tag == "{DAV:}sync-token":
                self.sync_token = (child.text or "").strip()
                continue
            properties = Element("properties")
            for group in child.findall("{DAV:}propstat"):
                if _status(group) == 200:
                    for found in group.findall("{DAV:}prop"):
                        properties.extend(found)
            for href in child.findall("{DAV:}href"):
                empty = False
                yield Row((href.text or "").strip(), _status(child), properties, base)
        if empty and self._response.request.method == "PROPFIND":  # it always lists its own address
            raise NotDAV(f"{base.host} sent an empty reply")


class _Trickle(BytesIO):
    """Gives little at a time, so that a parser that stops early has read little."""

    def read(self, size: int | None = -1) -> bytes:
        return super().read(512)


@cache
def _tag(path: str) -> str:
    """`d:href` as `{DAV:}href`, which ElementTree finds several times faster."""
    return re.sub(r"(\w+):", lambda prefix: f"{{{NAMESPACES[prefix[1]]}}}", path)


def _status(element: Element) -> int:
    code = _STATUS.search(element.findtext("{DAV:}status", ""))
    return int(code[0]) if code else 200


def _body(root: str, names: Iterable[str], before: str = "", after: str = "") -> str:
    wanted = "".join(f"<{name}/>" for name in names)
    head = '<?xml version="1.0" encoding="utf-8"?>'
    return f"{head}<{root} {_DECLARED}>{before}<d:prop>{wanted}</d:prop>{after}</{root}>"
