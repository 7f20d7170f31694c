"""Draws the figures that `benchmarks.peers --json FILE` wrote: `python -m benchmarks.chart FILE > chart.svg`."""

import json
import sys
from pathlib import Path
from typing import Any

from benchmarks.load import HANDSHAKE, MODERN

SERVERS = {
    "broker": ("Tool Broker", "#3450c8"),
    "fastmcp": ("FastMCP", "#9aa1b2"),
    "fastapi_mcp": ("fastapi-mcp", "#cfd3dd"),
}
LEFT, WIDTH, BAR = 190, 420, 17


def best(samples: dict[str, Any], kind: str) -> float:
    """A peer is shown in its quicker era, and the broker in its slower."""
    times: list[float] = [samples[key]["cpu"] for era in (HANDSHAKE, MODERN) if (key := f"{kind} {era}") in samples]
    return max(times) if kind == "broker" else min(times)


def chart(results: dict[str, dict[str, Any]]) -> str:
    parts, y = (
        ['<text x="16" y="26" font-weight="bold">Server CPU for each call; each group has its own scale</text>'],
        46,
    )
    for work, samples in results.items():
        times = {kind: best(samples, kind) for kind in SERVERS}
        parts.append(f'<text x="{LEFT - 12}" y="{y + 30}" text-anchor="end">{work}</text>')
        for kind, (name, colour) in SERVERS.items():
            length = max(2, WIDTH * times[kind] / max(times.values()))
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="{BAR - 2}" fill="{colour}"/>')
            parts.append(f'<text x="{LEFT + length + 6:.0f}" y="{y + 12}">{name}: {times[kind]:,.0f} µs</text>')
            y += BAR
        y += 14
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 {y}" font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect width="800" height="{y}" fill="white"/>', *parts, "</svg>"])


if __name__ == "__main__":
    print(chart(json.loads(Path(sys.argv[1]).read_text())))
