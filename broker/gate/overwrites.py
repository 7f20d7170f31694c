"""Refuses an update that would wipe a field which was left out when the caller read the object.

The broker does not put the value back itself. A product may give a mask or a hash in its place, and a secret that is
carried over to an edited object could be sent to whatever address the edit names.
"""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl

from broker.core.outcome import Refusal
from broker.core.reply import Answer, media_of
from broker.core.rules import decide
from broker.core.secret import HIDDEN
from broker.core.secret_names import plain
from broker.gate.inquiry import Declined, Inquiry
from broker.gate.intent import Intent
from broker.gate.passage import Admitted
from broker.gate.secrets import is_blank, looks_like_json
from broker.signatures.declarations import UNDESCRIBED, Position

_KEYS = ("id", "name", "key")


async def refuse_blind_overwrite(admitted: Admitted, inquiry: Inquiry, intent: Intent) -> None:
    """For a PUT or a PATCH. It reads the object only if the request could hold such a field."""
    body, takes = admitted.passage.body, admitted.redactor.secrets.declared.request
    sent, route = _parsed(body, intent.content_type), _read_of(admitted, inquiry)
    if route is None or not isinstance(sent, dict | list):
        return
    redactor, merges = inquiry.redactor(route), intent.method == "PATCH"
    if HIDDEN.encode() not in body:
        left_out = redactor.secrets.common | redactor.secrets.in_answer
        if takes.names is not None and left_out.isdisjoint(map(plain, takes.names)):
            return
        if merges and not any(isinstance(each, dict | list) or _is_json_text(each) for each in _members(sent)):
            return
    try:
        reply = await inquiry.ask("check", route, intent._replace(query=""), None)
    except Declined as declined:
        # A PUT may create its object, and the handler is the judge of any other refusal.
        if declined.outcome.status != "refused":
            raise
        return
    seen = redactor.for_model(Answer.of_read(reply)).reply
    if seen is None or seen.body == reply.body:
        return
    current, visible = _parsed(reply.body, ""), _parsed(seen.body, "")
    if route != f"GET {admitted.rule.pattern}":
        current, visible = _listed(current, visible, list(intent.params.values())[-1])
    current, visible = _unwrapped(current, visible, sent)
    if merges:
        sent = _merged(current, sent, deep="merge-patch" in intent.content_type)
    if lost := list(dict.fromkeys(_lost(current, visible, sent, takes))):
        names = ", ".join(f"`{name[:64]}`" for name in lost[:10])
        detail = (
            f"Nothing was done. This would wipe {names}, which you were not shown. Use a route that changes only "
            "what you mean to change, give a new value that the person supplies, or ask them to make the edit."
        )
        raise Refusal("hidden_field_overwritten", detail, 409)


def _read_of(admitted: Admitted, inquiry: Inquiry) -> str | None:
    """The read from which the caller could have had the object: its own, or else the list that holds it."""
    pattern = admitted.rule.pattern
    above, _, last = pattern.rstrip("/").rpartition("/")
    lists = (above, above + "/") if "{" in last else ()
    for each in (pattern, *lists):
        rule = inquiry.rulebook.rules.get(f"GET {each}")
        if rule and not rule.write and not decide(rule.route, rule, admitted.actor):
            return rule.route
    return None


def _parsed(body: bytes | str, content_type: str) -> Any:
    if isinstance(body, bytes) and media_of(content_type) == "application/x-www-form-urlencoded":
        return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def _members(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def _is_json_text(value: Any) -> bool:
    return isinstance(value, str) and looks_like_json(value)


def _listed(current: Any, visible: Any, id: str) -> tuple[Any, Any]:
    """The item of a list, or of a list in an envelope, that has this id."""
    lists = [(current, visible)]
    if isinstance(current, dict) and isinstance(visible, dict):
        lists = [(current[name], visible[name]) for name in visible if name in current]
    for items, seen_items in lists:
        for item, seen in zip(_members(items), _members(seen_items), strict=False):
            if isinstance(item, dict) and id in map(str, item.values()):
                return item, seen
    return None, None


def _unwrapped(current: Any, visible: Any, sent: Any) -> tuple[Any, Any]:
    """A read may wrap the object, as in {"data": {…}}, where the update takes it bare."""
    if isinstance(current, dict) and isinstance(visible, dict) and isinstance(sent, dict):
        inner = [(each, visible.get(name)) for name, each in current.items() if isinstance(each, dict)]
        return max([(current, visible), *inner], key=lambda pair: len(pair[0].keys() & sent.keys()))
    return current, visible


def _merged(current: Any, patch: Any, *, deep: bool) -> Any:
    """The object after a PATCH. Only a merge patch is sure to keep what a nested object leaves out."""
    if not isinstance(current, dict) or not isinstance(patch, dict):
        return patch
    merged = dict(current)
    for name, value in patch.items():
        merged[name] = _merged(current.get(name), value, deep=True) if deep else value
    return merged


def _lost(current: Any, visible: Any, sent: Any, takes: Position) -> Iterator[str]:
    """The names of the fields that `current` has, that `visible` lacks, and that `sent` would empty."""
    if current == visible:
        return
    if _is_json_text(current) and isinstance(visible, str) and isinstance(sent, str):
        yield from _lost(_parsed(current, ""), _parsed(visible, ""), _parsed(sent, ""), UNDESCRIBED)
    elif isinstance(current, list) and isinstance(visible, list) and isinstance(sent, list):
        by_key = {_key(item): item for item in sent}
        for index, (item, seen) in enumerate(zip(current, visible, strict=False)):
            counterpart = by_key.get(_key(item)) if _key(item) else None
            if counterpart is None and index < len(sent) and (len(sent) == len(current) or not _key(sent[index])):
                counterpart = sent[index]
            yield from _lost(item, seen, counterpart, takes.items)
    elif isinstance(current, dict) and isinstance(visible, dict) and isinstance(sent, dict):
        for name, value in current.items():
            given = sent.get(name)
            if is_blank(value) or not takes.takes(name):
                continue
            is_marked = isinstance(given, str) and HIDDEN in given and given != value
            if is_marked or (name not in visible and is_blank(given)):
                yield name
            elif name in visible:
                yield from _lost(value, visible[name], given, takes.field(name))


def _key(item: Any) -> str | None:
    """What tells an item of a list from the others."""
    if not isinstance(item, dict):
        return None
    return next((f"{name}={item[name]}" for name in _KEYS if name in item), None)
