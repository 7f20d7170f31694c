"""The tools that one request may be about, worked out before anything ranks them."""

from collections.abc import Collection, Sequence
from functools import cached_property

from broker.core.actor import Actor
from broker.core.outcome import BadArguments
from broker.extensions.selection.settings import Bindings
from broker.tools.descriptors import Descriptor
from broker.tools.registry import ToolRegistry
from broker.tools.search import SearchIndex


class Scope:
    def __init__(self, tools: Sequence[Descriptor], bindings: Bindings) -> None:
        self.tools, self._bindings = tools, bindings
        self._indexed: tuple[SearchIndex, dict[int, Descriptor]] | None = None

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

    def on(self, index: SearchIndex) -> dict[int, Descriptor]:
        """Its tools, by their positions in the index that `search_api` uses."""
        if self._indexed is None or self._indexed[0] is not index:
            positions = {each.name: position for position, each in enumerate(index.descriptors) if each.named_tool}
            self._indexed = index, {positions[tool.name]: tool for tool in self.tools if tool.name in positions}
        return self._indexed[1]


async def scope_of(
    tools: ToolRegistry,
    bindings: Bindings,
    actor: Actor,
    sources: Collection[str] | None,
    names: Collection[str] | None,
) -> Scope:
    """The tools of `sources` that the actor may call, or only those of them that `names` has."""
    try:
        wanted_sources = tools.source_names(sources)
    except ValueError as error:
        raise BadArguments(str(error)) from None
    view = await tools.view(actor, wanted_sources)
    eligible = view.named(wanted_sources)
    if names is None:
        return view.derive((Scope, wanted_sources), lambda: Scope(eligible, bindings))
    wanted = set(names)
    return Scope([tool for tool in eligible if tool.name in wanted], bindings)
