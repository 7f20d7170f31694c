"""Reads a route as what it does, and to what."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property, lru_cache
from itertools import chain

from broker.core.request import PLACEHOLDER
from broker.tools.ranking import english
from broker.tools.ranking.english import Verb, is_plural, stem
from broker.tools.ranking.interface import Entry
from broker.tools.ranking.words import ROOT_SEGMENT, STOP_WORDS, words_in

# In a path these words do a method's work, as in POST /notes/{id}/delete. `list` and `post` are as often nouns.
_METHOD_WORDS = frozenset({"get", "create", "add", "new", "update", "edit", "delete", "remove"})
_IGNORED = STOP_WORDS | english.FILLERS | english.CALLER_WORDS | _METHOD_WORDS
_HTML_TAG = re.compile(r"</?\w+>")
_MAX_CHARS = 300

# How much it says about a route that a word stands in each place.
_IN_RESOURCE = 1.0
_IN_TITLE = 0.9
_IN_PATH = 0.8
_IN_ARGUMENTS = 0.4
_IN_DESCRIPTION = 0.3


class RouteEffect(Enum):
    READ = auto()
    CREATE = auto()
    PUT = auto()  # It creates or replaces.
    UPDATE = auto()
    DELETE = auto()
    ACT = auto()  # It does what its last segment says, as POST /orders/{id}/ship does.


class ParsedRoute:
    """GET /shops/{id}/order_items reads many. Its resource is order and item, and its one parent is shop.

    Every word here is a stem. An index needs only the path and the titles, so the rest is read on first use.
    """

    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        *parents, resource = [nouns for nouns in map(_nouns, self._segments()) if nouns] or [()]
        self.resource = resource
        self.parents = tuple(parents)
        # These are the tool's name and the operation's summary, without a plain verb.
        self.titles = tuple(_stems(_without_plain_verb(title)) for title in self._title_words())

    @cached_property
    def effect(self) -> RouteEffect:
        last = self._last_words()
        verb = _first_verb([last[:1], last[-1:]], _METHOD_WORDS | {"search"})
        return _effect(self._entry.method, last, verb or _first_verb(self._title_words(), english.VERBS))

    @cached_property
    def objects(self) -> tuple[str, ...]:
        """What it works on: the resource, the name of a placeholder at the end, and the parent of an action."""
        objects = self.resource
        last = self._last_words()
        if not last:
            placeholder = "".join(self._segments()[-1:])
            objects += _stems(words_in(placeholder.replace("name", " ")))
        if self.parents and (self.effect is RouteEffect.ACT or last == ["search"]):
            objects += self.parents[-1]
        return objects

    @cached_property
    def actions(self) -> tuple[str, ...]:
        """The words with which the titles and the description start, and those of the resource."""
        texts = [*self._title_words(), self._description_words()]
        return (*(stem(words[0]) for words in texts if words), *self.resource)

    @cached_property
    def path_words(self) -> frozenset[str]:
        return frozenset(chain(self.resource, *self.parents))

    @cached_property
    def places(self) -> dict[str, float]:
        """Every word, with the weight of the best place in which it stands."""
        arguments = " ".join([*self._entry.parameters, *self._entry.values])[: 2 * _MAX_CHARS]
        places = dict.fromkeys(_stems(self._description_words()), _IN_DESCRIPTION)
        places |= dict.fromkeys(_stems(words_in(arguments)), _IN_ARGUMENTS)
        places |= dict.fromkeys(chain(*self.parents), _IN_PATH)
        places |= dict.fromkeys(chain(*self.titles), _IN_TITLE)
        return places | dict.fromkeys(self.resource, _IN_RESOURCE)

    @cached_property
    def is_of_many(self) -> bool:
        last = self._last_words()
        if "bulk" in last or "batch" in last:
            return True
        if any(not english.MANY_WORDS.isdisjoint(title[:2]) for title in self._title_words()):
            return True
        # A POST to a collection makes one member of it.
        return self.effect is not RouteEffect.CREATE and bool(last) and (is_plural(last[-1]) or last[-1] == "search")

    @cached_property
    def is_about_caller(self) -> bool:
        words = chain(*map(_literal_words, self._segments()), *self._title_words())
        return not english.CALLER_WORDS.isdisjoint(words)

    def _segments(self) -> list[str]:
        return [segment for segment in self._entry.path[:_MAX_CHARS].split("/") if segment]

    def _last_words(self) -> list[str]:
        """The words of the last segment. There are none if that is a placeholder."""
        return _literal_words("".join(self._segments()[-1:]))

    def _title_words(self) -> list[list[str]]:
        titles = dict.fromkeys([self._entry.name, self._entry.title])
        return [words_in(title[:_MAX_CHARS]) for title in titles if title]

    def _description_words(self) -> list[str]:
        return words_in(_HTML_TAG.sub(" ", self._entry.description[:_MAX_CHARS]))


def _literal_words(segment: str) -> list[str]:
    if ROOT_SEGMENT.fullmatch(segment):
        return []
    return words_in(PLACEHOLDER.sub(" ", segment))


@lru_cache(2**12)
def _nouns(segment: str) -> tuple[str, ...]:
    return _stems(_literal_words(segment))


def _first_verb(names: list[list[str]], among: Iterable[str]) -> Verb | None:
    for words in names:
        # An operation id may start with its method, so `post` says nothing.
        if words and words[0] in among and words[0] != "post":
            return english.VERBS[words[0]]
    return None


def _effect(method: str, last: list[str], verb: Verb | None) -> RouteEffect:
    """`last` has the words of the last segment, so it is empty if the path ends in a placeholder."""
    if method in ("GET", "HEAD"):
        return RouteEffect.READ
    if method == "DELETE" or verb is Verb.DELETE:
        return RouteEffect.DELETE
    if method == "PATCH" or verb is Verb.UPDATE:
        return RouteEffect.UPDATE
    if method == "PUT":
        return RouteEffect.PUT
    if verb is Verb.SEARCH:
        return RouteEffect.READ
    if verb is Verb.CREATE or (last and is_plural(last[-1])):
        return RouteEffect.CREATE
    if not last:
        return RouteEffect.UPDATE
    return RouteEffect.ACT


def _without_plain_verb(title: list[str]) -> list[str]:
    if title and title[0] in english.PLAIN_VERBS:
        return title[1:]
    return title


def _stems(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([stem(word) for word in words if word not in _IGNORED]))
