"""Takes credentials out of a cell before any report sees it."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from broker.matrix.observers import ObservedChange
from broker.matrix.results import Cell, Step
from broker.matrix.rows import leaves

HIDDEN = "[hidden]"
_LONGEST = 2000
_MOST_ROWS = 20
_SHAPES = re.compile(r"\btb[kr]_[\w.-]{20,}|\beyJ[\w-]+\.[\w-]+\.[\w-]*")
# This matches a JSON member whose name says that it is a credential, even if the JSON is inside a JSON string.
_NAMED = re.compile(
    r'((?:token|secret|password|hash|ciphertext|api_?key|authorization|cookie)\w{0,30}(\\*)"\s*:\s*\2")(?:[^"\\]|\\+[^"\\])+',
    re.IGNORECASE,
)
# A member such as `code` may hold an invitation's, but as often it holds the name of an error.
_CODE_NAME = r"(?:code|key|invite|invitation|nonce)"
_CODED = re.compile(rf'({_CODE_NAME}(\\*)"\s*:\s*\2")([\w-]+)(?=\2")', re.IGNORECASE)
_WORD = re.compile(r"[a-z]*(?:[A-Z][a-z]+)*\d{0,4}|[A-Z]+\d{0,4}")
_SHORTEST_CODE = 12


def codes_in(data: Any) -> set[str]:
    """Returns the long and random values of fields such as `code` and `token`, at any depth."""
    named = (value for name, value in leaves(data) if re.search(rf"(?:{_CODE_NAME}|token)$", name, re.IGNORECASE))
    return {value for value in named if isinstance(value, str) and _is_random(value)}


def _is_random(value: str) -> bool:
    is_one_word = len(value) >= _SHORTEST_CODE and re.fullmatch(r"[\w-]+", value) is not None
    return is_one_word and not all(_WORD.fullmatch(part) for part in re.split("[-_]", value))


def without_secrets(text: str, secrets: Collection[str]) -> str:
    for secret in sorted((each for each in secrets if each in text), key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    text = _CODED.sub(lambda found: found[1] + HIDDEN if _is_random(found[3]) else found[0], text)
    return _NAMED.sub(rf"\1{HIDDEN}", _SHAPES.sub(HIDDEN, text))


def redacted(cell: Cell, secrets: Collection[str]) -> Cell:
    def clean(text: str) -> str:
        text = without_secrets(text, secrets)
        return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}… ({len(text):,} characters)"

    def rows(items: list[str]) -> list[str]:
        shown = [clean(item) for item in items[:_MOST_ROWS]]
        if len(items) > _MOST_ROWS:
            shown.append(f"… and {len(items) - _MOST_ROWS:,} more")
        return shown

    def step(each: Step) -> Step:
        changes = [ObservedChange(change.name, rows(change.removed), rows(change.added)) for change in each.changes]
        problems = list(map(clean, each.problems))
        return replace(each, request=clean(each.request), reply=clean(each.reply), changes=changes, problems=problems)

    return replace(cell, reason=clean(cell.reason), steps=list(map(step, cell.steps)))
