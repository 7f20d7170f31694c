"""The built-in rankers. Each imports its libraries and builds its index off the event loop."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from broker.tools.ranking.entry import Entry
from broker.tools.ranking.interface import Index

if TYPE_CHECKING:
    from broker.tools.ranking.scores import ScoredIndex
    from broker.tools.ranking.semantic import Model


class _ThreadedRanker(ABC):
    async def index(self, entries: Sequence[Entry]) -> Index:
        return await asyncio.to_thread(self._build, tuple(entries))

    @abstractmethod
    def _build(self, entries: Sequence[Entry]) -> "ScoredIndex": ...


class BM25Ranker(_ThreadedRanker):
    """The default: by shared words. A best hit of 0.5 shares about one rare word with the query."""

    def _build(self, entries: Sequence[Entry]) -> "ScoredIndex":
        from broker.tools.ranking.lexical import LexicalIndex

        return LexicalIndex(entries)


class EmbeddingRanker(_ThreadedRanker):
    """By meaning; the score is the cosine. Needs the `embeddings` extra.

    `model` is a folder, or a name on Hugging Face, that holds `tokenizer.json` and the mean-pooled ONNX `weights`.
    """

    def __init__(
        self, model: str | Path = "Xenova/all-MiniLM-L6-v2", *, weights: str = "onnx/model_quantized.onnx"
    ) -> None:
        self._source = model, weights
        self._model: Model | None = None
        self._loading = threading.Lock()

    def _build(self, entries: Sequence[Entry]) -> "ScoredIndex":
        try:
            from broker.tools.ranking.semantic import Model, SemanticIndex
        except ModuleNotFoundError as error:
            raise ModuleNotFoundError("ranking by embeddings needs: pip install 'tool-broker[embeddings]'") from error
        with self._loading:
            self._model = self._model or Model(*self._source)
        return SemanticIndex(entries, self._model)


class HybridRanker(_ThreadedRanker):
    """By words and meaning together. Needs the `embeddings` extra."""

    def __init__(self, embeddings: EmbeddingRanker | None = None) -> None:
        self._embeddings = embeddings or EmbeddingRanker()

    def _build(self, entries: Sequence[Entry]) -> "ScoredIndex":
        from broker.tools.ranking.scores import FusedIndex

        return FusedIndex([BM25Ranker()._build(entries), self._embeddings._build(entries)], weights=[0.4, 0.6])
