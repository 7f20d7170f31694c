"""Which fields of a route's JSON are kept from a model, and the walk that takes them out."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import orjson

from broker.core.rules import RuleSpec
from broker.core.secret import HIDDEN
from broker.core.secret_names import SECRET_NAMES, NameSearch, plain
from broker.signatures.declarations import UNDECLARED, UNDESCRIBED, Declarations, Position

COMMON = frozenset(map(plain, SECRET_NAMES))
has_common_name = NameSearch(SECRET_NAMES).occurs_in


@dataclass(frozen=True)
class RouteSecrets:
    """What one rule and its route's schema say. All names are in their `plain` form."""

    hide: frozenset[str] = frozenset()
    show: frozenset[str] = frozenset()
    declared: Declarations = UNDECLARED
    by_common_names: bool = True

    @classmethod
    def of(cls, spec: RuleSpec, declared: Declarations, *, by_common_names: bool) -> "RouteSecrets":
        return cls(frozenset(map(plain, spec.hide)), frozenset(map(plain, spec.show)), declared, by_common_names)

    @cached_property
    def common(self) -> frozenset[str]:
        return COMMON - self.show if self.by_common_names else frozenset()

    @cached_property
    def in_request(self) -> frozenset[str]:
        named = self.declared.request.secret_names | self.declared.secret_parameters
        return frozenset(map(plain, named)) - self.show

    @cached_property
    def in_answer(self) -> frozenset[str]:
        """The fields that this route's answers are known to hold, and that no way in may be given."""
        return self.hide | (frozenset(map(plain, self.declared.answer.secret_names)) - self.show)


@dataclass
class FieldRemoval:
    """One walk over JSON. `removed` gathers the names that it took out.

    A field in `always` goes whatever it holds. One in `if_text` goes only if it holds text or a number, since
    `"password": null` gives nothing away. With `mark`, a field stays, with the word for a secret as its value.
    """

    always: frozenset[str]
    if_text: frozenset[str]
    show: frozenset[str]
    mark: bool = False
    removed: dict[str, None] = field(default_factory=dict)

    def apply(self, text: str, *positions: Position) -> str:
        """Raises ValueError unless the text is JSON, or lines of JSON. Text with nothing to remove is unchanged."""
        try:
            return self._document(text, positions)
        except json.JSONDecodeError:
            lines = text.split("\n")
            return "\n".join(self._document(line, positions) if line.strip() else line for line in lines)

    def _document(self, text: str, positions: tuple[Position, ...]) -> str:
        try:
            value = parse_exactly(text)
            if not self._walk(value, [each for each in positions if each is not UNDESCRIBED]):
                return text
            return orjson.dumps(value).decode()
        except (RecursionError, orjson.JSONEncodeError):
            raise ValueError("the JSON is too deep, or is not valid Unicode") from None

    def _walk(self, value: Any, positions: list[Position]) -> bool:
        """Changes `value` in place, and says whether it did."""
        changed = False
        if isinstance(value, list):
            inner = [each.items for each in positions if each.items is not UNDESCRIBED]
            for index in range(len(value)):
                changed |= self._descend(value, index, inner)
        elif isinstance(value, dict):
            for name in list(value):
                inner = [position for each in positions if (position := each.field(name)) is not UNDESCRIBED]
                if not self._is_secret(name, value[name], inner):
                    changed |= self._descend(value, name, inner)
                    continue
                self.removed[name], changed = None, True
                if self.mark:
                    value[name] = HIDDEN
                else:
                    del value[name]
        return changed

    def _descend(self, holder: Any, key: str | int, positions: list[Position]) -> bool:
        value = holder[key]
        if not isinstance(value, str):
            return self._walk(value, positions)
        # Products keep settings as JSON in a string, and an MCP tool gives its whole answer that way.
        if not looks_like_json(value):
            return False
        try:
            holder[key] = self.apply(value)
        except ValueError:
            return False
        return bool(holder[key] != value)

    def _is_secret(self, name: str, value: Any, positions: list[Position]) -> bool:
        name = plain(name)
        if name in self.always:
            return True
        if name in self.show or is_blank(value):
            return False
        if name in self.if_text and _is_text_or_number(value):
            return True
        return any(each.is_secret for each in positions)


def parse_exactly(text: str) -> Any:
    """Numbers stay as they were written, so that writing the value again loses no digit."""
    return json.loads(text, parse_int=orjson.Fragment, parse_float=orjson.Fragment, parse_constant=orjson.Fragment)


def looks_like_json(text: str) -> bool:
    return text[:64].lstrip().startswith(("{", "["))


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


def _is_text_or_number(value: Any) -> bool:
    if isinstance(value, list):
        return all(isinstance(each, str) for each in value)
    return isinstance(value, str | orjson.Fragment)
