"""Takes credentials out of a cell before any report sees it."""

import re
from collections.abc import Collection
from dataclasses import replace

from broker.matrix.observers import ObservedChange
from broker.matrix.results import Cell, Step

HIDDEN = "[hidden]"
_LONGEST = 2000
_MOST_ROWS = 20
_SHAPES = re.compile(r"\btb[kr]_[\w.-]{20,}|\beyJ[\w-]+\.[\w-]+\.[\w-]*")
# This matches a JSON member whose name says that it is a credential, even if the JSON is inside a JSON string.
_NAMED = re.compile(
    r'((?:token|secret|password|hash|ciphertext|api_?key|authorization|cookie)\w{0,30}(\\*)"\s*:\s*\2")(?:[^"\\]|\\+[^"\\])+',
    re.IGNORECASE,
)


def without_secrets(text: str, secrets: Collection[str]) -> str:
    for secret in sorted((each for each in secrets if each in text), key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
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
