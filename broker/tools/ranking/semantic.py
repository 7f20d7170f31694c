"""Ranks entries by meaning, using an ONNX model's sentence embeddings. Only this module needs the extra."""

import asyncio
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from broker.tools.ranking.interface import MAX_QUERY_LENGTH, Entry
from broker.tools.ranking.lexical import LexicalIndex
from broker.tools.ranking.scores import ScoredIndex
from broker.tools.ranking.words import words_in

_MAX_TOKENS = 128
_CACHED_EMBEDDINGS = 2**15
_LEXICAL_WEIGHT = 0.4
_SEMANTIC_WEIGHT = 0.6

Vector = NDArray[np.float32]


class EmbeddingModel:
    def __init__(self, source: str | Path, weights: str) -> None:
        self._tokenizer = Tokenizer.from_file(_locate(source, "tokenizer.json")).compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # More threads would spin on the cores that serve requests.
        self._session = onnxruntime.InferenceSession(_locate(source, weights), options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        # With this cache, a catalogue in which one tool has changed needs only one new embedding.
        self.embed_entry = lru_cache(_CACHED_EMBEDDINGS)(self.embed)

    def embed(self, text: str) -> Vector:
        """Embeds one text. In a batch, quantization would make each vector depend on the other texts."""
        text = text.encode(errors="replace").decode()  # JSON can carry a lone surrogate, but the tokenizer cannot.
        encoding = self._tokenizer.encode(text, padding=None, truncation=Truncation(_MAX_TOKENS))
        ids = np.array([encoding.ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        outputs = self._session.run(None, {name: feed[name] for name in self._inputs})
        token_vectors = outputs[0][0]
        vector = token_vectors.mean(axis=0)
        return np.asarray(vector / np.linalg.norm(vector), np.float32)


class SemanticIndex(ScoredIndex):
    def __init__(
        self, entries: Sequence[Entry], model: EmbeddingModel, previous: "SemanticIndex | None" = None
    ) -> None:
        super().__init__(len(entries))
        self._model = model
        known = previous._prose if previous else {}
        self._prose: dict[Entry, str] = {entry: known.get(entry) or _prose(entry) for entry in entries}
        self._vectors = np.array([model.embed_entry(self._prose[entry]) for entry in entries])

    async def score(self, query: str, positions: Sequence[int], limit: int) -> dict[int, float]:
        return _best(positions, await self.cosines(query, positions), limit)

    async def cosines(self, query: str, positions: Sequence[int]) -> Vector:
        cosines = await asyncio.to_thread(self._cosines, query)
        return cosines.take(positions)

    def _cosines(self, query: str) -> Vector:
        # Unlike `@`, einsum sums every row in the same order, so that equal entries tie.
        return np.asarray(np.einsum("ij,j->i", self._vectors, self._model.embed(query)).clip(0, 1))


class HybridIndex(ScoredIndex):
    """Orders entries by a weighted sum of z-scores, written as a weighted mean so that it stays within 0 to 1."""

    def __init__(self, lexical: LexicalIndex, semantic: SemanticIndex) -> None:
        super().__init__(lexical.size)
        self.lexical = lexical
        self.semantic = semantic

    async def score(self, query: str, positions: Sequence[int], limit: int) -> dict[int, float]:
        matches = await self.lexical.score(query, positions, limit=len(positions))
        by_words = [matches.get(position, 0.0) for position in positions]
        by_meaning = await self.semantic.cosines(query, positions)
        scores = np.array([by_words, by_meaning])
        weights = np.array([_LEXICAL_WEIGHT, _SEMANTIC_WEIGHT])
        spreads = scores.std(axis=1)
        # An index that scores all entries alike has no z-scores, and does not affect the order.
        if (spreads > 1e-6).all():
            weights /= spreads
        return _best(positions, np.average(scores, axis=0, weights=weights), limit)


def _best(positions: Sequence[int], scores: Vector, limit: int) -> dict[int, float]:
    order = np.argsort(-scores, kind="stable")
    return {positions[index]: float(scores[index]) for index in order[:limit].tolist()}


def _locate(source: str | Path, file: str) -> str:
    if isinstance(source, str) and not Path(source).is_dir():
        return hf_hub_download(source, file)
    path = Path(source, file)
    if not path.is_file():
        raise FileNotFoundError(f"the embedding model's folder lacks {path}")
    return str(path)


def _prose(entry: Entry) -> str:
    labels = " ".join([*entry.tags, *entry.parameters, *entry.values])
    return f"{_spaced(entry.name)}: {entry.description} {_spaced(labels)}"[:MAX_QUERY_LENGTH]


def _spaced(text: str) -> str:
    """Writes identifiers as separate words. Other scripts are left to the model's own tokenizer."""
    parts = []
    for part in text[:MAX_QUERY_LENGTH].split():
        if part.isascii():
            parts.append(" ".join(words_in(part)))
        else:
            parts.append(part)
    return " ".join(parts)
