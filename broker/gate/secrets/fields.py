"""Which fields of a route's JSON are kept from a model, and the walk that takes them out."""

import csv
import io
import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import orjson

from broker.core.rules import RuleSpec
from broker.core.secret import HIDDEN
from broker.core.secret_names import SECRET_ENDINGS, SECRET_NAMES, URL_PASSWORD, plain
from broker.openapi.declarations import UNDECLARED, UNDESCRIBED, Declarations, Position

_COMMON = frozenset(map(plain, SECRET_NAMES))
_ENDINGS = tuple(map(plain, SECRET_ENDINGS))
_URL_PASSWORD = re.compile(URL_PASSWORD)
_START_OF_JSON = re.compile(r"\s*[{\[]")
# A shorter `token` is a word or a currency, such as BTC.
_SHORTEST_TOKEN = 8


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

    def is_common(self, name: str, value: Any) -> bool:
        """Whether a field is a secret by its name alone. `"password": null` and `"has_password": true` are none."""
        name = plain(name)
        if not self.by_common_names or name in self.show:
            return False
        if name == "token" and isinstance(value, str):
            return len(value) >= _SHORTEST_TOKEN
        if name in _COMMON:
            return _is_text_or_number(value)
        return name.endswith(_ENDINGS) and isinstance(value, str)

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

    A field in `always` goes whatever it holds. With `mark`, a field stays, with the word for a secret as its value.
    """

    secrets: RouteSecrets
    always: frozenset[str]
    by_common_names: bool
    mark: bool = False
    removed: dict[str, None] = field(default_factory=dict)

    def apply(self, text: str, *positions: Position) -> str:
        """Raises ValueError unless the text is JSON, or lines of JSON. Text with nothing to remove is unchanged."""
        try:
            return self._document(text, positions)
        except json.JSONDecodeError:
            lines = text.split("\n")
            return "\n".join(self._document(line, positions) if line.strip() else line for line in lines)

    def apply_to_events(self, stream: str, *positions: Position) -> str:
        """For server-sent events. Raises ValueError for data that starts as JSON and is not."""
        lines = []
        for line in stream.split("\n"):
            if line.startswith("data:") and looks_like_json(line[5:]):
                line = f"data:{self._document(line[5:], positions)}"
            lines.append(line)
        return "\n".join(lines)

    def apply_to_table(self, table: str) -> str:
        """For CSV whose first line names its columns. Raises ValueError if such a column cannot be taken out."""
        heading = table.partition("\n")[0]
        delimiter = max(",;\t", key=heading.count)
        try:
            names = next(csv.reader([heading], delimiter=delimiter))
            secret = {name: None for name in names if self.secrets.is_common(name.strip(), "any long value")}
            if not secret:
                return table
            written = io.StringIO()
            writer = csv.writer(written, delimiter=delimiter)
            for row in csv.reader(io.StringIO(table, newline=""), delimiter=delimiter):
                writer.writerow(cell for name, cell in zip(names, row, strict=False) if name not in secret)
        except csv.Error as error:
            raise ValueError(str(error)) from None
        self.removed |= secret
        return written.getvalue()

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
                inner = [each for each in (position.field(name) for position in positions) if each is not UNDESCRIBED]
                if plain(name) not in self.always and not self._is_secret(_name_of(name, value), value[name], inner):
                    changed |= self._descend(value, name, inner)
                    continue
                self.removed[_name_of(name, value)] = None
                changed = True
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
            return self._mask_address(holder, key)
        try:
            holder[key] = self.apply(value)
        except ValueError:
            return False
        return bool(holder[key] != value)

    def _mask_address(self, holder: Any, key: str | int) -> bool:
        text = holder[key]
        if not self.by_common_names or "@" not in text or plain(str(key)) in self.secrets.show:
            return False
        holder[key], masked = _URL_PASSWORD.subn(rf"\1{HIDDEN}@", text)
        if masked:
            self.removed[f"the password in {key}"] = None
        return masked > 0

    def _is_secret(self, name: str, value: Any, positions: list[Position]) -> bool:
        if plain(name) in self.always:
            return True
        if plain(name) in self.secrets.show or is_blank(value):
            return False
        if self.by_common_names and self.secrets.is_common(name, value):
            return True
        return any(each.is_secret for each in positions)


def _name_of(field: str, holder: dict[str, Any]) -> str:
    """In {"name": "API_KEY", "value": …}, the value goes by the name beside it."""
    if field == "value":
        for label in (holder.get("name"), holder.get("key")):
            if isinstance(label, str) and (plain(label) in _COMMON or plain(label).endswith(_ENDINGS)):
                return label
    return field


def parse_exactly(text: str) -> Any:
    """Numbers stay as they were written, so that writing the value again loses no digit."""
    return json.loads(text, parse_int=orjson.Fragment, parse_float=orjson.Fragment, parse_constant=orjson.Fragment)


def looks_like_json(text: str) -> bool:
    return _START_OF_JSON.match(text) is not None


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str | list | dict) and not value)


def _is_text_or_number(value: Any) -> bool:
    if isinstance(value, list):
        return all(isinstance(each, str) for each in value)
    return isinstance(value, str | orjson.Fragment)
