"""The files that settings come from."""

from pathlib import Path

from kalender.errors import OwnerError

FILE_NAME = "settings.toml"
_LARGEST_SECRET = 65_536


def read_secret(path: Path, what: str) -> str:
    """A file's text without a byte-order mark or final line breaks. An error begins with `what`."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            secret = file.read(_LARGEST_SECRET + 1)
    except OSError as error:
        raise OwnerError(f"{what}: {path} cannot be read ({error.strerror})") from None
    except UnicodeError:
        secret = "\0"
    if "\0" in secret:
        raise OwnerError(f"{what}: {path} is not text in UTF-8: save it as that")
    if len(secret) > _LARGEST_SECRET:
        raise OwnerError(f"{what}: {path} is over 64 KB, so it is not just a secret")
    if not secret.strip():
        raise OwnerError(f"{what}: {path} is empty")
    end = secret.find("\n", len(secret.rstrip()))  # Spaces before it may be part of a password.
    return secret if end < 0 else secret[:end]
