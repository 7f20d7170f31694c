"""Fits the content blocks of an MCP upstream's answer within the limits of a result."""

from typing import Any

import pydantic_core

from broker.config.settings import Limits
from broker.core.reply import Reply
from broker.tools.truncation import cut

# A text that would have to be cut shorter than this is left out.
_MIN_CUT_CHARS = 200


def blocks_of(reply: Reply, limits: Limits, notes: list[str]) -> tuple[list[dict[str, Any]], dict[str, Any] | None]:
    """Returns the blocks and the structured content. Raises ValueError if the reply is not a tool's result."""
    try:
        result = reply.json()
        blocks = _fitting(result["content"], limits, notes)
        structured = result.get("structuredContent")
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
    if not isinstance(structured, dict):
        # Clients of the handshake era take only an object.
        return blocks, None
    return blocks, structured


def _fitting(given: list[dict[str, Any]], limits: Limits, notes: list[str]) -> list[dict[str, Any]]:
    """Keeps each block that fits in what the earlier ones left, and cuts a text that is too long."""
    kept = []
    chars_left = limits.result_chars
    bytes_left = limits.binary_bytes
    for block in given:
        holder = block.get("resource", block)
        text = holder.get("text", "")
        encoded = holder.get("data") or holder.get("blob") or ""
        decoded_size = len(encoded) * 3 // 4 - encoded[-2:].count("=")
        room_for_text = chars_left - _other_chars(block)
        if decoded_size > bytes_left or room_for_text < 0:
            continue
        if len(text) > room_for_text:
            if room_for_text < _MIN_CUT_CHARS:
                continue
            holder["text"], lost = cut(text, room_for_text)
            notes.append(f"The answer is over the limit of {limits.result_chars:,} characters: {lost}.")
        chars_left = room_for_text - len(holder.get("text", ""))
        bytes_left -= decoded_size
        kept.append(block)
    if len(kept) < len(given):
        most = f"{limits.result_chars:,} characters and {limits.binary_bytes:,} bytes"
        notes.append(f"{len(given) - len(kept):,} of {len(given):,} blocks are left out, since a result holds {most}.")
    return kept


def _other_chars(block: dict[str, Any]) -> int:
    """The size of a block's other fields, such as links and annotations, which count as text too."""
    fields = (*block.items(), *block.get("resource", {}).items())
    others = [value for key, value in fields if key not in ("resource", "text", "data", "blob")]
    return len(pydantic_core.to_json(others))
