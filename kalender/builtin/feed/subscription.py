"""One feed: its settings, and its latest edition, which is parsed again only if it changed."""

import asyncio
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b

import httpx
from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

from kalender.builtin.feed.download import download
from kalender.builtin.settings import UTF8, Encoding, OptionalPath, codec_name, to_utf8
from kalender.ical import Document
from kalender.provider import AccountContext, ProviderError, Unavailable
from kalender.provider.http import new_client

SILENCE_SECONDS = 30
USER_AGENT = "Mozilla/5.0 (compatible; kalender)"
_VALIDATORS = {b"etag": "if-none-match", b"last-modified": "if-modified-since"}
_AS_ON_THE_WEB = {
    **dict.fromkeys(("iso-8859-1", "latin1"), "cp1252"),
    **dict.fromkeys(("shift_jis", "shift-jis", "sjis", "x-sjis", "windows-31j"), "cp932"),
    "euc-kr": "cp949",
    "gb2312": "gbk",
}
"""Servers mean the larger sets by these names, and so browsers read them (WHATWG Encoding)."""
_STAMP = re.compile(rb"\nDTSTAMP:[0-9TZ]*")
WEB_PAGE = re.compile(rb"(?:\xef\xbb\xbf)?\s*<")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True, str_strip_whitespace=True)

    url: SecretStr = Field(description="The feed's https, http or webcal address")
    user_agent: str = Field(
        default="",
        pattern=r"^[ -~]*$",
        description="The User-Agent header to send, for a service that answers only browsers",
    )
    encoding: Encoding = Field(
        default="", description="The feed's character set, if its server names none or a wrong one"
    )
    ca_file: OptionalPath = Field(
        default=None, description="A PEM file with a private authority or self-signed certificate"
    )

    @field_validator("url")
    @classmethod
    def _web_address(cls, secret: SecretStr) -> SecretStr:
        text = re.sub(r"(?i)^webcals?:", "https:", secret.get_secret_value().strip("<>\"' \t\r\n"))
        try:
            url = httpx.URL(text)
            usable = url.scheme in ("http", "https") and url.host and (url.port or 0) < 65536
        except (httpx.InvalidURL, ValueError):
            usable = False
        if not usable:
            raise ValueError(
                "give the whole address, beginning with https://, http:// or webcal://"
            )
        return SecretStr(text)


@dataclass(frozen=True, slots=True)
class Edition:
    document: Document
    version: str


class Subscription:
    def __init__(self, settings: Settings, context: AccountContext) -> None:
        self.context = context
        self._encoding = settings.encoding
        self._url = httpx.URL(settings.url.get_secret_value())
        self._client = new_client(
            headers={"user-agent": settings.user_agent or USER_AGENT},
            timeout=SILENCE_SECONDS,
            ca_file=settings.ca_file,
        )
        self._edition: Edition | None = None
        self._conditions: dict[str, str] = {}
        self._asked_at = 0.0
        self._failing = False
        self._parsing = asyncio.Lock()

    async def current(self) -> Edition:
        """What the last refresh found. After a failed one the old edition proves nothing."""
        return self._edition if self._edition and not self._failing else await self.refresh()

    async def refresh(self) -> Edition:
        # Only the parsing takes turns, so that no download waits behind one that hangs.
        edition, conditions, asked_at = self._edition, self._conditions, time.monotonic()
        try:
            response = await download(self._client, self._url, conditions)
            if response.status_code == 200 or edition is None:
                async with self._parsing:
                    if self._edition and self._asked_at > asked_at:  # It has been overtaken.
                        return self._edition
                    edition = await asyncio.to_thread(self._read, response)
                    self._edition, self._asked_at = edition, asked_at
                    self._conditions = {
                        _VALIDATORS[name.lower()]: value.decode()
                        for name, value in response.headers.raw
                        if name.lower() in _VALIDATORS and value.isascii()
                    }
        except ProviderError:
            self._failing = True
            raise
        self._failing = False
        return edition

    async def close(self) -> None:
        await self._client.aclose()

    def _read(self, response: httpx.Response) -> Edition:
        encoding = self._encoding
        with suppress(ValueError):  # A name that is no character set declares none.
            declared = (response.charset_encoding or "").lower()
            encoding = encoding or codec_name(_AS_ON_THE_WEB.get(declared, declared))
        body, now = to_utf8(response.content, encoding or UTF8), time.time()
        # Google writes the time of the request into every DTSTAMP.
        content = blake2b(_STAMP.sub(b"", body), digest_size=16).hexdigest()
        today = f"{content}-{now // 86_400:.0f}"
        if self._edition and self._edition.version in (content, today):
            return self._edition
        try:
            document = Document(body, addresses=self.context.addresses, fetched_at=now)
        except ProviderError as error:
            if WEB_PAGE.match(body):
                raise ProviderError(
                    "the link leads to a web page: it needs a login, has expired,"
                    " or is not the calendar's iCal address"
                ) from None
            raise ProviderError(f"the feed cannot be read: {error}") from None
        if not document.whole and not body[-100:].rstrip().upper().endswith(b"END:VCALENDAR"):
            raise Unavailable("the feed is cut off before its end")
        return Edition(document, today if document.rolling else content)
