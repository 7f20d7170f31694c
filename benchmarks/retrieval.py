"""Prints recall@5, nDCG@10 and time for each ranker.

Each folder in DIR is one set: `tools.jsonl` holds MCP tool definitions, and `dev.jsonl` holds lines of
{"query": text, "relevant": [tool names]}.
"""

import argparse
import asyncio
import json
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from statistics import mean, median
from typing import Any

from broker.tools.ranking import BM25Ranker, EmbeddingRanker, Entry, HybridRanker, Ranker

RANKERS: dict[str, type[Ranker]] = {"bm25": BM25Ranker, "embeddings": EmbeddingRanker, "hybrid": HybridRanker}
LARGE = 10_000


def lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def load(folder: Path) -> tuple[list[Entry], list[Any]]:
    tools = lines(folder / "tools.jsonl")
    entries = [Entry.of(tool["name"], tool.get("description"), tool["inputSchema"]) for tool in tools]
    return entries, lines(folder / "dev.jsonl")


def gain(found: Sequence[bool]) -> float:
    return sum(1 / math.log2(rank + 2) for rank, relevant in enumerate(found[:10]) if relevant)


async def measure(ranker: Ranker, entries: list[Entry], cases: list[Any]) -> tuple[float, float, float, float]:
    """Mean recall@5, mean nDCG@10, and the milliseconds to index and for the median search."""
    await ranker.index([])  # imports and loading are paid once in a process, not for each catalogue
    started = time.perf_counter()
    index = await ranker.index(entries)
    indexing = time.perf_counter() - started
    eligible = list(range(len(entries)))
    recalls, gains, times = [], [], []
    for case in cases:
        started = time.perf_counter()
        hits = await index.search(case["query"], eligible=eligible)
        times.append(time.perf_counter() - started)
        relevant = set(case["relevant"])
        found = [entries[hit.position].name in relevant for hit in hits]
        recalls.append(sum(found[:5]) / len(relevant))
        gains.append(gain(found) / gain([True] * len(relevant)))
    return mean(recalls), mean(gains), indexing * 1000, median(times) * 1000


def show(*cells: object) -> None:
    print("".join(f"{cell:>12.4f}" if isinstance(cell, float) else f"{cell:>12}" for cell in cells), flush=True)


async def report(sets: dict[str, tuple[list[Entry], list[Any]]], rankers: list[str]) -> None:
    show("ranker", "set", "tools", "recall@5", "nDCG@10", "index ms", "search ms")
    for ranker in rankers:
        rows = []
        for name, (entries, cases) in sets.items():
            rows.append(await measure(RANKERS[ranker](), entries, cases))
            show(ranker, name, len(entries), *rows[-1])
        show(ranker, "mean", "", mean(row[0] for row in rows), mean(row[1] for row in rows))
    entries, cases = max(sets.values(), key=lambda each: len(each[0]))
    copies = [replace(entry, name=f"{entry.name}_{n}") for n, entry in enumerate(islice(cycle(entries), LARGE))]
    show("bm25", "repeated", LARGE, "", "", *(await measure(BM25Ranker(), copies, cases))[2:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--ranker", action="append", choices=RANKERS, help="only this one; may be repeated")
    options = parser.parse_args()
    sets = {path.parent.name: load(path.parent) for path in sorted(options.folder.glob("*/tools.jsonl"))}
    if not sets:
        parser.error(f"no folder in {options.folder} holds a tools.jsonl")
    asyncio.run(report(sets, options.ranker or list(RANKERS)))


if __name__ == "__main__":
    main()
