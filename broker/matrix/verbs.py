"""Tells from a route's verbs whether it reads or writes, whatever its method says."""

import re
from collections.abc import Iterable

from broker.matrix.route_facts import RouteFacts


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


DELETING = vocabulary("delete del remove purge destroy erase wipe drop truncate prune expunge discard unlink")
DESTRUCTIVE = DELETING | vocabulary(
    "clear reset flush empty trash cleanup terminate kill abort cancel void shutdown restart reboot overwrite restore "
    "rollback revert merge archive disable deactivate unpublish anonymize redact forget evict uninstall deprovision"
)
CREATING = vocabulary("create add new insert import upload")
UPDATING = vocabulary("update edit modify change set patch rename replace move")
WRITING = (
    DESTRUCTIVE
    | CREATING
    | UPDATING
    | vocabulary(
        "save store write upsert put submit send resend trigger run execute exec start stop pause unpause resume retry "
        "enable activate toggle approve reject accept decline confirm publish deploy subscribe unsubscribe assign "
        "unassign mark increment decrement record track claim acquire lock unlock consume pop dequeue ack acknowledge "
        "sync refresh reindex rebuild regenerate generate rotate apply close reopen transfer promote demote grant "
        "revoke invite ban suspend join leave pay refund withdraw charge"
    )
)
BULK = vocabulary("bulk batch mass")

# As the last word of a GET, these usually name what is read, as in GET /jobs/{id}/run.
_ALSO_NOUNS = vocabulary(
    "new edit change set patch import upload store run record track lock sync archive trash empty merge transfer claim "
    "charge refund invite grant ban pay mark put drop deploy trigger start close"
)
_READING = vocabulary("get read list search filter count find query lookup fetch retrieve paginate aggregate")
_SHOWING = _READING | vocabulary("show view check download preview describe export")
# A POST to /read may mark as read, and one to /get_next may take from a queue, so neither is here.
_READ_SEGMENTS = vocabulary("search filter count counts query lookup find list paginate aggregate history")
_QUERY_TEXT = vocabulary("query q sql statement statements script")
_JOINED = re.compile(r"(bulk|batch|mass|hard|soft|force)?(delete|remove|purge|destroy|flush|clear)(all|many|user)?")


def unjoined(words: Iterable[str]) -> set[str]:
    """Returns the words, together with the parts of a compound such as `bulkdelete`."""
    found = set(words)
    for joined in filter(None, map(_JOINED.fullmatch, list(found))):
        found.update(filter(None, joined.groups()))
    return found


def writes(facts: RouteFacts) -> bool:
    if facts.method in ("GET", "HEAD"):
        return _get_acts(facts)
    return not (facts.method == "POST" and _post_only_reads(facts))


def _get_acts(facts: RouteFacts) -> bool:
    verbs = WRITING - _ALSO_NOUNS
    leads = {name[0] for name in facts.names}
    if leads & verbs:
        return True
    # On a list, such as an audit log, `?action=delete` is a filter.
    if facts.actions & verbs and not leads & _SHOWING:
        return True
    # A word such as `run` starts "Run Report" and "Run Details" alike, and counts if the path ends in it too.
    if len(facts.last_words) == 1 and leads & WRITING & set(facts.last_words) - {"new", "edit"}:
        return True
    if leads & {"set", "change", "mark", "put"}:
        return True
    # A handler may be named for its method, as in `get_delete`, so no name outweighs a verb that deletes.
    if any(unjoined([segment[0], segment[-1]]) & DELETING & verbs for segment in facts.segments):
        return True
    last = facts.segments[-1] if facts.segments else []
    if len(last) > 1 and leads & _SHOWING:
        return False
    return bool(verbs.intersection(last[:1] + last[-1:]))


def _post_only_reads(facts: RouteFacts) -> bool:
    """The path and the names must both say so, since a write that passed for a read would be open to read tokens."""
    last = facts.segments[-1] if facts.segments else []
    if not _asks_to_read(last) or shows_a_write(facts):
        return False
    if "query" in last and not _takes_only_filters(facts):
        return False
    previous = facts.pattern.rstrip("/").split("/")[-2]
    if last == ["count"] and previous.startswith("{"):
        # It may count a visit to that one object.
        return False
    # A reading verb that is not in the path is separate evidence, as "Read Flows" is for /flows/filter.
    leads = {name[0] for name in [*facts.names, facts.described] if name}
    if leads & _READING - set(last):
        return True
    if not facts.last_words and last[-1] != "by":
        # As in POST /list/{id}, the word names the object that is changed.
        return False
    if any(_is_verb_and_object(name, facts) for name in facts.names):
        return True
    if any(not _singular(name) <= {*_singular(facts.path_words), "post", "api"} for name in facts.names):
        return False
    # Only the path is left as evidence. A POST to /filter or /list alone may create a filter or a list.
    is_of_a_collection = previous.endswith("s")
    return last == ["search"] or (is_of_a_collection and last in (["filter"], ["count"], ["query"]))


def _asks_to_read(segment: list[str]) -> bool:
    """Whether the segment names a read, as `count-runs` and `batch-get` do. `value_list_items` does not."""
    words = [word for word in segment if word not in BULK]
    if words != segment and words in (["get"], ["read"]):
        return True
    return bool(_READ_SEGMENTS.intersection(words[:1] + words[-1:]))


def _is_verb_and_object(name: list[str], facts: RouteFacts) -> bool:
    """True of "Filter Notes", and not of "Filter Preset" or "Shopping List"."""
    words = [word for word in name if word not in BULK]
    if not words or words[0] not in _READING:
        return False
    if facts.last_words in (["search"], ["count"]) or any(word.endswith("s") for word in words[1:]):
        return True
    return bool(_singular(words[1:]) & _nouns_before_the_end(facts))


def _nouns_before_the_end(facts: RouteFacts) -> set[str]:
    return _singular(word for segment in facts.segments[:-1] for word in segment)


def _singular(words: Iterable[str]) -> set[str]:
    return {word.removesuffix("s") for word in words}


def shows_a_write(facts: RouteFacts) -> bool:
    """Whether anything about the route, other than its method, suggests a write."""
    if facts.summary and facts.summary.creates:
        return True
    if any(name[0] in WRITING for name in facts.names):
        return True
    switches = {field.words[0] for field in facts.fields if field.depth == 0}
    if switches & {*DELETING, "save"} or {"saved", "next", "index"}.intersection(facts.last_words):
        return True
    said = {*facts.path_words, *(word for name in facts.names for word in name), *facts.actions}
    said.update(_singular(facts.described[:1]))
    # In "Read Flow Run History", a word that the path has as a noun is no verb.
    nouns = _nouns_before_the_end(facts) & _ALSO_NOUNS
    return bool(unjoined(said) & (WRITING - nouns))


def _takes_only_filters(facts: RouteFacts) -> bool:
    """The text of a query may be SQL or GraphQL, and either can write."""
    names = {field.name for field in facts.fields if field.depth == 0}
    return bool(names) and not names & _QUERY_TEXT
