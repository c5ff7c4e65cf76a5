"""What the settings of feeds and local calendars share: paths, and the encoding of their text."""

import codecs
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

UTF8 = "utf-8"
_FOLD = re.compile(rb"\r?\n[ \t]")


def codec_name(typed: str) -> str:
    """Python's name for a character set. An empty one stays empty."""
    if not (typed := typed.strip()):
        return ""
    try:
        b"text\xff".decode(typed, errors="replace")  # This refuses codecs that are not for text.
    except (LookupError, ValueError):
        raise ValueError("give a character set such as windows-1252 or shift_jis") from None
    return codecs.lookup(typed).name.removesuffix("-sig")


def to_utf8(data: bytes, encoding: str) -> bytes:
    """A calendar as `Document` takes it. Bytes that do not fit the encoding show as U+FFFD."""
    if encoding == UTF8:
        return data
    if not encoding.startswith(("utf-16", "utf-32")):
        data = _FOLD.sub(b"", data)  # A fold may fall inside a character.
    return data.decode(encoding, errors="replace").encode(errors="replace")


def _absolute(path: Any) -> Any:
    """The server may be started in another folder than the one where this was typed."""
    if not isinstance(path, str | Path):
        return path
    text = str(path).strip().strip("\"'")
    if "://" in text:
        raise ValueError("give a path on this machine: for a link, use the provider feed")
    try:
        return Path(text).expanduser().absolute() if text else None
    except RuntimeError:
        raise ValueError("the home folder that ~ stands for is not known") from None


Encoding = Annotated[str, AfterValidator(codec_name)]
OptionalPath = Annotated[Path | None, BeforeValidator(_absolute)]
