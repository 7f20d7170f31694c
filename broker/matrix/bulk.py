"""Finds the routes that change many objects at once, and the routes whose rules they would get round."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from broker.core.request import PLACEHOLDER
from broker.gate.bulk import action_of
from broker.matrix.route_facts import RouteFacts
from broker.matrix.verbs import BULK, CREATING, DELETING, UPDATING, WRITING, unjoined, writes
from broker.tools.ranking.words import ROOT_SEGMENT, words_in

_MANY = BULK | {"many", "multi", "multiple", "all"}
_LISTS_OF_WORK = ("actions", "operations", "ops", "requests")
_KINDS = {"delete": DELETING, "create": CREATING, "update": UPDATING}
_ACTION_WORDS = _MANY | DELETING | CREATING | UPDATING
_KIND_OF_METHOD = {"DELETE": "delete", "POST": "create", "PUT": "update", "PATCH": "update"}


def bulk_routes(routes: Sequence[RouteFacts]) -> Iterator[tuple[RouteFacts, list[RouteFacts]]]:
    """Yields each bulk route with its siblings, which are the writes on the same collection and on its members."""
    changing = [each for each in routes if each.method not in ("HEAD", "OPTIONS") and writes(each)]
    by_collection = defaultdict(list)
    for each in changing:
        by_collection[_collection(each.pattern)].append(each)
    with_items = {_outline_text(each.pattern) for each in routes if each.method == "GET"}
    for bulk in changing:
        if not _is_bulk_to_the_gate(bulk, with_items) and not _seems_bulk(bulk):
            continue
        collection = _collection(bulk.pattern)
        if all(ROOT_SEGMENT.fullmatch(segment) for segment in collection):
            # A /batch at the API's root can stand for any write below it.
            related = [each for each in changing if tuple(_outline(each.pattern)[: len(collection)]) == collection]
        elif len(by_collection[collection]) == 1 and BULK.intersection(bulk.last_words):
            # The noun in /runs/bulk_set_state names no collection of its own.
            related = by_collection[_collection("/".join(collection[:-1]))]
        else:
            related = by_collection[collection]
        yield bulk, [each for each in related if each is not bulk and not each.route.opaque]


def _is_bulk_to_the_gate(facts: RouteFacts, reads: set[str]) -> bool:
    """Whatever the gate treats as a bulk action on a collection whose objects can be read is one here too."""
    action = action_of(facts.route.pattern)
    if action is None:
        return False
    collection = facts.pattern.rstrip("/").removesuffix(f"/{action}")
    return _outline_text(f"{collection}/{{id}}") in reads


def _outline_text(pattern: str) -> str:
    return "/".join(_outline(pattern))


def _seems_bulk(facts: RouteFacts) -> bool:
    """The gate goes by the path alone. A draft or a finding can also go by a route's names and its schema."""
    named = unjoined([*facts.path_words, *(word for name in facts.names for word in name)])
    if "batches" in facts.path_words:
        # Here a batch is an object like any other.
        named.discard("batch")
    if named & BULK or unjoined(facts.last_words) & (_MANY - {"all"}):
        return True
    if facts.takes_list and facts.last_words and facts.method != "POST":
        return True
    lists = [field for field in facts.fields if field.depth == 0 and field.name in _LISTS_OF_WORK]
    return bool(lists and facts.actions & WRITING)


def may_do_the_same(bulk: RouteFacts, sibling: RouteFacts) -> bool:
    """Returns False only if both routes say what they do, and it differs. For example, /bulk_create deletes nothing."""
    said = _kind(unjoined(bulk.last_words))
    if said is None and bulk.method == "DELETE":
        said = "delete"
    if said is None or bulk.actions:
        return True
    return said == (_kind(unjoined(sibling.last_words)) or _KIND_OF_METHOD.get(sibling.method))


def _kind(words: set[str]) -> str | None:
    kinds = [kind for kind, verbs in _KINDS.items() if words & verbs]
    if len(kinds) != 1:
        return None
    return kinds[0]


def _collection(pattern: str) -> tuple[str, ...]:
    """Returns the collection that a path works on. It is /notes for both /notes/{id}/delete and /notes/bulk."""
    segments = [segment for segment in _outline(pattern) if segment not in BULK]
    while segments and _is_action(segments[-1]):
        segments.pop()
    while segments and segments[-1] == "{}":
        segments.pop()
    if segments and not ROOT_SEGMENT.fullmatch(segments[-1]):
        # The action may share the collection's segment, as in /bulk-delete-notes.
        name = "_".join(word for word in words_in(segments.pop()) if word not in _ACTION_WORDS)
        if not segments or segments[-1] != name:
            segments.append(name)
    return tuple(segments)


def _outline(pattern: str) -> list[str]:
    """Returns the segments of a path, without the names of its placeholders."""
    return [segment for segment in PLACEHOLDER.sub("{}", pattern).replace(":", "/").split("/") if segment]


def _is_action(segment: str) -> bool:
    words = words_in(segment)
    return _is_only(words, _MANY | WRITING | {"action", "actions"}) or segment == "-"


def _is_only(words: list[str], known: frozenset[str]) -> bool:
    return bool(words) and all(unjoined([word]) & known for word in words)
