"""Asking the providers what they make of an address, a link or a path that the owner pasted."""

import asyncio
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args
from urllib.parse import unquote, urlsplit

from pydantic import SecretStr
from pydantic.fields import FieldInfo

from kalender.accounts import plugins
from kalender.accounts.hub import Accounts
from kalender.accounts.plugins import Provider
from kalender.accounts.session import guarded
from kalender.errors import OwnerError
from kalender.provider import Certainty, ProviderError, Suggestion, mail_domain

_LOOK_UP_SECONDS = 15
_LONGEST = 4096
_WRAPPING = "<>\"'`“”„‘’«» \t\r\n\N{NO-BREAK SPACE}"
_LINK = re.compile(r"[a-zA-Z][\w+-]+://")
_BETWEEN_WORDS = re.compile(r"[\s<>()\[\],;]+")
_HOST = re.compile(r"([\w-]+(\.[\w-]+)+|localhost|[\w-]+(?=:\d)|\[[\da-fA-F:]+\])(:\d+)?([/?].*)?")


def tidy_address(pasted: str) -> str:
    """A bare mail address, a link with its scheme, an absolute path, or else the text itself.

    Words around an address, such as its owner's name, are left out.
    """
    if len(pasted) > _LONGEST:
        raise OwnerError(f"an address has at most {_LONGEST:,} characters")
    text = pasted.strip(_WRAPPING)
    if text.lower().startswith("file:"):
        from urllib.request import url2pathname  # Slow to import, and seldom needed.

        text = url2pathname(re.sub(r"(?i)^file:(//(localhost)?(?=/))?", "", text))
    # A terminal escapes the spaces of a file that is dropped on it.
    for spelling in filter(None, (text, re.sub(r"\\(.)", r"\1", text))):
        with suppress(OSError, RuntimeError, ValueError):
            if (path := Path(spelling).expanduser()).exists():
                return str(path.absolute())
    text = _visible(text)
    if link := _LINK.search(text):
        return _link(text[link.start() :], in_a_sentence=link.start() > 0)
    if mail := mail_address_in(text):
        return mail
    if re.fullmatch(r"([/\\~.]|[a-zA-Z]:[/\\]).*|[^./]*(/.*)?\.ics", text, re.IGNORECASE):
        raise OwnerError(f"there is no file or folder {text}")
    return f"https://{text}" if _HOST.fullmatch(text) else text


def mail_address_in(text: str) -> str:
    """The one mail address among the words of `text`, or an empty string."""
    words = map(_without_mailto, _BETWEEN_WORDS.split(_visible(text)))
    mails = {word.lower(): word for word in words if mail_domain(word)}
    if len(mails) > 1:
        raise OwnerError("give one address at a time")
    return next(iter(mails.values()), "")


def _visible(text: str) -> str:
    return "".join(c for c in text if unicodedata.category(c) != "Cf").strip(_WRAPPING)


def _link(text: str, *, in_a_sentence: bool) -> str:
    """The link that `text` begins with. One that stands alone may have spaces."""
    if in_a_sentence:
        text = text.split()[0].rstrip(_WRAPPING + ".,;)]")
    try:
        _ = urlsplit(text).port
    except ValueError:
        # What looks like its host and port may be a login, so none of it is repeated.
        raise OwnerError(
            "that link is malformed. If it holds a password with /, ? or #, leave the login out"
        ) from None
    return re.sub(r"(?i)(?<=\.ics)[.,;]$", "", text)


def _without_mailto(word: str) -> str:
    word = word.strip(_WRAPPING)
    if word.lower().startswith("mailto:"):
        word = unquote(word[7:].partition("?")[0])
    return word.strip(_WRAPPING + ".")


async def claim(accounts: Accounts, name: str, text: str, *, look_up: bool) -> Suggestion | None:
    """What one provider makes of `text`. A provider that fails claims nothing."""
    with suppress(ProviderError):
        provider = await accounts.provider(name)
        if text and "recognise" in provider.implemented:
            asking = provider.hooks.recognise(text=text, look_up=look_up)
            return await guarded(asking, _LOOK_UP_SECONDS)
    return None


async def recognise(accounts: Accounts, text: str) -> dict[str, Suggestion]:
    """The most certain claims to `text`, by provider."""
    names = sorted(plugins.installed())
    claims: dict[str, Suggestion] = {}
    for look_up in (False, True):
        answers = await asyncio.gather(*(claim(accounts, n, text, look_up=look_up) for n in names))
        claims |= {n: a for n, a in zip(names, answers, strict=True) if isinstance(a, Suggestion)}
        best = max((each.certainty for each in claims.values()), default=None)
        if best == Certainty.KNOWN:
            break
    return {name: each for name, each in claims.items() if each.certainty == best}


async def suggest_settings(provider: Provider, given: Mapping[str, Any]) -> Suggestion | None:
    """What the provider finds for required keys that are not `given`. It is shown no secret."""
    fields = provider.info.settings.model_fields
    wanted = [key for key in missing_keys(provider, given) if not is_secret(fields[key])]
    if not wanted or "suggest_settings" not in provider.implemented:
        return None
    public = {k: str(v) for k, v in given.items() if k in fields and not is_secret(fields[k])}
    found = await guarded(provider.hooks.suggest_settings(given=public), _LOOK_UP_SECONDS)
    if found and found.problem:
        raise OwnerError(found.problem)
    return found


def missing_keys(provider: Provider, given: Mapping[str, Any]) -> list[str]:
    fields = provider.info.settings.model_fields
    return [key for key, field in fields.items() if field.is_required() and key not in given]


def is_secret(field: FieldInfo) -> bool:
    return SecretStr in (field.annotation, *get_args(field.annotation))


def host_of(value: object) -> str:
    """The host and port of a link, or an empty string for any other value."""
    with suppress(ValueError):
        return urlsplit(str(value)).netloc.rpartition("@")[2].lower()
    return ""
