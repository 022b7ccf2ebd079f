"""Secrets that follow from an environment's key, so that none of them has to be stored."""

import base64
import hmac
from collections.abc import Iterable

from cryptography.fernet import Fernet, InvalidToken


def derive(secret_key: str, purpose: str) -> str:
    return hmac.new(secret_key.encode(), purpose.encode(), "sha256").hexdigest()


def fingerprint(secret_key: str) -> str:
    """Names a key without giving it away."""
    return derive(secret_key, "fingerprint")[:16]


def predictor_token(secret_key: str, service: str) -> str:
    return derive(secret_key, f"predictor:{service}")


def seal(secret_key: str, purpose: str, text: str) -> str:
    return _cipher(secret_key, purpose).encrypt(text.encode()).decode()


def unseal(secret_key: str, purpose: str, sealed: str, max_age: int | None = None) -> str | None:
    """None for what is forged, too old, or sealed under another key."""
    try:
        return _cipher(secret_key, purpose).decrypt(sealed.encode(errors="replace"), max_age).decode()
    except InvalidToken:
        return None


def unseal_with_any(secret_keys: Iterable[str], purpose: str, sealed: str) -> str | None:
    """For what may have been sealed on either side of a rotation."""
    opened = (unseal(secret_key, purpose, sealed) for secret_key in secret_keys)
    return next((text for text in opened if text is not None), None)


def _cipher(secret_key: str, purpose: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(bytes.fromhex(derive(secret_key, purpose))))
