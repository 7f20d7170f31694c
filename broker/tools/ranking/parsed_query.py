"""Reads a request in plain words as a verb, its object, and the words around them."""

from dataclasses import dataclass
from itertools import dropwhile, takewhile

from broker.tools.ranking import english
from broker.tools.ranking.english import Verb, is_plural, stem
from broker.tools.ranking.words import STOP_WORDS, words_in

# A request says what it wants at its start. The rest of a long one is left to the index of words.
_MAX_WORDS = 24
_PLACE_WORDS = ("of", "on", "in", "to", "for", "from", "into", "through", "under")
_PARTICLES = ("off", "away", "out", "up", "down")


@dataclass(frozen=True, slots=True)
class ParsedQuery:
    """In "add a label to the issues", the verb creates, the terms are label and issue, and the object is one label."""

    verb: Verb
    terms: tuple[str, ...]
    """The stems of the words that say something."""
    action: str | None
    """The stem of the verb, if it says more than a method does."""
    object: str | None
    setting: frozenset[str]
    """The terms that say where the object is, as issue does in "the labels of an issue"."""
    wants_many: bool | None
    is_about_caller: bool

    @classmethod
    def of(cls, query: str) -> "ParsedQuery":
        text = " ".join(words_in(query))
        words = english.COURTESIES.sub("", text, count=1).split()[:_MAX_WORDS]
        verb, action, rest = _take_verb(words)
        phrase = _object_phrase(rest)
        terms = [stem(word) for word in [*action, *rest] if _says_something(word)]
        is_about_caller = not english.FIRST_PERSON.isdisjoint(rest)
        if words[:1] == ["who"]:
            # The answer to "who" is a user, or several.
            phrase = ["user"]
            terms.append(stem("user"))
        return cls(
            verb=verb,
            terms=tuple(dict.fromkeys(terms)),
            action=stem(action[0]) if action else None,
            object=stem(phrase[-1]) if phrase else None,
            setting=frozenset(map(stem, dropwhile(lambda word: word not in _PLACE_WORDS, rest))) - {*map(stem, phrase)},
            wants_many=_wants_many(words, phrase),
            is_about_caller=is_about_caller,
        )


def _take_verb(words: list[str]) -> tuple[Verb, list[str], list[str]]:
    """Returns the kind of verb, the verb itself unless it is a plain one, and the words that follow it."""
    if not words:
        return Verb.UNKNOWN, [], []
    first, *rest = words
    if first in english.QUESTION_WORDS | english.DETERMINERS:
        return Verb.READ, [], words
    phrasal = _take_phrasal_verb(words)
    if phrasal:
        return phrasal
    has_object = bool(rest) and (rest[0] in english.DETERMINERS | english.PRONOUNS or rest[0].isdigit())
    if has_object and first.removesuffix("s") in english.VERBS:
        # A request may be worded as a description is: "creates a customer".
        first = first.removesuffix("s")
    if first in english.VERBS and (has_object or first not in english.ALSO_NOUNS):
        action = [] if first in english.PLAIN_VERBS else [first]
        return _kind_of(first, rest), action, rest
    if first.startswith("un") and (has_object or english.VERBS.get(first[2:], Verb.READ) is not Verb.READ):
        return Verb.UNDO, [first, first[2:]], rest
    if is_plural(first):
        return Verb.READ, [], words
    if has_object or (first not in english.FILLERS and rest[:1] in (["on"], ["to"], ["out"])):
        return Verb.OTHER, [first], rest
    if any(map(is_plural, rest)):
        return Verb.READ, [], words
    return Verb.UNKNOWN, [], words


def _take_phrasal_verb(words: list[str]) -> tuple[Verb, list[str], list[str]] | None:
    """Finds a verb of several words. Its particle may follow the object, as in "take the label off"."""
    candidates = [(words[:3], words[3:]), (words[:2], words[2:])]
    for position, word in enumerate(words):
        if word in _PARTICLES:
            candidates.append(([words[0], word], [*words[1:position], "of", *words[position + 1 :]]))
    for parts, rest in candidates:
        phrase = " ".join(parts)
        if len(parts) > 1 and phrase in english.VERBS:
            action = [] if phrase in english.PLAIN_VERBS else ["".join(parts)]
            return english.VERBS[phrase], action, rest
    return None


def _kind_of(verb: str, rest: list[str]) -> Verb:
    """A few verbs depend on their article: one opens a new ticket, but opens the ticket to read it."""
    is_indefinite = rest[:1] in (["a"], ["an"], ["another"], ["new"])
    if verb == "open" and not is_indefinite:
        return Verb.READ
    if verb == "post" and not is_indefinite:
        # It may be the name of the method.
        return Verb.SET
    if verb == "make" and rest[:1] in (["the"], ["this"], ["that"], ["my"], ["it"]):
        return Verb.UPDATE
    if verb == "leave" and not {"comment", "note", "review", "message", "reply", "rating"}.isdisjoint(rest[:2]):
        return Verb.CREATE
    return english.VERBS[verb]


def _object_phrase(words: list[str]) -> list[str]:
    """The first run of words that say something. In "the user's name" it is the user."""
    start = dropwhile(lambda word: not _says_something(word), words)
    phrase = list(takewhile(_says_something, start))
    # Words after a plural describe it, as in "orders waiting".
    for position, word in enumerate(phrase):
        if is_plural(word):
            return phrase[: position + 1]
    return phrase


def _wants_many(words: list[str], phrase: list[str]) -> bool | None:
    if not english.MANY_WORDS.isdisjoint(words[:2]) or (phrase and is_plural(phrase[-1])):
        return True
    if words[:1] == ["who"]:
        return words[1:2] != ["am"]
    if phrase and any(word in english.DETERMINERS or word.isdigit() or word == "one" for word in words):
        return False
    return None


def _says_something(word: str) -> bool:
    return not (word in STOP_WORDS or word in english.FILLERS or word in _PARTICLES or word.isdigit() or word == "new")
