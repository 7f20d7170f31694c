"""Enforces a rule's `accept`, which lists the fields and values that a request may carry."""

import json
from collections.abc import Iterable, Mapping
from decimal import Decimal
from operator import itemgetter
from typing import Annotated, Any
from urllib.parse import parse_qsl

from pydantic import BeforeValidator, JsonValue, WithJsonSchema

from broker.core.actor import Actor
from broker.core.model import Model, did_you_mean
from broker.core.outcome import Refusal
from broker.core.reply import media_of

ANY = "$any"
_NAME = itemgetter(0)
_ACTOR_FIELDS = {"$subject": "subject", "$tenant": "tenant"}


def _fields(written: Any) -> Any:
    """A list of names, or of `name: value` pairs, is short for a mapping."""
    if isinstance(written, list):
        if any(isinstance(item, list) for item in written):
            raise ValueError("a field is a name, or `name: value`, and not a list")
        fields = {}
        for item in written:
            if isinstance(item, dict):
                fields.update(item)
            else:
                fields[item] = ANY
        written = fields
    if not isinstance(written, dict):
        return written
    for allowed in written.values():
        for value in _choices(allowed):
            if isinstance(value, str) and value.startswith("$") and value not in (ANY, *_ACTOR_FIELDS):
                raise ValueError(f"`{value}` is none of $any, $subject and $tenant{did_you_mean(value, _ACTOR_FIELDS)}")
    return written


AcceptedFields = Annotated[
    dict[str, JsonValue], BeforeValidator(_fields), WithJsonSchema({"type": ["array", "object"]})
]


class Accept(Model):
    """Each field maps to `$any`, a constant, `$subject`, `$tenant`, or a list of those."""

    path: AcceptedFields | None = None
    """The values that the path's placeholders may have."""
    query: AcceptedFields | None = None
    """The only query keys that a request may have, and their values."""
    body: AcceptedFields | None = None
    """The only top-level fields that a body may have, and their values."""

    def enforce(self, actor: Actor, path: Mapping[str, str], query: str, body: bytes, content_type: str) -> None:
        if self.path is not None:
            _enforce("path", dict.fromkeys(path, ANY) | self.path, path.items(), actor, textual=True)
        if self.query is not None:
            _enforce("query", self.query, parse_qsl(query, keep_blank_values=True), actor, textual=True)
        if self.body is None:
            return
        media = media_of(content_type)
        if media == "application/x-www-form-urlencoded":
            form = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
            _enforce("body", self.body, form, actor, textual=True)
        else:
            _enforce("body", self.body, _json_fields(body, media), actor, textual=False)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(sorted(pairs, key=_NAME))
    if len(fields) != len(pairs):
        raise ValueError("a key is repeated")
    return fields


# This parser sorts keys and keeps every digit. It refuses a repeated key, because parsers disagree on which one wins.
exact_json = json.JSONDecoder(object_pairs_hook=_unique, parse_float=Decimal).decode


def is_json(media: str) -> bool:
    return media == "application/json" or media.endswith("+json")


def _json_fields(body: bytes, media: str) -> Iterable[tuple[str, Any]]:
    if not body:
        return ()
    try:
        value = exact_json(body.decode()) if is_json(media) else None
    except (ValueError, ArithmeticError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise _denied("The body must be a JSON object with no repeated key, or a URL-encoded form.")
    return value.items()


def _enforce(
    place: str, allowed: Mapping[str, Any], given: Iterable[tuple[str, Any]], actor: Actor, *, textual: bool
) -> None:
    # A field that is held to a value must be present, or the handler would choose a value of its own.
    absent = {name for name, choices in allowed.items() if ANY not in _choices(choices)}
    for name, value in given:
        if name not in allowed:
            takes = ", ".join(allowed) or "no field"
            raise _denied(f"`{name[:80]}` is not accepted in the {place} of this route, which takes {takes}.")
        if not any(_fits(value, choice, actor, textual) for choice in _choices(allowed[name])):
            raise _denied(f"`{name}` in the {place} must be {_describe(allowed[name])}.")
        absent.discard(name)
    if absent:
        name = min(absent)
        raise _denied(f"The {place} must have `{name}`, and it must be {_describe(allowed[name])}.")


def _choices(allowed: Any) -> list[Any]:
    return allowed if isinstance(allowed, list) else [allowed]


def _fits(value: Any, choice: Any, actor: Actor, textual: bool) -> bool:
    if choice == ANY:
        return True
    if isinstance(choice, str) and choice in _ACTOR_FIELDS:
        actor_id = getattr(actor, _ACTOR_FIELDS[choice])
        return bool(actor_id) and type(value) in (str, int) and str(value) == actor_id
    if textual:
        expected = choice if isinstance(choice, str) else json.dumps(choice)
        return bool(value == expected)
    # The values are compared by their repr, because in Python True, 1 and 1.0 are equal.
    return repr(value) == repr(exact_json(json.dumps(choice)))


def _describe(allowed: Any) -> str:
    descriptions = []
    for choice in _choices(allowed):
        if isinstance(choice, str) and choice in _ACTOR_FIELDS:
            descriptions.append(f"your own {_ACTOR_FIELDS[choice]}")
        else:
            descriptions.append(json.dumps(choice))
    return " or ".join(descriptions)


def _denied(detail: str) -> Refusal:
    return Refusal("argument_denied", detail)
