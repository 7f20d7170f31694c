"""Lists the names of fields that hold a secret whatever their schema says, and searches text for them."""

from collections.abc import Iterable

from pydantic_core import SchemaValidator, ValidationError, core_schema

SECRET_NAMES = (
    *("password", "passwd", "passphrase", "old_password", "new_password", "current_password"),
    *("password_hash", "hashed_password", "password_digest", "encrypted_password"),
    *("secret", "client_secret", "api_secret", "webhook_secret", "signing_secret", "totp_secret", "otp_secret"),
    *("api_key", "secret_key", "private_key", "secret_access_key", "aws_secret_access_key"),
    *("token", "api_token", "access_token", "refresh_token", "id_token", "auth_token", "session_token"),
    *("authorization", "card_number", "cvc", "cvv"),
)
# A longer name with one of these endings is a secret too, such as `stripe_secret_key` or `X-Api-Key`.
SECRET_ENDINGS = (
    *("password", "secret", "api_key", "secret_key", "private_key"),
    *("api_token", "access_token", "refresh_token", "auth_token", "bot_token"),
)
# This matches the password in an address such as postgres://user:password@host.
URL_PASSWORD = r"""(:\\*/\\*/[^\s/:@"]{0,100}:)[^\s/@"]{1,200}@"""


def plain(name: str) -> str:
    """Normalizes a field's name, so that `api_key`, `apiKey` and `API-KEY` are the same."""
    return name.lower().replace("_", "").replace("-", "")


def _any_of(names: Iterable[str]) -> str:
    return "|".join(name.replace("_", "[_-]*").replace("pass", "pass[_-]*") for name in names)


def _search_for(pattern: str) -> SchemaValidator:
    """Pydantic's regular expressions search for many words at once, at twenty times the speed of `re`."""
    return SchemaValidator(core_schema.str_schema(pattern=pattern))


# The backslashes are for JSON that is held in a string.
_CLOSING_QUOTE = r'[_-]*\\*"'
_ANY_NAME = _search_for(rf'(?i-u)(?:"[_-]*(?:{_any_of(SECRET_NAMES)})|{_any_of(SECRET_ENDINGS)}){_CLOSING_QUOTE}')
_ANY_ADDRESS = _search_for(URL_PASSWORD)
# Every name above ends in one of these. A search for so few words is ten times quicker again.
_LAST_WORDS = (
    "pass[_-]*(?:word|wd|phrase)(?:[_-]*(?:hash|digest))?|secret|token|key|authorization|card[_-]*number|cv[cv]"
)
_ANY_LAST_WORD = _search_for(f"(?i-u)(?:{_LAST_WORDS}){_CLOSING_QUOTE}")
# Below this many bytes, decoding a body costs less than the error that tells a miss from bad UTF-8.
_QUICKER_DECODED = 4096


def may_hold_a_secret(text: str) -> bool:
    """Whether JSON is worth parsing for one of these names, or for a password in an address."""
    return _ANY_NAME.isinstance_python(text) or ("@" in text and _ANY_ADDRESS.isinstance_python(text))


def plainly_holds_no_secret(body: bytes) -> bool:
    """A first look, which clears most bodies without decoding them. One that is not UTF-8 is never cleared."""
    if body.isascii() and b"@" not in body:
        return not _ANY_LAST_WORD.isinstance_python(body)
    if len(body) < _QUICKER_DECODED:
        try:
            text = body.decode()
        except UnicodeDecodeError:
            return False
        return not (_ANY_LAST_WORD.isinstance_python(text) or ("@" in text and _ANY_ADDRESS.isinstance_python(text)))
    try:
        _ANY_LAST_WORD.validate_python(body)
    except ValidationError as error:
        is_unmatched = error.errors(include_url=False, include_context=False)[0]["type"] == "string_pattern_mismatch"
        return is_unmatched and not (b"@" in body and _ANY_ADDRESS.isinstance_python(body))
    return False
