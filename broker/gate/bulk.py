"""Finds the objects that a bulk request names in its body, and reads each as the caller."""

import json
import re
from typing import Any
from urllib.parse import parse_qsl
from weakref import WeakKeyDictionary

from broker.core.outcome import BadArguments, Refusal
from broker.core.reply import Reply
from broker.core.request import PLACEHOLDER
from broker.core.rules import Rule, decide
from broker.gate.ledger.intent import Intent
from broker.gate.rulebook import Rulebook
from broker.gate.subrequests import Subrequests

MOST_OBJECTS = 100
_BULK = re.compile(r"bulk|batch|many|multi", re.IGNORECASE)
_ITEM_READS: WeakKeyDictionary[Rulebook, dict[str, list[Rule]]] = WeakKeyDictionary()


def action_of(pattern: str) -> str | None:
    """The end of a pattern that says it acts on many objects, such as `bulk-delete` or `bulk/delete`."""
    above, _, last = pattern.rstrip("/").rpartition("/")
    if _BULK.search(last):
        return last
    word = above.rpartition("/")[2]
    return f"{word}/{last}" if _BULK.fullmatch(word) else None


def item_reads(rule: Rule, rulebook: Rulebook) -> list[Rule]:
    """For a route that works on a whole collection, the listed reads of one of its objects."""
    pattern, action = rule.pattern.rstrip("/"), action_of(rule.pattern)
    if action:
        # The action may be a segment of its own, or follow the collection's, as in /files:batchDelete.
        collections = [pattern.removesuffix(f"/{action}"), pattern.rpartition(":")[0]]
    elif rule.method != "POST" and "{" not in pattern.rpartition("/")[2]:
        collections = [pattern]
    else:
        return []
    reads = _reads_by_collection(rulebook)
    return [read for collection in collections for read in reads.get(collection, ())]


def _reads_by_collection(rulebook: Rulebook) -> dict[str, list[Rule]]:
    if rulebook not in _ITEM_READS:
        reads: dict[str, list[Rule]] = {}
        for read in rulebook.rules.values():
            collection, _, id = read.pattern.rstrip("/").rpartition("/")
            if PLACEHOLDER.fullmatch(id) and rulebook.listed_read(read.pattern) is read:
                reads.setdefault(collection, []).append(read)
        _ITEM_READS[rulebook] = reads
    return _ITEM_READS[rulebook]


def item_read(rule: Rule, subrequests: Subrequests) -> str | None:
    """The first of `item_reads` that the rules let this caller make."""
    for read in item_reads(rule, subrequests.rulebook):
        if not decide(read.route, read, subrequests.actor):
            return read.route
    return None


def lists_objects(intent: Intent, body: bytes) -> bool:
    """False for the update of a singleton, such as PUT /settings beside GET /settings/{name}."""
    return any(isinstance(item, dict) for item in _listed_items(intent, body, ""))


def named_objects(route: str, intent: Intent, body: bytes) -> list[tuple[str, Any]]:
    """Each id in the request's lists, with the item that holds it. `route` is the read of one object."""
    placeholder = PLACEHOLDER.findall(route)[-1]
    named = []
    for item in _listed_items(intent, body, placeholder):
        id = item
        if isinstance(item, dict):
            id = next((item[key] for key in (placeholder, "id", "name", "key", "slug") if key in item), None)
        if type(id) in (str, int):
            named.append((str(id), item))
    if len(named) > MOST_OBJECTS:
        detail = f"Nothing was done. Each object has to be read first, so name at most {MOST_OBJECTS} in one call."
        raise Refusal("too_large", detail, 413)
    return named


async def read_object(route: str, id: str, intent: Intent, subrequests: Subrequests) -> Reply | None:
    """None if the product shows the caller no such object."""
    try:
        return await subrequests.read_object(route, intent, {PLACEHOLDER.findall(route)[-1]: id})
    except BadArguments:
        return None


def _listed_items(intent: Intent, body: bytes, placeholder: str) -> list[Any]:
    try:
        value = json.loads(body or b"null")
    except (ValueError, RecursionError):
        value = None
    lists = value.values() if isinstance(value, dict) else [value]
    items = [item for each in lists if isinstance(each, list) for item in each]
    for key, text in parse_qsl(intent.query):
        if key.removesuffix("[]").removesuffix("s") in (placeholder, "id", "name"):
            items += text.split(",")
    return items
