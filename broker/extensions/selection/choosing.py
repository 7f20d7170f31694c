"""Has a model choose or rank tools. The model gets an enum of their names, and its answer is checked all the same."""

from collections.abc import Collection, Sequence

from pydantic import BaseModel

from broker.extensions.selection.errors import (
    DiscoveryNotRunError,
    ModelFailed,
    NeedsInput,
    NoMatch,
    UnknownToolSelectedError,
)
from broker.extensions.selection.match import Match
from broker.extensions.selection.question import RoutingModel, ask, list_of, listed, one_of, record
from broker.tools.ranking import Entry, Hit

_DECISIONS = ("call", "no_match", "needs_input")
_DESCRIPTION_CHARS = 1000
_CHOOSE = (
    "You route a request to a tool. Give the `tool` that fits `request` best, and a `decision`: "
    "`call` if it does what was asked, `no_match` if none of the tools does, "
    "or `needs_input` if the request is too vague to choose by."
)
_RANK = "List the `tools` that would help with `query`, the most useful first. Leave out those that would not help."


class _Choice(BaseModel):
    tool: str
    decision: str


class _Order(BaseModel):
    tools: list[str]


async def select_tool(model: RoutingModel, request: str, tools: Sequence[Match] | None) -> Match:
    """Has the model choose one of `tools`, which is None before any discovery. Raises SelectionError."""
    if tools is None:
        raise DiscoveryNotRunError
    if not tools:
        raise NoMatch
    by_name = {tool.name: tool for tool in tools}
    data = {"tools": [_outline(tool.entry()) for tool in tools], "request": request}
    schema = record(tool=one_of(by_name), decision=one_of(_DECISIONS))
    choice = await ask(model, instructions=_CHOOSE, data=data, schema=schema, answer_type=_Choice)
    match choice.decision.lower():
        case "call":
            return by_name[_offered(choice.tool, by_name)]
        case "no_match":
            raise NoMatch
        case "needs_input":
            raise NeedsInput(f"The request does not say enough to choose among {', '.join(by_name)}.")
    raise ModelFailed("gave none of the decisions that it was offered")


async def rank_by_model(model: RoutingModel, query: str, entries: Sequence[Entry]) -> list[Hit]:
    """Has the model order the entries, all of which it reads for each query. The scores are 1, 1/2, 1/3 and so on."""
    positions = {entry.name: position for position, entry in enumerate(entries)}
    data = {"tools": [_outline(entry) for entry in entries], "query": query}
    schema = record(tools=list_of(one_of(positions), len(positions)))
    order = await ask(model, instructions=_RANK, data=data, schema=schema, answer_type=_Order)
    names = dict.fromkeys(_offered(name, positions) for name in order.tools)
    return [Hit(positions[name], 1 / place) for place, name in enumerate(names, 1)]


def _outline(entry: Entry) -> dict[str, object]:
    return {"name": entry.name, "description": entry.description[:_DESCRIPTION_CHARS], "takes": entry.parameters[:20]}


def _offered(name: str, names: Collection[str]) -> str:
    found = listed(name, names)
    if not found:
        raise UnknownToolSelectedError(name, names)
    return found
