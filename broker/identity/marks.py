"""Recognizes a credential anywhere in a request, from digests alone.

Text is compared by its letters and digits, in lower case. So quotes, padding, a `+` that became a space and a UUID
without its dashes all spell the same credential.
"""

import base64
import hashlib
import re
import string
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

import orjson
from starlette.types import Scope

from broker.config.identity import Credentials
from broker.core.outcome import Refusal
from broker.identity.presented import presented

# A credential of at least this length is found by a digest of its end, even where other text runs into its start.
_TAIL = 16
# A shorter one could be an ordinary word or number, so it counts only under a name that suggests a credential.
_UNMISTAKABLE = 8
_MAX_TEXT = 256 * 2**10
_MAX_HASHED = 8 * 2**20
_DECODING_ROUNDS = 3

_SEPARATORS = bytes(byte for byte in range(256) if not bytes([byte]).isalnum())
_TO_WORDS = bytes.maketrans(
    string.ascii_uppercase.encode() + _SEPARATORS, string.ascii_lowercase.encode() + b" " * len(_SEPARATORS)
)
_BASE64URL = string.ascii_uppercase + string.ascii_lowercase + string.digits + "-_"
_JWT = re.compile(r"([\w-]+)\.([\w-]+)\.", re.ASCII)
# These are the lengths of a SHA-1, a SHA-256 and a SHA-512 signature in base64.
_SIGNATURE = re.compile(r"[.:]([\w-]{27}|[\w-]{43}|[\w-]{86})$", re.ASCII)
_ESCAPE = re.compile(rb"\\(?:([0-3][0-7]{2})|u00([0-9a-fA-F]{2}))")
_BASIC = re.compile(rb"basic[ \t+]+([^,;&]+)", re.IGNORECASE)
_BASE64_WORD = re.compile(rb"[\w-]{11,}")
_CREDENTIAL_PAIR = re.compile(rb"(?:token|key|auth|session|secret|protocol)[\w-]{0,32}=([^;&]*)", re.IGNORECASE)


class Mark(NamedTuple):
    """The digests that are kept of one spelling of a credential. A mark with no `tail` matches only whole words."""

    digest: str
    length: int
    tail: str | None


def marks_of(token: str) -> list[Mark]:
    """Returns a mark for each spelling of a token.

    The first identifies the credential. A token with no letter or digit has no marks.
    """
    *_, plain = _decodings(token.encode())
    token = plain.decode("latin-1")
    claims = jwt_parts(token)
    if claims:
        # A JWT is known by its claims, because a signature can be rewritten and stay valid. Its mark has no tail,
        # because the claims of many tokens end alike.
        text = _letters(claims[0])
        return [Mark(_digest(text).hex(), len(text), None)]
    marks = []
    for text in filter(None, map(_letters, _equivalents(token))):
        tail = _tail_digest(text[-_TAIL:]).hex() if len(text) >= _TAIL else None
        marks.append(Mark(_digest(text).hex(), len(text), tail))
    return marks


def jwt_parts(token: str) -> tuple[str, dict[str, object]] | None:
    """Returns a JWT's claims both as encoded text and as a mapping, or None if it is no JWT. Nothing is verified."""
    parts = _JWT.match(token)
    if parts is None:
        return None
    with suppress(ValueError):
        header, claims = (orjson.loads(_from_base64(part.encode())) for part in parts.groups())
        if isinstance(header, dict) and "alg" in header and isinstance(claims, dict):
            return parts[2], claims
    return None


class MarkIndex:
    """Finds marks in a request. The work grows with the request, and not with the number of marks."""

    def __init__(self, places: Credentials) -> None:
        self._places = places
        self._ids: dict[bytes, str] = {}
        self._lengths_by_tail: dict[bytes, tuple[int, ...]] = {}
        self._whole_word_lengths: set[int] = set()
        self._short_lengths: set[int] = set()
        self._tiny_lengths: set[int] = set()

    def add(self, id: str, mark: Mark) -> None:
        self._ids[bytes.fromhex(mark.digest)] = id
        if mark.tail:
            tail = bytes.fromhex(mark.tail)
            self._lengths_by_tail[tail] = tuple({mark.length, *self._lengths_by_tail.get(tail, ())})
        elif mark.length >= _TAIL:
            self._whole_word_lengths.add(mark.length)
        elif mark.length >= _UNMISTAKABLE:
            self._short_lengths.add(mark.length)
        else:
            self._tiny_lengths.add(mark.length)

    def find(self, scope: Scope) -> set[str]:
        """Returns the ids of the marks in the path, the query and the headers.

        Raises Refusal if those are too large.
        """
        found: set[str] = set()
        if not self._ids:
            return found
        hashed = 0
        for candidate in self._candidates(scope):
            hashed += len(candidate)
            if hashed > _MAX_HASHED:
                raise _too_large()
            id = self._ids.get(_digest(candidate))
            if id:
                found.add(id)
        return found

    def _candidates(self, scope: Scope) -> Iterator[bytes]:
        fields = [(b"", scope.get("path", "").encode(errors="replace")), (b"", scope["query_string"])]
        fields += scope["headers"]
        read = 0
        for name, value in fields:
            for text in _spellings(name, value):
                # Each decoding counts, so that layers of escapes cannot multiply the work.
                read += len(text) + 1
                if read > _MAX_TEXT:
                    raise _too_large()
                if len(text) >= _UNMISTAKABLE:
                    yield from self._anywhere(_words(text))
                if self._tiny_lengths:
                    for named in _CREDENTIAL_PAIR.findall(name + b"=" + text):
                        yield from _phrases(_words(named), self._tiny_lengths)
        if self._tiny_lengths:
            for credential in presented(scope, self._places):
                for text in _decodings(credential.encode()):
                    yield from _phrases(_words(text), self._tiny_lengths)

    def _anywhere(self, words: list[bytes]) -> Iterator[bytes]:
        if self._whole_word_lengths:
            yield from (word for word in words if len(word) in self._whole_word_lengths)
        if self._short_lengths:
            yield from _phrases(words, self._short_lengths)
        if self._lengths_by_tail:
            letters = b"".join(words)
            for end in accumulate(map(len, words)):
                if end >= _TAIL:
                    for length in self._lengths_by_tail.get(_tail_digest(letters[end - _TAIL : end]), ()):
                        yield letters[max(end - length, 0) : end]


def _equivalents(token: str) -> list[str]:
    """Returns every spelling of a signed token.

    The last character of a signature in base64 has spare bits, which decoders ignore.
    """
    signature = _SIGNATURE.search(token)
    if signature is None:
        return [token]
    spellings = 2 ** (len(signature[1]) * 6 % 8)
    first = _BASE64URL.index(token[-1]) // spellings * spellings
    return [token[:-1] + last for last in _BASE64URL[first : first + spellings]]


def _spellings(name: bytes, value: bytes) -> Iterator[bytes]:
    """Yields the value, and whatever a product might decode it to."""
    for text in _decodings(value):
        yield text
        encoded = _BASIC.findall(text)
        if name == b"sec-websocket-protocol":
            # A subprotocol allows few characters, so some products take the token in base64.
            encoded += _BASE64_WORD.findall(text)
        for each in encoded:
            with suppress(ValueError):
                yield from _decodings(_from_base64(each))


def _decodings(text: bytes) -> Iterator[bytes]:
    """Yields the text, and then the text with each further layer of percent, cookie and JSON escapes undone."""
    yield text
    for _ in range(_DECODING_ROUNDS):
        if b"%" not in text and b"\\" not in text:
            return
        decoded = _ESCAPE.sub(_unescape, unquote_to_bytes(text))
        if decoded == text:
            return
        text = decoded
        yield text


def _unescape(escape: re.Match[bytes]) -> bytes:
    octal, hexadecimal = escape.groups()
    return bytes([int(octal, 8) if octal else int(hexadecimal, 16)])


def _from_base64(text: bytes) -> bytes:
    return base64.urlsafe_b64decode(text + b"==")


def _words(text: bytes) -> list[bytes]:
    return text.translate(_TO_WORDS, b"-_").split()


def _letters(token: str) -> bytes:
    return b"".join(_words(token.encode()))


def _phrases(words: list[bytes], lengths: set[int]) -> set[bytes]:
    """Returns each run of whole words that has one of the lengths."""
    letters = b"".join(words)
    edges = {0, *accumulate(map(len, words))}
    return {letters[start : start + length] for length in lengths for start in edges if start + length in edges}


def _digest(text: bytes) -> bytes:
    return hashlib.blake2s(text, digest_size=16).digest()


def _tail_digest(text: bytes) -> bytes:
    """Returns a digest that is too short to confirm a guess at the end of a credential."""
    return hashlib.blake2s(text).digest()[:4]


def _too_large() -> Refusal:
    detail = "The URL and the headers are too large to be checked for credentials. Send shorter ones."
    return Refusal("too_large", detail, 431)
