"""Makes up values that fit a schema. Text carries the mark of whoever sends it, where the schema lets it."""

import hashlib
import importlib
import math
import re
import string
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from broker.matrix.names import is_time_name, words_of
from broker.matrix.values import MARK, NEW_UUID
from broker.openapi.shapes import Schema, Shapes, named_in, types_of

PAST = "2001-01-01T00:00:00Z"
_EMAIL = f"{MARK}@example.com"
# Nothing can resolve a name under .invalid, so a product that fetches the address reaches no one.
_URL = f"https://{MARK}.invalid/"
_PASSWORD = "Correct-Horse-9-battery"
_BY_FORMAT = {
    "email": _EMAIL,
    "uri": _URL,
    "url": _URL,
    "uuid": NEW_UUID,
    "uuid4": NEW_UUID,
    "password": _PASSWORD,
    "time": "12:00:00",
    "duration": "PT1H",
    "decimal": "1",
    "byte": "bWFyaw==",
    "ipv4": "192.0.2.1",
}
_BY_WORD = {
    **dict.fromkeys(("email", "mail"), _EMAIL),
    **dict.fromkeys(("url", "uri", "link", "website"), _URL),
    **dict.fromkeys(("color", "colour"), "#336699"),
    **dict.fromkeys(("language", "locale"), "en"),
    "password": _PASSWORD,
    "timezone": "UTC",
    "currency": "USD",
    "country": "US",
    "filename": f"{MARK}.txt",
}
_LONGEST_MARK = "colleaguemark123"
_DEEPEST = 6
_CLASSES = {"CATEGORY_DIGIT": string.digits, "CATEGORY_SPACE": " ", "CATEGORY_WORD": string.ascii_letters}


def sample(shapes: Shapes, schema: Schema, name: str = "", depth: int = 0) -> Any:
    return next(candidates(shapes, schema, name, depth), None)


def candidates(shapes: Shapes, schema: Schema, name: str = "", depth: int = 0) -> Iterator[Any]:
    """Yields values for a field of this name, the likeliest first. An object has only its required fields."""
    if depth > _DEEPEST:
        return
    for form in shapes.forms(schema):
        if "const" in form or "enum" in form:
            yield from choices_of(form)
            continue
        for kind in types_of(form):
            yield from _of_type(shapes, form, kind, name, depth)


def choices_of(form: Schema) -> list[Any]:
    """Returns an enum's values, its default first."""
    choices = [form["const"]] if "const" in form else form.get("enum", [])
    usable = [each for each in choices if each not in (None, "")]
    return sorted(usable, key=lambda each: each != form.get("default"))


def _of_type(shapes: Shapes, form: Schema, kind: str, name: str, depth: int) -> Iterator[Any]:
    if kind == "string":
        yield from (text for text in dict.fromkeys(_texts(form, name)) if _fits(form, text))
    elif kind in ("integer", "number"):
        yield from _numbers(form, name)
    elif kind == "boolean":
        usual = bool(form.get("default"))
        yield from (usual, not usual)
    elif kind == "array":
        for item in candidates(shapes, form.get("items") or {}, name, depth + 1):
            yield [item] * max(1, form.get("minItems", 1))
        yield []
    elif kind == "object":
        yield _object(shapes, form, depth)


def _object(shapes: Shapes, form: Schema, depth: int) -> dict[str, Any]:
    fields = named_in(form)
    wanted = [name for name in form.get("required", ()) if not shapes.note(fields[name], "readOnly")]
    made = {name: sample(shapes, fields[name], name, depth + 1) for name in wanted}
    if {"text", "base64"} <= fields.keys():
        # This is how the broker takes a file.
        made["text"] = MARK
    return made


def _texts(form: Schema, name: str) -> Iterator[str]:
    soon = (datetime.now(UTC) + timedelta(days=3650)).strftime("%Y-01-01T00:00:00Z")
    known = _BY_FORMAT | {"date-time": soon, "date": soon[:10]}
    if form.get("format") in known:
        yield known[form["format"]]
    algorithm = "".join(words_of(name)[-2:])
    if algorithm in ("md5", "sha1", "sha256", "sha512"):
        # A request whose body no schema describes is sent with none.
        yield hashlib.new(algorithm, usedforsecurity=False).hexdigest()
    yield from (_BY_WORD[word] for word in words_of(name)[-1:] if word in _BY_WORD)
    default = form.get("default")
    if isinstance(default, str) and default:
        yield _literal(default)
    if is_time_name(name):
        yield soon
    yield MARK + "x" * (form.get("minLength", 0) - len("amark0"))
    examples = [*form.get("examples", ()), form.get("example"), *re.findall("`([^`]+)`", form.get("description", ""))]
    yield from (_literal(each) for each in examples if isinstance(each, str) and each)
    yield from (_EMAIL, _URL, soon, soon[:10], "1", "x" * max(2, form.get("minLength", 0)))
    if "pattern" in form:
        with suppress(re.error, RecursionError, StopIteration):
            # The standard library parses regular expressions, but has no public name for its parser.
            yield _literal(_matching(importlib.import_module("re._parser").parse(form["pattern"])))


def _literal(text: str) -> str:
    return f"${text}" if text.startswith("$") else text


def _fits(form: Schema, text: str) -> bool:
    sent = text.replace(MARK, _LONGEST_MARK).replace(NEW_UUID, "00000000-0000-4000-8000-000000000000")
    if not form.get("minLength", 0) <= len(sent) <= form.get("maxLength", math.inf):
        return False
    try:
        return re.search(form.get("pattern", ""), sent) is not None
    except re.error:
        return True


def _numbers(form: Schema, name: str) -> Iterator[int]:
    lowest = math.ceil(max(form.get("minimum", 1), form.get("exclusiveMinimum", -math.inf) + 1))
    highest = min(form.get("maximum", math.inf), form.get("exclusiveMaximum", math.inf) - 1)
    given = [form.get("default"), *form.get("examples", ())]
    yield from (each for each in given if type(each) is int)
    # The end of a range has to come after its start.
    usual = (7, 1) if {"end", "stop", "max"}.intersection(words_of(name)) else (1, 7)
    yield from (int(min(max(lowest, wanted), highest)) for wanted in usual)


def _matching(parsed: Any) -> str:
    """Returns a short text that a parsed regular expression matches."""
    text = ""
    for operator, value in parsed:
        if operator.name == "LITERAL":
            text += chr(value)
        elif operator.name in ("ANY", "NOT_LITERAL"):
            text += "a"
        elif operator.name == "IN":
            text += next(each for each in string.ascii_letters + string.printable if _is_in(value, each))
        elif operator.name == "BRANCH":
            text += _matching(value[1][0])
        elif operator.name == "SUBPATTERN":
            text += _matching(value[3])
        elif operator.name.endswith("_REPEAT"):
            text += _matching(value[2]) * min(value[0], 1000)
    return text


def _is_in(members: Any, character: str) -> bool:
    is_negated = False
    is_listed = False
    for operator, value in members:
        if operator.name == "NEGATE":
            is_negated = True
        elif operator.name == "LITERAL":
            is_listed |= ord(character) == value
        elif operator.name == "RANGE":
            is_listed |= value[0] <= ord(character) <= value[1]
        elif operator.name == "CATEGORY":
            is_listed |= character in _CLASSES.get(value.name, "a")
    return is_listed != is_negated
