"""An MCP upstream's content blocks, whole where they fit the limits of a result."""

from typing import Any

import pydantic_core

from broker.config.settings import Limits
from broker.core.reply import Reply
from broker.tools.truncation import cut

_LEAST = 200


def blocks_of(reply: Reply, limits: Limits, notes: list[str]) -> tuple[list[dict[str, Any]], dict[str, Any] | None]:
    """The blocks and the structured content. Raises ValueError if the reply is no tool's result."""
    try:
        result = reply.json()
        blocks, structured = _fitting(result["content"], limits, notes), result.get("structuredContent")
    except (TypeError, LookupError, AttributeError):
        raise ValueError("not a tool's result") from None
    if structured is None:
        return blocks, None
    text = pydantic_core.to_json(structured).decode()
    # Many clients show a model only the blocks.
    blocks = blocks or _fitting([{"type": "text", "text": text}], limits, notes)
    if len(text) > limits.result_chars:
        notes.append(
            f"The structured content is over the limit of {limits.result_chars:,} characters, and is left out."
        )
        return blocks, None
    # Clients of the handshake era take only an object.
    return blocks, structured if isinstance(structured, dict) else None


def _fitting(given: list[dict[str, Any]], limits: Limits, notes: list[str]) -> list[dict[str, Any]]:
    kept, chars, room = [], limits.result_chars, limits.binary_bytes
    for block in given:
        holder = block.get("resource", block)
        text, data = holder.get("text", ""), holder.get("data") or holder.get("blob") or ""
        size, rest = len(data) * 3 // 4 - data[-2:].count("="), _other_chars(block)
        if size > room or rest > chars or (len(text) > chars - rest and chars - rest < _LEAST):
            continue
        if len(text) > chars - rest:
            holder["text"], lost = cut(text, chars - rest)
            notes.append(f"The answer is over the limit of {limits.result_chars:,} characters: {lost}.")
        chars, room = chars - rest - len(holder.get("text", "")), room - size
        kept.append(block)
    if len(kept) < len(given):
        most = f"{limits.result_chars:,} characters and {limits.binary_bytes:,} bytes"
        notes.append(f"{len(given) - len(kept):,} of {len(given):,} blocks are left out, since a result holds {most}.")
    return kept


def _other_chars(block: dict[str, Any]) -> int:
    """Links, annotations and the like count as text too."""
    fields = (*block.items(), *block.get("resource", {}).items())
    others = [value for key, value in fields if key not in ("resource", "text", "data", "blob")]
    return len(pydantic_core.to_json(others))
