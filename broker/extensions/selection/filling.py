"""Has a model give the arguments of a tool that is already chosen, so that no repair can change the tool.

Providers enforce only closed schemas of a few keywords, which most tools' are not. So the model writes pairs of a
name and a text, and the values are held to the tool's own schema here.
"""

import re
from collections.abc import Collection, Iterator
from typing import Any

import pydantic_core
from pydantic import BaseModel

from broker.core.outcome import BadArguments
from broker.extensions.selection.errors import NeedsInput, ProposalInvalid
from broker.extensions.selection.match import Match
from broker.extensions.selection.question import RoutingModel, ask, list_of, listed, one_of, record
from broker.openapi import Checker
from broker.openapi.dialect import Dialect
from broker.openapi.shapes import ObjectFields, Shapes

_MAX_UNNAMED = 100
_HOW_TO_WRITE = (
    "Write each `value` as plain text if the argument is a string, and otherwise as JSON. "
    "Use only what `request` says, and never guess. "
    "Under `missing`, name each argument that is needed and that the request does not give."
)
_FILL = (
    f"Give the `arguments` with which `tool` does what `request` asks. Leave out those not asked for. {_HOW_TO_WRITE}"
)
_REPAIR = (
    f"Each of the `faults` is an argument that does not fit the schema of `tool`. Write those again. {_HOW_TO_WRITE}"
)


class _Pair(BaseModel):
    name: str
    value: str


class _Filled(BaseModel):
    arguments: list[_Pair]
    missing: list[str]


class ArgumentFiller:
    """Gets the arguments of one tool for one request. Raises Unsupported for a schema that cannot be checked."""

    def __init__(self, model: RoutingModel, request: str, tool: Match) -> None:
        self._model = model
        self._request = request
        self._tool = tool
        self._checker = Checker(tool.input_schema)
        dialect = Dialect(tool.input_schema)
        schema = dialect.translate(tool.input_schema)
        self._shapes = Shapes(dialect.definitions)
        self._fields = self._shapes.fields(schema) or ObjectFields({}, frozenset(schema.get("required", ())), {})

    async def fill(self, repairs: int, *, write: bool) -> dict[str, Any]:
        fields = self._fields
        arguments: dict[str, Any] = {}
        if fields.others is not None:
            arguments = await self._ask(_FILL, names=None)
        elif fields.schemas:
            arguments = await self._ask(_FILL, names=fields.schemas)
        self._require(fields.required - arguments.keys())
        for _ in range(repairs):
            faults = self._faults(arguments)
            if faults:
                arguments |= await self._repair(arguments, faults)
        try:
            self._checker.check(arguments)
        except BadArguments as fault:
            raise ProposalInvalid(self._tool.name, str(fault)) from None
        if write:
            self._require([name for name in fields.required if self._is_guess(arguments[name])])
        return arguments

    async def _repair(self, arguments: dict[str, Any], faults: dict[str, str]) -> dict[str, Any]:
        """Has the model rewrite the faulty values. It may drop none of them, and may add no fact of its own."""
        written = {name: {"value": arguments[name], "fault": fault} for name, fault in faults.items()}
        mended = await self._ask(_REPAIR, faults, faults=written)
        self._require([name for name in faults if name not in mended or self._invents(mended[name], arguments[name])])
        return mended

    async def _ask(self, instructions: str, names: Collection[str] | None, **more: object) -> dict[str, Any]:
        """`names` are the only arguments that may be given, or None for any."""
        tool = self._tool
        name_schema = {"type": "string"} if names is None else one_of(names)
        most = _MAX_UNNAMED if names is None else len(names)
        pairs = list_of(record(name=name_schema, value={"type": "string"}), most)
        shown = {"name": tool.name, "description": tool.description, "schema": tool.input_schema}
        data = {"tool": shown, "request": self._request, **more}
        schema = record(arguments=pairs, missing=list_of(name_schema, most))
        filled = await ask(self._model, instructions=instructions, data=data, schema=schema, answer_type=_Filled)
        arguments: dict[str, Any] = {}
        for pair in filled.arguments:
            known = pair.name if names is None else listed(pair.name, names)
            if known is None:
                raise ProposalInvalid(tool.name, "One of them was not asked for.")
            value = self._value(known, pair.value)
            if arguments.setdefault(known, value) != value:
                raise ProposalInvalid(tool.name, "One of them was given two values.")
        missing = set(filter(None, (listed(each, self._fields.schemas) for each in filled.missing)))
        # A value for an argument that the model also calls missing is a guess, unless the request holds it.
        self._require([name for name in missing if not arguments.get(name) or self._invents(arguments[name])])
        return {name: value for name, value in arguments.items() if not self._is_placeholder(name, value)}

    def _is_placeholder(self, name: str, value: Any) -> bool:
        """Models write a blank for what they do not know. It is kept only where it could clear an optional value."""
        if value not in ("", None):
            return False
        return name in self._fields.required or bool(self._fault(name, value))

    def _value(self, name: str, text: str) -> Any:
        if self._shapes.types(self._schema(name)) <= {"string", "null"}:
            return text
        try:
            return pydantic_core.from_json(text, allow_inf_nan=False)
        except ValueError:
            return text

    def _schema(self, name: str) -> dict[str, Any]:
        return self._fields.schemas.get(name, self._fields.others) or {}

    def _faults(self, arguments: dict[str, Any]) -> dict[str, str]:
        faults = {name: self._fault(name, value) for name, value in arguments.items()}
        return {name: fault for name, fault in faults.items() if fault}

    def _fault(self, name: str, value: Any) -> str | None:
        try:
            Checker(self._shapes.whole(self._schema(name))).check(value, name)
        except BadArguments as fault:
            return str(fault)
        return None

    def _invents(self, new: Any, old: Any = "") -> bool:
        """Whether `new` holds a scalar that is not a whole word or phrase of the request or of `old`."""
        known_text = "\n".join([self._request, *_facts(old)]).casefold()
        for fact in _facts(new):
            # No letter or digit may touch the match, so that `4` is not found in `40`.
            if not re.search(rf"(?<![^\W_]){re.escape(fact.casefold())}(?![^\W_])", known_text):
                return True
        return False

    def _is_guess(self, value: Any) -> bool:
        """Whether the model made a value up.

        An id, an address or an amount must come wholly from the request. Prose may be reworded, so it needs only one
        word from the request.
        """
        request = self._request.casefold()
        choices = {"true", "false", "null", *self._tool.entry().values}
        numbers = {digits.lstrip("0") for digits in re.findall(r"\d+", request)}

        def is_in_request(word: str) -> bool:
            if word.isdecimal():
                return word.lstrip("0") in numbers
            return word in request

        for fact in set(_facts(value)) - choices:
            words = re.findall(r"\d+|[^\W\d_]+", fact.casefold().removesuffix(".0"))
            found = [is_in_request(word) for word in words]
            is_prose = " " in fact
            is_supported = any(found) if is_prose else all(found)
            if words and not is_supported:
                return True
        return False

    def _require(self, missing: Collection[str]) -> None:
        if missing:
            names = ", ".join(f"`{name[:64]}`" for name in sorted(missing)[:20])
            raise NeedsInput(f"{self._tool.name} fits, but needs a value for {names}. Ask again, and give it.")


def _facts(value: Any) -> Iterator[str]:
    """Yields each scalar in a JSON value, as text."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list) and value:
        children = value.values() if isinstance(value, dict) else value
        for child in children:
            yield from _facts(child)
    else:
        yield pydantic_core.to_json(value).decode()
