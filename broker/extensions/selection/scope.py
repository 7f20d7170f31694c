"""The tools that one request may be about, worked out before anything ranks them."""

from collections.abc import Collection, Sequence
from functools import cached_property

from broker.core.actor import Actor
from broker.core.outcome import BadArguments
from broker.extensions.selection.settings import Bindings
from broker.tools.descriptors import Descriptor
from broker.tools.runner import ToolRunner
from broker.tools.search import Shelf

_REMEMBERED = 32


class Scope:
    def __init__(self, tools: Sequence[Descriptor], bindings: Bindings) -> None:
        self.tools, self._bindings = tools, bindings
        self._shelved: tuple[Shelf, dict[int, Descriptor]] | None = None

    @cached_property
    def sources(self) -> frozenset[str]:
        return frozenset(tool.source for tool in self.tools)

    @cached_property
    def by_model(self) -> dict[str, "Scope"]:
        """The share of each routing model. A tool that is bound to none is in no share."""
        shares: dict[str, list[Descriptor]] = {}
        for tool in self.tools:
            if model := self._bindings.model_of(tool.source, tool.name):
                shares.setdefault(model, []).append(tool)
        return {model: Scope(tools, self._bindings) for model, tools in shares.items()}

    def on(self, shelf: Shelf) -> dict[int, Descriptor]:
        """Its tools, by their positions in the index that `search_api` uses."""
        if self._shelved is None or self._shelved[0] is not shelf:
            positions = {each.name: position for position, each in enumerate(shelf.descriptors) if each.offered}
            self._shelved = shelf, {positions[tool.name]: tool for tool in self.tools if tool.name in positions}
        return self._shelved[1]


class Scopes:
    def __init__(self, toolbox: ToolRunner, bindings: Bindings) -> None:
        self._toolbox, self._bindings = toolbox, bindings
        self._known: dict[str, Scope] = {}

    async def of(self, actor: Actor, sources: Collection[str] | None, names: Collection[str] | None) -> Scope:
        """The rules are asked each time. Only what follows from their answer is remembered."""
        try:
            eligible = await self._toolbox.descriptors(actor, sources)
        except ValueError as error:
            raise BadArguments(str(error)) from None
        if names is not None:
            wanted = set(names)
            return Scope([tool for tool in eligible if tool.name in wanted], self._bindings)
        if eligible.version not in self._known:
            if len(self._known) >= _REMEMBERED:
                self._known.clear()
            self._known[eligible.version] = Scope(eligible, self._bindings)
        return self._known[eligible.version]
