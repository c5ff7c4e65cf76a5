"""An account's settings: from KEY=VALUE arguments, the environment, files, and questions."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from kalender.accounts import setup
from kalender.accounts.discovery import is_secret
from kalender.accounts.plugins import Provider
from kalender.cli.asking import ask, at_terminal
from kalender.errors import OwnerError
from kalender.settings import read_secret


def parse_pairs(pairs: Iterable[str]) -> dict[str, str]:
    """The values by key. No error quotes an argument, which may be part of a password."""
    values: dict[str, str] = {}
    for position, pair in enumerate(pairs, 1):
        key, equals, value = pair.partition("=")
        key = key.strip().lower().replace("-", "_")
        if not (equals and key.isidentifier()):
            raise OwnerError(
                f"setting number {position} is not KEY=VALUE: name its key, and put a value that "
                "has spaces in quotes"
            )
        if key in values:
            raise OwnerError(f"{key} is given twice: keep one")
        values[key] = _resolved(key, value)
    return values


def complete_settings(provider: Provider, given: Mapping[str, Any]) -> BaseModel:
    """The settings, after asking for what is missing. An empty value counts as left out."""
    fields = provider.info.settings.model_fields
    values = {key: value for key, value in given.items() if value != "" or key not in fields}
    missing = [key for key, field in fields.items() if field.is_required() and key not in values]
    if values.keys() - fields.keys():
        missing = []  # A misspelt key is the likelier cause, and parsing names it.
    if missing and not at_terminal():
        wanted = "; ".join(f"{key}=… ({fields[key].description or key})" for key in missing)
        raise OwnerError(
            f"{provider.info.name} also needs {wanted}. KEY=env:VAR reads a value from the "
            "environment, and KEY=file:PATH from a file"
        )
    for key in missing:
        about = f" ({fields[key].description})" if fields[key].description else ""
        values[key] = ask(f"{key}{about}", secret=is_secret(fields[key]))
    return setup.parse_settings(provider, values)


def _resolved(key: str, value: str) -> str:
    """The value that `env:` or `file:` names. `file://…` is a URL, which no password is."""
    name = value.partition(":")[2]
    if value.startswith("env:"):
        return _from_environment(key, name)
    is_url = name.startswith("//") and not re.search("pass|secret|token", key)
    if not value.startswith("file:") or is_url:
        return value
    path = Path(os.path.expanduser(name.removeprefix("//")))  # noqa: PTH111
    if not os.path.exists(path):  # noqa: PTH110  # pathlib's raises for a very long name.
        # Only what looks like a path is quoted: anything else may be the rest of a password.
        named = f" {path}" if re.match(r"[/~.]|\w:\\|[\w/-]+\.[a-z]{2,4}$", name) else ""
        raise OwnerError(
            f"{key}: there is no such file{named}. If the value itself begins with file:, give it "
            f"as {key}=env:VAR, or in a file"
        )
    return read_secret(path, key)


def _from_environment(key: str, variable: str) -> str:
    if value := os.environ.get(variable.strip()):
        return value
    raise OwnerError(f"{key}: the variable {variable} is not set or empty: export it first")
