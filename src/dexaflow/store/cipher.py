"""Encryption of secrets at rest."""

import hmac
from base64 import urlsafe_b64encode
from collections.abc import Sequence

from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from dexaflow.model.errors import UserError


class Cipher:
    """Encrypts with the first secret key, and decrypts with any, so that keys can be rotated."""

    def __init__(self, secret_keys: Sequence[str]) -> None:
        self._fernet = MultiFernet(
            Fernet(urlsafe_b64encode(hmac.digest(key.encode(), b"encryption", "sha256")))
            for key in secret_keys
        )

    def encrypt(self, plain: bytes) -> str:
        return self._fernet.encrypt(plain).decode()

    def decrypt(self, token: str) -> bytes:
        try:
            return self._fernet.decrypt(token)
        except InvalidToken:
            raise UserError(
                "A stored secret was encrypted with another key. "
                "Set DEXAFLOW_SECRET_KEY to the key that this store was written with, "
                "or give that one as DEXAFLOW_OLD_SECRET_KEY."
            ) from None
