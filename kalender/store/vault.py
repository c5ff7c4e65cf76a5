"""What the secret key is used for: sealing values, and keyed digests."""

import hashlib
import hmac
import json
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from kalender.errors import OwnerError

_NONCE_BYTES = 12


class KeyLost(OwnerError):
    """The key is not the one that the stored secrets were sealed with."""


class Ciphertext(bytes):
    """What `Vault.seal` gives. The key may be rotated before it reaches the database."""

    vault: "Vault"
    key_record: str

    def under_present_key(self) -> bytes:
        return self if self.key_record == self.vault.key_record else self.vault.reseal(self)


class Vault:
    key_record: str
    """What the database keeps of the key: its fingerprint and, once rotated, the digests' key.

    Ids, markers and links are digests, and others hold them. So the digests' key is that of the
    first secret for good, and each later secret seals it.
    """

    def __init__(self, secret: str, look_for_new_key: Callable[[], None] = lambda: None) -> None:
        self._ciphers: list[AESGCM] = []
        self._look_for_new_key = look_for_new_key
        self.change_key(secret, fingerprint(secret))

    def change_key(self, secret: str, key_record: str) -> None:
        """Seal with another key from now on. What was read before can still be unsealed."""
        self._ciphers = [AESGCM(_derive(secret, "seal")), *self._ciphers]
        self._present_digest_key = _derive(secret, "digest")
        kept = bytes.fromhex(key_record.partition(" ")[2])
        self._digest_key = self._decrypt(kept) if kept else self._present_digest_key
        self.key_record = key_record

    def key_record_for(self, new_secret: str) -> str:
        return f"{fingerprint(new_secret)} {Vault(new_secret)._encrypt(self._digest_key).hex()}"

    def seal(self, value: Any) -> bytes:
        key_record = self.key_record
        sealed = Ciphertext(self._encrypt(json.dumps(value).encode()))
        sealed.vault, sealed.key_record = self, key_record
        return sealed

    def unseal(self, sealed: bytes) -> Any:
        try:
            return json.loads(self._decrypt(sealed))
        except KeyLost:
            self._look_for_new_key()
            return json.loads(self._decrypt(sealed))

    def reseal(self, sealed: bytes) -> bytes:
        return self._encrypt(self._decrypt(sealed))

    def digest(self, purpose: str, *parts: str) -> str:
        """32 hex digits that are the same for the same parts, and tell nothing of them."""
        return _digest(self._digest_key, purpose, *parts)

    def secret_digest(self, purpose: str, *parts: str) -> str:
        """A digest that an earlier key cannot give, and that therefore changes with the key."""
        return _digest(self._present_digest_key, purpose, *parts)

    def _encrypt(self, plain: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._ciphers[0].encrypt(nonce, plain, None)

    def _decrypt(self, sealed: bytes) -> bytes:
        for cipher in self._ciphers:
            with suppress(InvalidTag, ValueError):
                return cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
        raise KeyLost("a stored secret is damaged or was sealed with another key")


def fingerprint(secret: str) -> str:
    """Tells a key from any other."""
    return _digest(_derive(secret, "digest"), "fingerprint")


def _derive(secret: str, use: str) -> bytes:
    return hmac.digest(secret.encode(), f"kalender {use}".encode(), "sha256")


def _digest(key: bytes, *parts: str) -> str:
    return hashlib.blake2b(json.dumps(parts).encode(), key=key, digest_size=16).hexdigest()
