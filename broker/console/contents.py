"""A stored request, its terms or its answer as a person reads them: named values, with nothing lost on the way."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias
from urllib.parse import parse_qsl

from broker.console.multipart import Part, parts_of
from broker.core.accept import is_json
from broker.core.reply import media_of
from broker.gate.ledger.intent import Intent
from broker.openapi.bodies import MULTIPART, kind_of

# Past this many marks of structure, laying a body out would hold up the server, and it is shown as its text.
_MARKS = 5000


@dataclass(frozen=True)
class Word:
    """What is not text: a number as it was written, true, false or null."""

    word: str


class Remark(Word):
    """The console's own words in place of a value, such as `empty text`."""

    remark = True


@dataclass(frozen=True)
class Fields:
    """Pairs, since a name can come twice and the product may read either."""

    pairs: list[tuple[str, "Value"]]


Value: TypeAlias = "str | Word | Fields | list[Value]"


def read(content: bytes, content_type: str = "application/json") -> Value:
    media = media_of(content_type)
    if media == MULTIPART:
        with suppress(ValueError):
            return Fields([(part.name, _part(part)) for part in parts_of(content, content_type, _MARKS)])
    if sum(map(content.count, b",[{&")) <= _MARKS:
        with suppress(ValueError, RecursionError):
            if is_json(media):
                parsed = json.loads(content.decode(), object_pairs_hook=Fields, parse_int=Word, parse_float=Word)
                return _value(parsed)
            if media == "application/x-www-form-urlencoded":
                return _value(Fields([*parse_qsl(content.decode(), keep_blank_values=True, errors="strict")]))
    return _value(content.decode(errors="backslashreplace"))


def terms_of(stored: str | None) -> "Value | None":
    return None if stored is None else read(stored.encode())


def request_of(intent: Intent, body: bytes | None, terms: "Value | None" = None) -> list[tuple[str, Value]]:
    """Each part that the request has, under its name. A field that `terms` show already is not written twice."""
    parts: list[tuple[str, Value]] = []
    if intent.params:
        parts.append(("Path", _value(Fields([*intent.params.items()]))))
    if intent.query:
        parts.append(("Query", read(intent.query.encode("latin-1"), "application/x-www-form-urlencoded")))
    unkept = [
        (name, Remark("sent as it was asked for; its value is not stored")) for name in intent.undeclared_digests or ()
    ]
    if intent.headers or unkept:
        parts.append(("Headers", _value(Fields([*intent.headers.items(), *unkept]))))
    if body:
        parts.append(("Body", _beside(read(body, intent.content_type), terms)))
    elif body is None and intent.content_type:
        parts.append(("Body", Remark("not stored: it is sensitive, or too large")))
    return parts


def _part(part: Part) -> Value:
    text = _value(part.content.decode(errors="backslashreplace"))
    if part.filename is None:
        if part.content_type is None:
            return text
        return Fields([("type", part.content_type), ("text", text)])
    facts: list[tuple[str, Value]] = [
        ("file name", _value(part.filename)),
        ("type", part.content_type or Remark("not given")),
        ("bytes", Word(f"{len(part.content):,}")),
    ]
    if _is_text(part):
        return Fields([*facts, ("text", text)])
    return Fields([*facts, ("SHA-256", hashlib.sha256(part.content).hexdigest()), ("content", Remark("not text"))])


def _is_text(part: Part) -> bool:
    """Neither a false type nor a few stray bytes keep a file's text from the person."""
    if kind_of(part.content_type or "") != "file":
        return True
    stray_bytes = len(part.content) - len(part.content.decode(errors="ignore").encode())
    return stray_bytes <= len(part.content) / 4


def _beside(value: Value, terms: "Value | None") -> Value:
    if not (isinstance(value, Fields) and isinstance(terms, Fields)):
        return value
    shown = dict(terms.pairs)
    return Fields(
        [(name, Remark("as in the terms") if shown.get(name) == each else each) for name, each in value.pairs]
    )


def _value(parsed: object) -> Value:
    match parsed:
        case Fields(pairs):
            return Fields([(name, _value(each)) for name, each in pairs]) if pairs else Remark("no fields")
        case list():
            return [_value(each) for each in parsed] or Remark("empty list")
        case str():
            return parsed if parsed.strip() else Remark(f"blank text {parsed!a}" if parsed else "empty text")
        case Word():
            return parsed
    return Word(json.dumps(parsed))
