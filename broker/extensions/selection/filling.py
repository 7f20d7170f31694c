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

_MOST_UNNAMED = 100
_FORM = (
    "Write each `value` as plain text if the argument is a string, and otherwise as JSON. "
    "Use only what `request` says, and never guess. "
    "Under `missing`, name each argument that is needed and that the request does not give."
)
_FILL = f"Give the `arguments` with which `tool` does what `request` asks. Leave out those not asked for. {_FORM}"
_MEND = f"Each of the `faults` is an argument that does not fit the schema of `tool`. Write those again. {_FORM}"


class _Pair(BaseModel):
    name: str
    value: str


class _Filled(BaseModel):
    arguments: list[_Pair]
    missing: list[str]


class Form:
    """The arguments of one tool, for one request. Raises Unsupported for a schema that cannot be checked."""

    def __init__(self, model: RoutingModel, request: str, tool: Match) -> None:
        self._model, self._request, self._tool = model, request, tool
        self._checker = Checker(tool.input_schema)
        dialect = Dialect(tool.input_schema)
        schema = dialect.translate(tool.input_schema)
        self._shapes = Shapes(dialect.definitions)
        self._fields = self._shapes.fields(schema) or ObjectFields({}, frozenset(schema.get("required", ())), {})

    async def fill(self, repairs: int, *, write: bool) -> dict[str, Any]:
        fields, arguments = self._fields, {}
        if fields.schemas or fields.others is not None:
            arguments = await self._ask(_FILL, fields.schemas if fields.others is None else None)
        self._require(fields.required - arguments.keys())
        for _ in range(repairs):
            if faults := self._faults(arguments):
                arguments |= await self._mended(arguments, faults)
        try:
            self._checker.check(arguments)
        except BadArguments as fault:
            raise ProposalInvalid(self._tool.name, str(fault)) from None
        if write:
            self._require([name for name in fields.required if self._is_guess(arguments[name])])
        return arguments

    async def _mended(self, arguments: dict[str, Any], faults: dict[str, str]) -> dict[str, Any]:
        """A repair rewrites the faulty values alone. It drops none, and adds nothing that nobody had said."""
        written = {name: {"value": arguments[name], "fault": fault} for name, fault in faults.items()}
        mended = await self._ask(_MEND, faults, faults=written)
        self._require([name for name in faults if name not in mended or self._invents(mended[name], arguments[name])])
        return mended

    async def _ask(self, instructions: str, names: Collection[str] | None, **more: object) -> dict[str, Any]:
        """`names` are the only arguments that may be given, or None for any."""
        tool, name = self._tool, {"type": "string"} if names is None else one_of(names)
        most = _MOST_UNNAMED if names is None else len(names)
        pairs = list_of(record(name=name, value={"type": "string"}), most)
        shown = {"name": tool.name, "description": tool.description, "schema": tool.input_schema}
        schema = record(arguments=pairs, missing=list_of(name, most))
        filled = await ask(
            self._model, instructions, {"tool": shown, "request": self._request, **more}, schema, _Filled
        )
        arguments: dict[str, Any] = {}
        for pair in filled.arguments:
            if (known := pair.name if names is None else listed(pair.name, names)) is None:
                raise ProposalInvalid(tool.name, "One of them was not asked for.")
            value = self._value(known, pair.value)
            if arguments.setdefault(known, value) != value:
                raise ProposalInvalid(tool.name, "One of them was given two values.")
        missing = {known for each in filled.missing if (known := listed(each, self._fields.schemas))}
        # A value for an argument that the model also calls missing is a guess, unless the request holds it.
        self._require([name for name in missing if not arguments.get(name) or self._invents(arguments[name])])
        return {name: value for name, value in arguments.items() if value not in ("", None) or self._means(name, value)}

    def _means(self, name: str, blank: str | None) -> bool:
        """Models write a blank for what they do not know. It counts only where it could clear an optional value."""
        return name not in self._fields.required and not self._fault(name, blank)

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
        return {name: fault for name, value in arguments.items() if (fault := self._fault(name, value))}

    def _fault(self, name: str, value: Any) -> str | None:
        try:
            Checker(self._shapes.whole(self._schema(name))).check(value, name)
        except BadArguments as fault:
            return str(fault)
        return None

    def _invents(self, new: Any, old: Any = "") -> bool:
        said = "\n".join([self._request, *_facts(old)]).casefold()
        return not all(re.search(rf"(?<![^\W_]){re.escape(fact.casefold())}(?![^\W_])", said) for fact in _facts(new))

    def _is_guess(self, value: Any) -> bool:
        """An id, an address or an amount must come wholly from the request. Prose may be reworded, and needs a word."""
        request, choices = self._request.casefold(), {"true", "false", "null", *self._tool.entry().values}
        numbers = {digits.lstrip("0") for digits in re.findall(r"\d+", request)}
        for fact in set(_facts(value)) - choices:
            words = re.findall(r"\d+|[^\W\d_]+", fact.casefold().removesuffix(".0"))
            said = [word.lstrip("0") in numbers if word.isdecimal() else word in request for word in words]
            if said and not (any(said) if " " in fact else all(said)):
                return True
        return False

    def _require(self, missing: Collection[str]) -> None:
        if missing:
            names = ", ".join(f"`{name[:64]}`" for name in sorted(missing)[:20])
            raise NeedsInput(f"{self._tool.name} fits, but needs a value for {names}. Ask again, and give it.")


def _facts(value: Any) -> Iterator[str]:
    """Each scalar in a JSON value, as text."""
    if isinstance(value, dict | list) and value:
        for each in value.values() if isinstance(value, dict) else value:
            yield from _facts(each)
    else:
        yield value if isinstance(value, str) else pydantic_core.to_json(value).decode()
