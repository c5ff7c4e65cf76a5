"""A whole home in one zip file, which restores to either database and in any later release.

manifest.json       the format's number, and the schema revision of the tables
secret.key
settings.toml       if the home has one
tables/NAME.jsonl   one JSON object per row, with sealed values in base64
calendars/…         the home's local calendars

With a passphrase, that file is encrypted as `passphrase` describes.
"""

from kalender.store.backup.passphrase import is_encrypted
from kalender.store.backup.restoring import restore_backup
from kalender.store.backup.writing import make_backup, save_backup

__all__ = ["is_encrypted", "make_backup", "restore_backup", "save_backup"]
