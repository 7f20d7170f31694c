"""Checks a value against a JSON Schema, and says what is wrong in words that a model can act on."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any, NoReturn

import jsonschema_rs
from jsonschema_rs import ValidationError
from jsonschema_rs import ValidationErrorKind as Kind
from pydantic_core import from_json, to_json

from broker.core.outcome import BadArguments
from broker.openapi.complexity import is_explainable, objects_in, patterns_in
from broker.openapi.dialect import Dialect
from broker.openapi.errors import Unsupported, unknown
from broker.openapi.regexes import MOST_STEPS, PatternTooCostly, compiles, cost_of, matches, one_allowance
from broker.openapi.shapes import Shapes

_MOST_FAULTS = 5
_LONGEST = 300

Steps = Sequence[str | int]


class Checker:
    """A compiled schema. Raises `Unsupported` if it is not valid, or refers to anything outside itself."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self._schema = dict(schema)
        value_patterns, key_patterns = patterns_in(self._schema)
        self._key_patterns = list(filter(compiles, key_patterns))
        self._has_patterns = bool(value_patterns or key_patterns)
        keywords: dict[str, Any] = {"uniqueItems": _UniqueItemsKeyword, "pattern": _PatternKeyword}
        try:
            self._validator = jsonschema_rs.validator_for(
                self._schema, retriever=_never, validate_formats=False, keywords=keywords
            )
        except ValueError as error:
            raise Unsupported(f"The schema is not usable: {str(error).splitlines()[0]}") from None

    def fits(self, value: Any) -> bool:
        """Whether the value is valid. This does not list the faults, which a recursive schema can make slow.

        Raises ValueError unless `value` is JSON, and PatternTooCostly if it cannot be matched against its patterns.
        """
        if not self._has_patterns:
            return self._validator.is_valid(value)
        with one_allowance():
            self._try_keys(value)
        with one_allowance():
            return self._validator.is_valid(value)

    def check(self, value: Any, name: str = "") -> None:
        """Raises `BadArguments` unless `value` fits. `name` is what the message calls it."""
        at = [name] if name else []
        try:
            if self.fits(value):
                return
            if is_explainable(self._schema, value):
                with suppress(PatternTooCostly), one_allowance():
                    found = (fault for error in self._validator.iter_errors(value) for fault in self._faults(error, at))
                    raise BadArguments(" ".join(dict.fromkeys(islice(found, _MOST_FAULTS))))
        except ValueError:
            raise BadArguments("A value is not JSON: it is nested too deeply, or is not valid Unicode.") from None
        except PatternTooCostly:
            cause = "holds too much text to be checked against so costly a `pattern`; send less"
            raise BadArguments(f"{_place(at)} {cause}.") from None
        raise BadArguments(f"{_place(at)} does not fit its schema, and is too large or too deep to say where.")

    def _try_keys(self, value: Any) -> None:
        """Matches the keys within the cost limits first, because the library's `patternProperties` has no limit."""
        if not self._key_patterns:
            return
        keys = [key for each in objects_in(value) for key in each if isinstance(key, str)]
        length = sum(map(len, keys)) + len(keys)
        costs = [cost_of(pattern) for pattern in self._key_patterns]
        if all(cost.is_linear for cost in costs) and sum(cost.of_one_pass(length) for cost in costs) < MOST_STEPS / 10:
            return
        for pattern in self._key_patterns:
            for key in keys:
                matches(pattern, key)

    def normalized(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Returns a copy in which each JSON object or array that came as a string is decoded, unless a string fits."""
        values = dict(arguments)
        for name in self._structured:
            if name in values:
                values[name] = decoded(values[name])
        return values

    @cached_property
    def _structured(self) -> list[str]:
        """The names of the fields that take no string."""
        dialect = Dialect(self._schema)
        shapes = Shapes(dialect.definitions)
        fields = shapes.fields(dialect.translate(self._schema))
        if fields is None:
            return []
        return [name for name, schema in fields.schemas.items() if "string" not in shapes.types(schema)]

    def _faults(self, error: ValidationError, at: Steps) -> Iterator[str]:
        path = [*at, *error.instance_path]
        kind = error.kind
        if isinstance(kind, Kind.AnyOf | Kind.OneOfNotValid):
            for fault in _nearest(kind.context, len(error.instance_path)):
                yield from self._faults(fault, at)
        elif isinstance(kind, Kind.Required):
            yield f"{_place([*path, str(kind.property)])} is required."
        elif isinstance(kind, Kind.AdditionalProperties):
            noun = f"{_place(path)} field" if path else "argument"
            yield from (unknown(noun, each, self._known(error)) for each in kind.unexpected)
        elif isinstance(kind, Kind.Enum):
            yield f"{_place(path)} must be one of {_short(to_json(kind.options).decode())}."
        else:
            yield f"{_place(path)}: {_short(error.message)}."

    def _known(self, error: ValidationError) -> list[str]:
        node: Any = self._schema
        try:
            for step in error.schema_path[:-1]:
                node = node[step if isinstance(node, list) else str(step)]
            return list(node["properties"])
        except (LookupError, TypeError):
            return []


class _PatternKeyword:
    """Replaces the library's `pattern`, which has no limit on what a match may cost."""

    def __init__(self, parent_schema: Any, value: Any, schema_path: Any) -> None:
        if not isinstance(value, str) or not compiles(value):
            raise ValueError(f"{json.dumps(value)} is not a regular expression")
        self._pattern = value

    def validate(self, instance: Any) -> None:
        if isinstance(instance, str) and not matches(self._pattern, instance):
            raise ValueError(f'{json.dumps(instance[:_LONGEST], ensure_ascii=False)} does not match "{self._pattern}"')


class _UniqueItemsKeyword:
    """Replaces the library's `uniqueItems`, which takes quadratic time on large integers that lie close together."""

    def __init__(self, parent_schema: Any, value: Any, schema_path: Any) -> None:
        self._wanted = value is True

    def validate(self, instance: Any) -> None:
        if self._wanted and isinstance(instance, list):
            texts = {json.dumps(item, sort_keys=True) for item in instance}
            if len(texts) < len(instance):
                raise ValueError("an item is repeated")


def decoded(value: Any) -> Any:
    """Returns the object or array that a string spells in JSON. Any other value is returned as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        try:
            return from_json(value, allow_inf_nan=False)
        except (ValueError, TypeError):
            return value
    return value


def _nearest(branches: list[list[ValidationError]], depth: int) -> list[ValidationError]:
    """Returns the faults of the alternative that the caller most likely meant."""

    def mistyped(fault: ValidationError) -> bool:
        return isinstance(fault.kind, Kind.Type) and len(fault.instance_path) == depth

    def distance(faults: list[ValidationError]) -> tuple[bool, int, int]:
        tags = sum(isinstance(fault.kind, Kind.Enum | Kind.Constant) for fault in faults)
        return any(map(mistyped, faults)), tags, len(faults)

    return min(branches, key=distance)


def _never(uri: str) -> NoReturn:
    raise LookupError("references outside the schema are never fetched")


def _place(path: Steps) -> str:
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return f"`{_short(steps.removeprefix('.'))}`" if path else "The value"


def _short(text: str) -> str:
    """Cuts out the middle, because a message starts with the value and ends with the rule."""
    if len(text) <= _LONGEST:
        return text
    half = _LONGEST // 2
    return f"{text[:half]} … {text[-half:]}"
