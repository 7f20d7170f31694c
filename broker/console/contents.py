"""Turns a stored request, its terms or its answer into named values for a person to read, and leaves nothing out."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias
from urllib.parse import parse_qsl

from broker.core.accept import is_json
from broker.core.multipart import Part, parts_of
from broker.core.reply import media_of
from broker.gate.ledger.intent import Intent
from broker.openapi.bodies import MULTIPART, kind_of

# A body with more separators and brackets than this is shown as text, because laying it out would hold up the server.
_MARKS = 5000


@dataclass(frozen=True)
class Word:
    """A value that is not text: a number as it was written, true, false or null."""

    word: str


class Remark(Word):
    """The console's own words in place of a value, such as `empty text`."""

    remark = True


@dataclass(frozen=True)
class NamedValues:
    """An object's or a form's fields. A name can come twice and the product may read either, so both are kept."""

    pairs: list[tuple[str, "Value"]]


Value: TypeAlias = "str | Word | NamedValues | list[Value]"


def read(content: bytes, content_type: str = "application/json") -> Value:
    media = media_of(content_type)
    if media == MULTIPART:
        with suppress(ValueError):
            return NamedValues([(part.name, _part(part)) for part in parts_of(content, content_type, _MARKS)])
    marks = sum(content.count(mark) for mark in b",[{&")
    if marks <= _MARKS:
        with suppress(ValueError, RecursionError):
            if is_json(media):
                parsed = json.loads(content.decode(), object_pairs_hook=NamedValues, parse_int=Word, parse_float=Word)
                return _value(parsed)
            if media == "application/x-www-form-urlencoded":
                pairs = parse_qsl(content.decode(), keep_blank_values=True, errors="strict")
                return _value(NamedValues([*pairs]))
    return _value(content.decode(errors="backslashreplace"))


def terms_of(stored: str | None) -> "Value | None":
    return None if stored is None else read(stored.encode())


def request_of(intent: Intent, body: bytes | None, terms: "Value | None" = None) -> list[tuple[str, Value]]:
    """Each part of the request, with its heading. A field that `terms` already show is not written twice."""
    parts: list[tuple[str, Value]] = []
    if intent.params:
        parts.append(("Path", _value(NamedValues([*intent.params.items()]))))
    if intent.query:
        parts.append(("Query", read(intent.query.encode("latin-1"), "application/x-www-form-urlencoded")))
    unkept = [
        (name, Remark("sent as it was asked for; its value is not stored")) for name in intent.undeclared_digests or ()
    ]
    if intent.headers or unkept:
        parts.append(("Headers", _value(NamedValues([*intent.headers.items(), *unkept]))))
    if body:
        parts.append(("Body", _without_repeats(read(body, intent.content_type), terms)))
    elif body is None and intent.content_type:
        parts.append(("Body", Remark("not stored: it is sensitive, or too large")))
    return parts


def _part(part: Part) -> Value:
    text = _value(part.content.decode(errors="backslashreplace"))
    if part.filename is None:
        if part.content_type is None:
            return text
        return NamedValues([("type", part.content_type), ("text", text)])
    facts: list[tuple[str, Value]] = [
        ("file name", _value(part.filename)),
        ("type", part.content_type or Remark("not given")),
        ("bytes", Word(f"{len(part.content):,}")),
    ]
    if _is_text(part):
        return NamedValues([*facts, ("text", text)])
    return NamedValues([*facts, ("SHA-256", hashlib.sha256(part.content).hexdigest()), ("content", Remark("not text"))])


def _is_text(part: Part) -> bool:
    """Whether to show a file as text. A false content type or a few stray bytes must not hide it from the person."""
    if kind_of(part.content_type or "") != "file":
        return True
    stray_bytes = len(part.content) - len(part.content.decode(errors="ignore").encode())
    return stray_bytes <= len(part.content) / 4


def _without_repeats(value: Value, terms: "Value | None") -> Value:
    """Replaces each field that the terms already show with a remark that says so."""
    if not (isinstance(value, NamedValues) and isinstance(terms, NamedValues)):
        return value
    shown = dict(terms.pairs)
    return NamedValues(
        [(name, Remark("as in the terms") if shown.get(name) == each else each) for name, each in value.pairs]
    )


def _value(parsed: object) -> Value:
    """Prepares a parsed value for display. An empty value gets a remark, since the reader would otherwise miss it."""
    match parsed:
        case NamedValues([]):
            return Remark("no fields")
        case NamedValues(pairs):
            return NamedValues([(name, _value(each)) for name, each in pairs])
        case []:
            return Remark("empty list")
        case list():
            return [_value(each) for each in parsed]
        case "":
            return Remark("empty text")
        case str() if not parsed.strip():
            return Remark(f"blank text {parsed!a}")
        case str():
            return parsed
        case Word():
            return parsed
    return Word(json.dumps(parsed))
