"""Encrypting a backup with a passphrase.

The file is the header line, a salt, a check of the key, and the zip file under AES-256-GCM. scrypt
gives the key, the nonce and the check. The salt is new each time, and so are they.
"""

import hmac
import os
import unicodedata

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from kalender.errors import OwnerError

_HEADER = b"kalender encrypted backup 1\n"
_FIELD_BYTES = 16


def is_encrypted(backup: bytes) -> bool:
    return backup.startswith(_HEADER)


def encrypt(archive: bytes, passphrase: str) -> bytes:
    salt = os.urandom(_FIELD_BYTES)
    cipher, nonce, check = _derive(passphrase, salt)
    return _HEADER + salt + check + cipher.encrypt(nonce, archive, _HEADER)


def decrypt(backup: bytes, passphrase: str) -> bytes:
    """Raises `ValueError` for a damaged backup."""
    body = memoryview(backup)[len(_HEADER) :]
    if len(body) < 2 * _FIELD_BYTES:
        raise ValueError("cut off")
    cipher, nonce, check = _derive(passphrase, bytes(body[:_FIELD_BYTES]))
    if not hmac.compare_digest(check, body[_FIELD_BYTES : 2 * _FIELD_BYTES]):
        raise OwnerError("that is not the backup's passphrase, so nothing was restored")
    try:
        return cipher.decrypt(nonce, body[2 * _FIELD_BYTES :], _HEADER)
    except InvalidTag:
        raise ValueError("altered") from None


def _derive(passphrase: str, salt: bytes) -> tuple[AESGCM, bytes, bytes]:
    # A file, a form and another system's keyboard must give the same key.
    typed = unicodedata.normalize("NFC", passphrase.strip()).encode(errors="surrogateescape")
    derived = Scrypt(salt, length=44 + _FIELD_BYTES, n=2**17, r=8, p=1).derive(typed)
    return AESGCM(derived[:32]), derived[32:44], derived[44:]
