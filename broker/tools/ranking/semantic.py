"""Cosine similarity between sentence embeddings from an ONNX model."""

import asyncio
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

from broker.tools.ranking.entry import Entry
from broker.tools.ranking.interface import MAX_QUERY_LENGTH
from broker.tools.ranking.scores import Positions, ScoredIndex, Scores
from broker.tools.ranking.words import runs, words

_MAX_TOKENS = 128
_REMEMBERED_ENTRIES = 2**15


class Model:
    def __init__(self, source: str | Path, weights: str) -> None:
        self._tokenizer = Tokenizer.from_file(_locate(source, "tokenizer.json")).compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # more would spin on the cores that serve requests
        self._session = onnxruntime.InferenceSession(_locate(source, weights), options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        # A catalogue that changes by one tool then costs one embedding.
        self.embed_entry = lru_cache(_REMEMBERED_ENTRIES)(self.embed)

    def embed(self, text: str) -> Scores:
        """One text at a time: in a batch, quantization makes each vector depend on its neighbours."""
        text = text.encode(errors="replace").decode()  # JSON can carry a lone surrogate; the tokenizer cannot
        ids = np.array([self._tokenizer.encode(text, padding=None, truncation=Truncation(_MAX_TOKENS)).ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0].mean(axis=0)
        return np.asarray(vector / np.linalg.norm(vector), np.float32)


class SemanticIndex(ScoredIndex):
    def __init__(self, entries: Sequence[Entry], model: Model) -> None:
        super().__init__(len(entries))
        self._model = model
        self._vectors = np.array([model.embed_entry(_prose(entry)) for entry in entries])

    async def score(self, query: str, positions: Positions) -> Scores:
        return (await asyncio.to_thread(self._cosines, query))[positions]

    def _cosines(self, query: str) -> Scores:
        # Unlike `@`, einsum sums every row in the same order, so that equal entries tie.
        return np.asarray(np.einsum("ij,j->i", self._vectors, self._model.embed(query)).clip(0, 1))


def _locate(source: str | Path, file: str) -> str:
    if isinstance(source, str) and not Path(source).is_dir():
        return hf_hub_download(source, file)
    if not (path := Path(source, file)).is_file():
        raise FileNotFoundError(f"the embedding model's folder lacks {path}")
    return str(path)


def _prose(entry: Entry) -> str:
    labels = " ".join([*entry.tags, *entry.parameters, *entry.values])
    return f"{_spaced(entry.name)}: {entry.description} {_spaced(labels)}"[:MAX_QUERY_LENGTH]


def _spaced(text: str) -> str:
    """Identifiers as words. Other scripts are left to the model's own tokenizer."""
    parts = text[:MAX_QUERY_LENGTH].split()
    return " ".join(" ".join(w for run in runs(part) for w in words(run)) if part.isascii() else part for part in parts)
