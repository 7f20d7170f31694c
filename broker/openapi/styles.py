"""Writes a value in one of OpenAPI's parameter styles, or refuses one that the style would change."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any
from urllib.parse import quote

from pydantic_core import from_json, to_json

from broker.core.outcome import BadArguments
from broker.openapi.shapes import Schema

STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "tabDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
# OpenAPI 3 has no `tabDelimited`. It stands for Swagger's `collectionFormat: tsv`.
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_UNRESERVED = re.compile(r"[\w.~,-]*", re.ASCII).fullmatch
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
is_header_value = re.compile(r"(?! )[ -~]*(?<! )").fullmatch
_COOKIE_BREAK = re.compile(r'[;"\\]').search
_LONG_DECIMAL = re.compile(rb'"-?(?=[0-9.]{17})[0-9]++\.').search

Pairs = list[tuple[str, str]]


class Unwritable(BadArguments):
    """Only JSON could carry this value unchanged."""


@dataclass(frozen=True, slots=True)
class Parameter:
    """One named value on the wire. The style `json` stands for a parameter with JSON `content`.

    A form's field has two more styles: `text_or_json` writes all but a string as JSON, and `flat` takes no object.
    """

    name: str
    location: str
    schema: Schema = field(default_factory=dict)
    required: bool = False
    style: str = "form"
    explode: bool = True
    default: Any = None
    absent_is_default: bool = True
    """False where leaving it out may mean "keep what is stored", as in an update."""

    def is_left_out(self, value: Any) -> bool:
        """Whether leaving the parameter out means `value`, which is so if that is null or empty and is its default."""
        if self.required or self.style == "json" or not self.absent_is_default:
            return False
        return value in (None, [], {}) and value == self.default

    def is_json(self, value: Any) -> bool:
        return self.style == "json" or (self.style == "text_or_json" and isinstance(value, dict | list))

    def pairs(self, value: Any) -> Pairs:
        """Writes the value as the keys and values of a query, a form or a cookie."""
        if self.is_json(value):
            return [(self.name, json_bytes(value).decode())]
        if not isinstance(value, dict | list):
            return [(self.name, self._scalar(value))]
        if self.style == "flat" and isinstance(value, dict):
            raise Unwritable(f"`{self.name}` cannot carry an object in the {self.location}.")
        if self.style == "deepObject":
            return list(self._bracketed(self.name, value))
        if not self.explode:
            return [(self.name, self._joined(value, _DELIMITERS.get(self.style, ",")))]
        self._refuse_empty(value)
        if isinstance(value, dict):
            return [(key, self._scalar(each)) for key, each in value.items()]
        return [(self.name, self._scalar(each)) for each in value]

    def text(self, value: Any) -> str:
        """Writes the value as a path segment or a header's value."""
        if self.style == "json":
            return json_bytes(value).decode()
        if self.style == "simple" and not isinstance(value, dict | list):
            return self._scalar(value)
        if self.style == "matrix":
            pairs = self.pairs(value)
            self._refuse_delimiter(";", (part for pair in pairs for part in pair))
            return "".join(f";{key}={each}" for key, each in pairs)
        prefix = "." if self.style == "label" else ""
        if not isinstance(value, dict | list):
            return prefix + self._scalar(value)
        if not self.explode:
            return prefix + self._joined(value, ",")
        if isinstance(value, dict):
            self._refuse_delimiter("=", value)
            value = [f"{key}={self._scalar(each)}" for key, each in value.items()]
        return prefix + self._joined(value, prefix or ",")

    def _scalar(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        if type(value) is int and abs(value) < 2**64:
            return str(value)
        if value is None:
            raise Unwritable(f"`{self.name}` cannot carry null in the {self.location}; give a value or leave it out.")
        if isinstance(value, dict | list):
            raise Unwritable(f"`{self.name}` cannot carry nested objects or lists in the {self.location}.")
        if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
            value = int(value)  # JSON Schema counts 7.0 as an integer, but a router takes only 7.
        return json_bytes(value).decode()

    def _joined(self, value: dict[str, Any] | list[Any], delimiter: str) -> str:
        self._refuse_empty(value)
        items = [part for pair in value.items() for part in pair] if isinstance(value, dict) else value
        texts = [self._scalar(item) for item in items]
        self._refuse_delimiter(delimiter, texts)
        return delimiter.join(texts)

    def _bracketed(self, key: str, value: Any) -> Iterator[tuple[str, str]]:
        if not isinstance(value, dict | list):
            yield key, self._scalar(value)
            return
        self._refuse_empty(value)
        if isinstance(value, dict):
            self._refuse_delimiter("[", value)
            self._refuse_delimiter("]", value)
        children = value.items() if isinstance(value, dict) else enumerate(value)
        for step, each in children:
            yield from self._bracketed(f"{key}[{step}]", each)

    def _refuse_empty(self, value: dict[str, Any] | list[Any]) -> None:
        if not value:
            raise Unwritable(
                f"`{self.name}` cannot carry an empty list or object in the {self.location}; leave it out."
            )

    def _refuse_delimiter(self, delimiter: str, texts: Iterable[str]) -> None:
        if any(delimiter in text for text in texts):
            raise BadArguments(f"The parts of `{self.name}` cannot hold `{delimiter}`, which separates them.")


def json_bytes(value: Any) -> bytes:
    try:
        written = to_json(value)
        if b"NaN" in written or b"Infinity" in written:
            from_json(written, allow_inf_nan=False)
        if _LONG_DECIMAL(written):
            written = _with_exact_numbers(value)
    except ValueError:
        raise BadArguments("A value is not JSON: it is not finite, not valid Unicode, or nested too deeply.") from None
    return written


def _with_exact_numbers(value: Any) -> bytes:
    """A number with more digits than a float holds is a Decimal, which the library would write as a string."""
    if isinstance(value, Decimal) and value.is_finite():
        return str(value).encode()
    if isinstance(value, dict):
        return b"{%b}" % b",".join(to_json(str(key)) + b":" + _with_exact_numbers(each) for key, each in value.items())
    if isinstance(value, list):
        return b"[%b]" % b",".join(map(_with_exact_numbers, value))
    return to_json(value)


def urlencoded(pairs: Pairs) -> str:
    try:
        return "&".join([f"{_quoted(key)}={_quoted(value)}" for key, value in pairs])
    except UnicodeEncodeError:
        raise BadArguments("A value is not valid Unicode.") from None


def header(name: str, value: str) -> tuple[str, str]:
    if not isinstance(value, str) or not is_header_value(value):
        raise BadArguments(f"`{name}` is sent as a header: use printable ASCII on one line, with no space at the ends.")
    return name.lower(), value


def cookie_header(pairs: Pairs) -> tuple[str, str]:
    for name, value in pairs:
        if not HEADER_NAME.fullmatch(name) or not is_header_value(value) or _COOKIE_BREAK(value):
            raise BadArguments(f'`{name}` is sent as a cookie: use printable ASCII without `;`, `"` or a backslash.')
    return "cookie", "; ".join(f"{name}={value}" for name, value in pairs)


def spread(values: Iterable[tuple[Parameter, Any]], taken: Iterable[str]) -> Pairs:
    """Returns the pairs of several parameters. An exploded object may not have one of the `taken` names as a key."""
    pairs: Pairs = []
    for parameter, value in values:
        if parameter.is_left_out(value):
            continue
        written = parameter.pairs(value)
        if isinstance(value, dict):
            clashes = {key for key, _ in written if key != parameter.name}.intersection(taken)
            if clashes:
                key = min(clashes)
                raise BadArguments(f"`{parameter.name}` cannot hold the key `{key}`, which is another parameter.")
        pairs += written
    return pairs


def _quoted(text: str) -> str:
    return text if _UNRESERVED(text) else quote(text, safe=",")
