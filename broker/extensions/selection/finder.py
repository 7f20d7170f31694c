"""Orders the tools of a scope by the one ranker that the settings name."""

import pkgutil
from collections.abc import Sequence
from dataclasses import replace

from broker.config.extras import require_extra
from broker.config.files import PolicyError
from broker.core.outcome import BadArguments
from broker.extensions.selection.choosing import rank_by_model
from broker.extensions.selection.match import Match
from broker.extensions.selection.models import Models
from broker.extensions.selection.question import RoutingModel
from broker.extensions.selection.scope import Scope
from broker.extensions.selection.settings import SelectionSettings
from broker.tools.ranking import BM25Ranker, EmbeddingRanker, HybridRanker, Ranker
from broker.tools.search import Search


def ranker_of(settings: SelectionSettings) -> Ranker:
    """For the index that `search_api` shares. That tool never asks a model, and has BM25 in its place."""
    if settings.ranker in ("bm25", "model"):
        return BM25Ranker()
    if settings.ranker in ("embeddings", "hybrid"):
        require_extra("embeddings", feature="selection.ranker")
        embeddings = EmbeddingRanker(settings.embeddings) if settings.embeddings else EmbeddingRanker()
        return HybridRanker(embeddings) if settings.ranker == "hybrid" else embeddings
    try:
        own = pkgutil.resolve_name(settings.ranker)
    except (ImportError, AttributeError) as error:
        raise PolicyError("selection.ranker", f"`{settings.ranker}` cannot be imported: {error}") from None
    ranker: Ranker = own() if isinstance(own, type) else own
    if not hasattr(ranker, "index"):
        raise PolicyError("selection.ranker", f"`{settings.ranker}` is no ranker: it needs `async def index(entries)`")
    return ranker


class Finder:
    def __init__(self, search: Search, models: Models, ranking_model: str | None) -> None:
        self._search, self._models, self._ranking_model = search, models, ranking_model

    async def rank(self, query: str, scope: Scope, limit: int, threshold: float) -> list[Match]:
        if self._ranking_model or not scope.tools:
            return await self.rank_loose(query, [Match.of(tool) for tool in scope.tools], limit, threshold)
        index = await self._search.index()
        tools = scope.on(index)
        hits = await index.ranking.search(query, eligible=tools.keys(), limit=limit, threshold=threshold)
        # A host's ranker is not trusted to keep to what is eligible.
        return [Match.of(tools[hit.position], hit.score) for hit in hits if hit.position in tools][:limit]

    async def rank_loose(self, query: str, tools: Sequence[Match], limit: int, threshold: float) -> list[Match]:
        """Of tools that are in no index."""
        if not tools:
            return []
        if len({tool.name for tool in tools}) < len(tools):
            raise BadArguments("Two of the tools to rank have one name.")
        model, entries = self._model_for({tool.source for tool in tools}), [tool.entry() for tool in tools]
        if model:
            hits = [hit for hit in await rank_by_model(model, query, entries) if hit.score >= threshold]
        else:
            ranking = await self._search.ranker.index(entries)
            hits = await ranking.search(query, eligible=None, limit=limit, threshold=threshold)
        return [replace(tools[hit.position], score=hit.score) for hit in hits[:limit]]

    def _model_for(self, sources: set[str]) -> RoutingModel | None:
        return self._models.allowed(self._ranking_model, sources) if self._ranking_model else None
