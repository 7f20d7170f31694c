"""The names of fields that hold a secret whatever the schema says, and a quick search for a set of names."""

import re
from collections.abc import Iterable

from pydantic_core import SchemaValidator, core_schema

SECRET_NAMES = (
    *("password", "passwd", "passphrase", "old_password", "new_password", "current_password"),
    *("password_hash", "hashed_password", "password_digest", "encrypted_password"),
    *("secret", "client_secret", "api_secret", "webhook_secret", "signing_secret", "totp_secret", "otp_secret"),
    *("api_key", "secret_key", "private_key", "secret_access_key", "aws_secret_access_key"),
    *("token", "api_token", "access_token", "refresh_token", "id_token", "auth_token", "session_token"),
    *("authorization", "card_number", "cvc", "cvv"),
)


def plain(name: str) -> str:
    """`api_key`, `apiKey` and `API-KEY` are one name."""
    return name.lower().replace("_", "").replace("-", "")


class NameSearch:
    """Says whether JSON text may have a field with one of some names, far sooner than parsing it would."""

    def __init__(self, names: Iterable[str]) -> None:
        spellings = ("[_-]*".join(re.findall("[a-z0-9]+", name.lower())) for name in sorted(names))
        # Pydantic's regular expressions search for many words at once, at twenty times the speed of `re`.
        # The backslashes are for JSON that is held in a string.
        pattern = rf"""(?i-u)"(?:{"|".join(spellings)})\\*"\s*:"""
        self.occurs_in = SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
