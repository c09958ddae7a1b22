"""Encryption of secrets at rest."""

import hmac
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from dexaflow.model.errors import UserError

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet


class WrongKeyError(UserError):
    pass


class Cipher:
    """Encrypts with the first secret key, and decrypts with any, so that keys can be rotated."""

    def __init__(self, secret_keys: Sequence[str]) -> None:
        self._keys = [hmac.digest(key.encode(), b"encryption", "sha256") for key in secret_keys]

    def encrypt(self, plain: bytes) -> str:
        return self._fernet.encrypt(plain).decode()

    def decrypt(self, token: str) -> bytes:
        from cryptography.fernet import InvalidToken

        try:
            return self._fernet.decrypt(token)
        except InvalidToken:
            raise WrongKeyError(
                "A stored secret was encrypted with another key. "
                "Set DEXAFLOW_SECRET_KEY to the key that this store was written with, "
                "or give that one as DEXAFLOW_OLD_SECRET_KEY."
            ) from None

    @cached_property
    def _fernet(self) -> "MultiFernet":
        """The library takes 8 MB, and is of no use to a store that holds no secret."""
        from cryptography.fernet import Fernet, MultiFernet

        return MultiFernet(Fernet(urlsafe_b64encode(key)) for key in self._keys)
