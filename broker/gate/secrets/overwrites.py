"""Refuses an update that would wipe a field which was left out when the caller read the object.

The broker does not put the value back itself. A product may give a mask or a hash in its place, and a secret that is
carried over to an edited object could be sent to whatever address the edit names.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl

from broker.core.outcome import Refusal
from broker.core.reply import media_of
from broker.core.rules import decide
from broker.core.secret import HIDDEN
from broker.core.secret_names import plain
from broker.gate import bulk
from broker.gate.ledger.intent import Intent
from broker.gate.request import AuthorizedRequest
from broker.gate.secrets.fields import RouteSecrets, is_blank, looks_like_json
from broker.gate.secrets.json_patch import is_json_patch, names_in, refuse_reading_steps
from broker.gate.subrequests import Subrequests
from broker.openapi.declarations import UNDESCRIBED, Position

# A bulk action may be an update if it says so, or if it names no verb after the word.
_UPDATES = re.compile(r"update|upsert|edit|(bulk|batch)[-_]?$", re.IGNORECASE)
_KEYS = ("id", "name", "key")


async def refuse_blind_overwrite(write: AuthorizedRequest, subrequests: Subrequests) -> None:
    """For an update of one object or of many. It reads each as the caller, and compares that with what they see."""
    await refuse_reading_steps(write, subrequests)
    rule = write.rule
    if not write.body or not _may_update(rule.method, rule.pattern):
        return
    item_route = bulk.item_read(rule, subrequests)
    if item_route and bulk.lists_objects(write.intent, write.body):
        lost = await _lost_of_many(item_route, write, subrequests)
    else:
        lost = await _lost_of_one(write, subrequests)
    if lost:
        names = ", ".join(f"`{name[:64]}`" for name in list(dict.fromkeys(lost))[:10])
        detail = (
            f"Nothing was done. This would wipe {names}, which you were not shown. Change other fields alone with a "
            "PATCH if there is one, give a new value that the person supplies, or ask them to make the edit."
        )
        raise Refusal("hidden_field_overwritten", detail, 409)


@lru_cache(maxsize=4096)
def _may_update(method: str, pattern: str) -> bool:
    if method in ("PUT", "PATCH"):
        return True
    ends_in_an_id = "{" in pattern.rstrip("/").rpartition("/")[2]
    updates_many = _UPDATES.search(bulk.action_of(pattern) or "") is not None
    return method != "DELETE" and (ends_in_an_id or updates_many)


async def _lost_of_one(write: AuthorizedRequest, subrequests: Subrequests) -> list[str]:
    intent, body, takes = write.intent, write.body, write.redactor.secrets.declared.request
    sent, route = _parsed(body, intent.content_type), _read_of(write, subrequests)
    is_own_read = route == f"GET {write.rule.pattern}"
    if route is None or (intent.method == "POST" and not is_own_read):
        return []
    if intent.method == "PATCH" and HIDDEN.encode() not in body and not any(map(_can_hold_fields, _members(sent))):
        return []
    # A PUT may create its object, so there may be none to read.
    reply = await subrequests.read_object(route, intent)
    seen = subrequests.as_shown(route, reply) if reply else None
    if reply is None or seen is None or seen.body == reply.body:
        return []
    if _is_json_text(sent):
        sent, takes = _parsed(sent, ""), UNDESCRIBED
    current, visible = _parsed(reply.body, ""), _parsed(seen.body, "")
    if not is_own_read:
        current, visible = _listed(current, visible, list(intent.params.values())[-1])
    elif current is None or not isinstance(sent, dict | list):
        # A file that is not JSON cannot be compared field by field, so each hidden name only has to be in it.
        return [name for name in seen.withheld if takes.takes(name) and name.encode() not in body]
    return _compared(current, visible, sent, takes, intent)


async def _lost_of_many(route: str, write: AuthorizedRequest, subrequests: Subrequests) -> list[str]:
    intent, lost = write.intent, []
    if not _may_take_a_hidden_field(write, subrequests.redactor(route).secrets):
        return []
    for id, item in bulk.named_objects(route, intent, write.body):
        reply = await bulk.read_object(route, id, intent, subrequests) if isinstance(item, dict) else None
        seen = subrequests.as_shown(route, reply) if reply else None
        if reply and seen:
            takes = _position_of_items(write.redactor.secrets.declared.request)
            lost += _compared(_parsed(reply.body, ""), _parsed(seen.body, ""), item, takes, intent)
    return lost


def _may_take_a_hidden_field(write: AuthorizedRequest, secrets: RouteSecrets) -> bool:
    """Spares most bulk requests a read for each object."""
    names, body = write.redactor.secrets.declared.request.names, write.body
    if names is None or b'"{' in body or b'"[' in body or HIDDEN.encode() in body:
        return True
    return any(plain(name) in secrets.in_answer or secrets.is_common(name, "any long value") for name in names)


def _position_of_items(request: Position) -> Position:
    """A bulk request is a list, or has one among its fields."""
    lists = (request, *map(request.field, sorted(request.names or ())))
    return next((each.items for each in lists if each.items is not UNDESCRIBED), UNDESCRIBED)


def _compared(current: Any, visible: Any, sent: Any, takes: Position, intent: Intent) -> list[str]:
    if intent.method == "PATCH" and is_json_patch(sent) and isinstance(current, dict):
        return [name for step in sent if step["op"] != "test" for name in _lost_by_step(current, visible, step)]
    current, visible = _unwrapped(current, visible, sent)
    if intent.method == "PATCH":
        sent = _merged(current, sent, deep="merge-patch" in intent.content_type)
    return list(_lost(current, visible, sent, takes))


def _lost_by_step(current: Any, visible: Any, step: dict[str, Any]) -> Iterator[str]:
    """The hidden fields that one step of a JSON Patch would empty."""
    names, value = names_in(step["path"]), step.get("value")
    while names and isinstance(current, dict) and isinstance(visible, dict):
        name = names.pop(0)
        if name not in current:
            return
        if not names or name not in visible:
            shown = {name: visible[name]} if name in visible else {}
            yield from _lost({name: current[name]}, shown, {name: value}, UNDESCRIBED)
            return
        current, visible = current[name], visible[name]
    if step["op"] == "add" and len(names) == 1 and isinstance(current, list):
        return
    # An earlier step can shift a list, so an index may come to mean any of its items.
    yield from _lost(current, visible, None if names else value, UNDESCRIBED)


def _can_hold_fields(value: Any) -> bool:
    return is_blank(value) or isinstance(value, dict | list) or _is_json_text(value)


def _read_of(write: AuthorizedRequest, subrequests: Subrequests) -> str | None:
    """The read from which the caller could have had the object: its own, or else the list that holds it."""
    pattern = write.rule.pattern
    above, _, last = pattern.rstrip("/").rpartition("/")
    lists = (above, above + "/") if "{" in last else ()
    for each in (pattern, *lists):
        rule = subrequests.rulebook.listed_read(each)
        if rule and not decide(rule.route, rule, write.actor):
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
    if _is_json_text(current) and isinstance(visible, str):
        text = sent if isinstance(sent, str) else ""
        yield from _lost(_parsed(current, ""), _parsed(visible, ""), _parsed(text, ""), UNDESCRIBED)
    elif isinstance(current, list) and isinstance(visible, list):
        items = sent if isinstance(sent, list) else []
        by_key = {_key(item): item for item in items}
        for index, (item, seen) in enumerate(zip(current, visible, strict=False)):
            counterpart = by_key.get(_key(item)) if _key(item) else None
            if counterpart is None and index < len(items) and (len(items) == len(current) or not _key(items[index])):
                counterpart = items[index]
            yield from _lost(item, seen, counterpart, takes.items)
    elif isinstance(current, dict) and isinstance(visible, dict):
        # Whatever leaves out or empties an object does the same to each field inside it.
        fields = sent if isinstance(sent, dict) else {}
        for name, value in current.items():
            given = fields.get(name)
            if is_blank(value) or not takes.takes(name):
                continue
            is_marked = isinstance(given, str) and HIDDEN in given and given != value
            is_masked = isinstance(value, str) and not _is_json_text(value) and visible.get(name) != value
            if is_marked or ((name not in visible or is_masked) and is_blank(given)):
                yield name
            elif name in visible:
                yield from _lost(value, visible[name], given, takes.field(name))


def _key(item: Any) -> str | None:
    """What tells an item of a list from the others."""
    if not isinstance(item, dict):
        return None
    return next((f"{name}={item[name]}" for name in _KEYS if name in item), None)
