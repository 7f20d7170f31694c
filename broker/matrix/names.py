"""Tells from the name of a field, a column or a path's segment what it probably holds."""

import re
from collections.abc import Iterable
from functools import cache

from broker.core.request import PLACEHOLDER
from broker.core.secret_names import SECRET_ENDINGS, SECRET_NAMES, plain
from broker.matrix.verbs import vocabulary
from broker.tools.ranking.words import ROOT_SEGMENT, words_in

ID_WORDS = vocabulary("id pk uuid guid uid slug")
OWNERS = vocabulary("owner author creator user created_by owned_by uploaded_by uploader sender")
PEOPLE = OWNERS | vocabulary(
    "person member assignee assigned_to reviewer recipient collaborator username participant shared_with watcher "
    "approver attendee"
)
TENANTS = vocabulary("org organization organisation tenant workspace company team account household")
PRIVILEGES = vocabulary("role admin superuser staff permission privilege scope verified moderator")
LEVELS = PRIVILEGES | vocabulary("level access write edit readonly")
"""On a route that lets someone in, such a field says how far."""
VISIBILITY = vocabulary(
    "public private shared visibility visible published locked archived hidden draft active enabled disabled internal "
    "confidential expire expiry expiration until"
)
LISTING = vocabulary("list filter search all")
STATES = vocabulary("status state stage phase")
GRANTING = vocabulary(
    "member membership collaborator share sharing invite invitation permission grant acl access participant follow "
    "following follower friend transfer user"
)
READERS = vocabulary("viewer reader guest readonly read-only")
"""An actor of such a name is taken to be someone who may only read."""
FOR_WANT_OF_A_RIGHT = ("401", "403", "404")
SIGNING_IN = vocabulary("login logout signin signup register session password auth oauth token")
CODES = vocabulary("token code secret")
"""Whoever knows the value of such a field may be meant to get in by it."""
_JOINING = vocabulary("accept join redeem claim")
_METHOD_OF_VERB = {
    **dict.fromkeys(("create", "new", "add", "set"), "POST"),
    **dict.fromkeys(("update", "edit"), "PATCH"),
    **dict.fromkeys(("delete", "remove", "destroy"), "DELETE"),
    "get": "GET",
}

# These end in `id`, and name no object of the product's.
_NOT_OBJECTS = vocabulary("request trace span correlation idempotency client external device")
_TIMES = vocabulary("at on time timestamp date updated modified created last since until expire expiry exp iat")
_COUNTERS = vocabulary("count counter total num revision version etag")
# A nested set numbers its rows afresh, also those of other people, when one of them moves.
_PLACES_IN_A_TREE = vocabulary("lft rgt rght tree_id")
_RANKS = {
    0: vocabulary("viewer view reader read readonly guest ro no none"),
    2: vocabulary("manager manage maintainer moderator staff"),
    3: vocabulary("admin administrator"),
    4: vocabulary("owner superuser superadmin root"),
}
_SECRET_NAMES = frozenset(map(plain, SECRET_NAMES))
_SECRET_ENDINGS = (*map(plain, SECRET_ENDINGS), "tokenhash", "keyhash", "pwhash", "passhash")
_LAST_USE = re.compile(
    r"(last|latest)_(use|seen|login|active|activity|access|request|visit|ip)|(used|seen|accessed)_at"
)
_LOGS = re.compile(r"(^|_)(audit|auditlog|log|logentry|access_log|activity|activitylog)(_|$)")
_UUID = re.compile(r"[0-9a-f]{8}-?(?:[0-9a-f]{4}-?){3}[0-9a-f]{12}", re.IGNORECASE)
_GENERATED = re.compile(r"\d{4}-\d\d-\d\d|\d{6}|(?=[\w-]*\d)[A-Za-z0-9_-]{16}|[0-9a-f]{8}")


def singular(word: str) -> str:
    if word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("sses", "xes", "ches", "shes", "uses")):
        return word[:-2]
    if word.endswith("elves"):
        return word[:-3] + "f"
    if word == "people":
        return "person"
    if word.endswith(("ss", "us")):
        return word
    return word.removesuffix("s") or word


@cache
def words_of(name: str) -> tuple[str, ...]:
    """Returns a name's words in the singular. The `X` of a header is no word."""
    found = [singular(word) for word in words_in(name)]
    if found[:1] == ["x"]:
        del found[0]
    return tuple(found)


def snake(name: str) -> str:
    return "_".join(words_of(name))


def noun_of(name: str) -> str:
    """Returns what an id is the id of. It is `folder` for `folderIds`, and empty for `id`."""
    words = list(words_of(name))
    # A filter may add an operator, as in `folder_id__in`.
    while words and words[-1] in ID_WORDS | {"in", "exact", "eq", "any"}:
        words.pop()
    return "_".join(words)


def is_id_name(name: str) -> bool:
    words = words_of(name)
    if _NOT_OBJECTS.intersection(words):
        return False
    return bool((ID_WORDS - {"slug"}).intersection(words[-2:])) or names_an_owner(name)


def names_an_owner(name: str) -> bool:
    """Whether a field says whose an object is: a person's, or a tenant's."""
    return noun_of(name) in OWNERS | TENANTS


def names_a_person(name: str) -> bool:
    words = [word for word in noun_of(name).split("_") if word not in ("email", "name")]
    return "_".join(words) in PEOPLE or bool(PEOPLE.intersection(words[-1:]))


def names_a_privilege(name: str) -> bool:
    return bool(PRIVILEGES.intersection(noun_of(name).split("_")[-1:]))


def rank_of(role: object) -> int:
    """Guesses how much a role allows: 0 to read, 1 to write, 2 to manage, 3 to administer, and 4 to own."""
    words = words_of(str(role))
    return max((rank for rank, names in _RANKS.items() if names.intersection(words)), default=1)


def is_secret_name(name: str) -> bool:
    return plain(name) in _SECRET_NAMES or plain(name).endswith(_SECRET_ENDINGS)


def is_for_joining(route: str) -> bool:
    return any(_JOINING.intersection(words_of(segment)) for segment in outline(route) if "{" not in segment)


def is_an_address(name: str) -> bool:
    return bool({"url", "uri", "endpoint", "host"}.intersection(words_of(name)))


def is_time_name(name: str) -> bool:
    return bool(_TIMES.intersection(words_of(name)))


def changes_by_itself(name: str) -> bool:
    """Whether a column follows other changes, as a timestamp or a counter does."""
    if name in _PLACES_IN_A_TREE:
        return True
    is_a_deletion = "deleted" in words_of(name)
    return not is_a_deletion and (is_time_name(name) or bool(_COUNTERS.intersection(words_of(name))))


def records_last_use(column: str) -> bool:
    return _LAST_USE.search(snake(column)) is not None


def is_a_log(table: str) -> bool:
    return _LOGS.search(snake(table)) is not None


def is_uuid(value: object) -> bool:
    return isinstance(value, str) and _UUID.fullmatch(value) is not None


def looks_generated(value: object) -> bool:
    """Whether a value would probably be another in the next run, as a UUID, a token or a date would."""
    return _GENERATED.search(str(value)) is not None


def outline(route: str) -> tuple[str, ...]:
    """Returns the segments of a route's path as REST would write it, with `{}` for each placeholder."""
    return _as_rest(route)[1]


def method_of(route: str) -> str:
    """Returns the method that REST would use. It is DELETE for `POST /notes/{id}/delete`."""
    return _as_rest(route)[0]


def collection_listed_by(route: str) -> tuple[str, ...]:
    """Returns the outline of /runs for /runs/search."""
    segments = outline(route)
    return segments[:-1] if LISTING.intersection(segments[-1:]) else segments


def outline_before(route: str, placeholder: str) -> tuple[str, ...]:
    start = route.partition(f"{{{placeholder}}}")[0]
    return tuple(segment for segment in _segments(start) if segment not in _METHOD_OF_VERB)


def _segments(route: str) -> list[str]:
    return [segment for segment in PLACEHOLDER.sub("{}", route.rpartition(" ")[2]).split("/") if segment]


@cache
def _as_rest(route: str) -> tuple[str, tuple[str, ...]]:
    method = route.partition(" ")[0]
    segments = _segments(route)
    literal = [index for index, segment in enumerate(segments) if "{" not in segment]
    words = re.split("[-_]", segments[literal[-1]]) if len(literal) > 1 else [""]
    meant = _METHOD_OF_VERB.get(words[0])
    # A GET of /notes/new is for the page with the form.
    if meant is None or (method in ("GET", "HEAD", "OPTIONS") and meant != method):
        return method, tuple(segments)
    nouns = [word for word in words if word not in (*_METHOD_OF_VERB, "or")]
    if nouns:
        # As in /teams/{id}/add_members, what follows the verb is a collection.
        segments[literal[-1]] = "_".join(nouns)
        return meant, tuple(segments)
    del segments[literal[-1]]
    if meant != "POST" and segments[-1] != "{}":
        # The query or the body names the object, as in GET /notes/get?id=1.
        segments.append("{}")
    return meant, tuple(segments)


def nouns_in(segments: tuple[str, ...]) -> list[str]:
    """Returns the singular of each literal segment, from the last to the first."""
    literal = [each for each in segments if "{" not in each and not ROOT_SEGMENT.fullmatch(each)]
    return [snake(each) for each in reversed(literal) if snake(each)]


def is_the_same_noun(first: str, second: str) -> bool:
    """True of `org` and `organization`, and of `folder` and `parent_folder`."""
    if not first or not second:
        return False
    if {first, second} <= {"org", "organization", "organisation"} or {first, second} == {"repo", "repository"}:
        return True
    shorter, longer = sorted((first, second), key=len)
    return longer == shorter or longer.endswith(f"_{shorter}") or longer.replace("_", "") == shorter


def table_called(noun: str, tables: Iterable[str]) -> str | None:
    """Where `app_task` and `app_project_task` both end in the noun, the shorter is the table of the thing itself."""
    return min((table for table in tables if is_the_same_noun(snake(table), noun)), key=len, default=None)
