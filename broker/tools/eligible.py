"""The named tools, of every source, that one actor may call."""

from collections.abc import Collection, Iterable
from functools import cached_property

from broker.core.actor import Actor
from broker.core.ids import digest
from broker.core.model import did_you_mean
from broker.core.rules import decide
from broker.extensions.upstreams.settings import OWN_SOURCES
from broker.extensions.upstreams.tools import UpstreamTools
from broker.gate.pipeline import Gate
from broker.tools.descriptors import Descriptor, describe_named
from broker.tools.registry import Catalogue

_VIEWS = 64


class Descriptors(list[Descriptor]):
    """Two with the same `version` hold the same tools in the same order, on any replica and for any actor."""

    version: str

    def __init__(self, descriptors: Iterable[Descriptor], version: str) -> None:
        super().__init__(descriptors)
        self.version = version


class _Part:
    """One source's descriptors, and the share of them that each kind of actor has."""

    def __init__(self, descriptors: list[Descriptor]) -> None:
        self.descriptors = descriptors
        self._shares: dict[object, Descriptors] = {}

    @cached_property
    def _named(self) -> frozenset[str]:
        return frozenset().union(*{each.rule.subjects or frozenset() for each in self.descriptors})

    def share(self, actor: Actor) -> Descriptors:
        view = (actor.abilities, actor.delegated, actor.subject if actor.subject in self._named else None)
        if view not in self._shares:
            if len(self._shares) > _VIEWS:
                self._shares.clear()
            rules = {each.rule.route: each.rule for each in self.descriptors}
            allowed = {route: rule.digest for route, rule in rules.items() if not decide(route, rule, actor)}
            share = [each for each in self.descriptors if each.rule.route in allowed]
            self._shares[view] = Descriptors(share, digest(allowed, [(each.name, each.snapshot) for each in share]))
        return self._shares[view]


class Eligible:
    def __init__(self, gate: Gate, upstreams: UpstreamTools) -> None:
        self._gate, self._upstreams = gate, upstreams
        self._own: tuple[Catalogue, dict[str, _Part]] | None = None
        self._parts: dict[str, _Part] = {}

    async def descriptors(self, catalogue: Catalogue, actor: Actor, sources: Collection[str] | None) -> Descriptors:
        known = [*OWN_SOURCES, *self._upstreams.sources]
        sources = known if sources is None else [sources] if isinstance(sources, str) else sources
        for name in sources:
            if name not in known:
                raise ValueError(f"There is no source `{name[:64]}`{did_you_mean(name[:64], known)}")
        parts = [self._own_parts(catalogue)[name] for name in OWN_SOURCES if name in sources]
        for source in await self._upstreams.discover(catalogue.rulebook, actor, sources):
            described = self._upstreams.describe(catalogue.rulebook, source)
            if source.name not in self._parts or self._parts[source.name].descriptors is not described:
                self._parts[source.name] = _Part(described)
            parts.append(self._parts[source.name])
        shares = [share for part in parts if (share := part.share(actor))]
        found = Descriptors((), digest([share.version for share in shares]))
        for share in shares:
            found += share
        return found

    async def exposed(self, catalogue: Catalogue, actor: Actor) -> Descriptors:
        """The upstream tools that `tools/list` shows."""
        sources = {name: source for name, source in self._upstreams.sources.items() if source.spec.expose}
        found = await self.descriptors(catalogue, actor, sources)
        return Descriptors((each for each in found if sources[each.source].exposes(each.path)), found.version)

    def _own_parts(self, catalogue: Catalogue) -> dict[str, _Part]:
        if self._own is None or self._own[0] is not catalogue:
            named = list(describe_named(catalogue, self._gate.product, self._gate.builtin.prefix))
            parts = {name: _Part([each for each in named if each.source == name]) for name in OWN_SOURCES}
            self._own = (catalogue, parts)
        return self._own[1]
