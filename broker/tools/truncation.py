"""Shortens an answer that is too long for a model, at a place where it still makes sense."""

from typing import Any

import pydantic_core


def cut(text: str, limit: int) -> tuple[str, str]:
    """At most `limit` characters, and what was left out. JSON stays JSON, and an item of a list stays whole."""
    try:
        value = pydantic_core.from_json(text, allow_inf_nan=False)
    except ValueError:
        value = None
    if isinstance(value, dict | list):
        losses: list[str] = []
        return _dump(_fit(value, limit, "", losses)), "; ".join(losses) or "only its spacing was removed"
    kept = _head(text, limit)
    return kept, f"this is the first {len(kept):,} of {len(text):,} characters"


def _head(text: str, limit: int) -> str:
    head = text[:limit]
    ends = (head.rfind(separator, limit // 2) for separator in "\n ")
    return head[: next((end + 1 for end in ends if end >= 0), limit)]


def _dump(value: Any) -> str:
    return pydantic_core.to_json(value).decode()


def _fit(value: Any, room: int, where: str, losses: list[str]) -> Any:
    """`room` is at least enough for an empty value."""
    name = f"`{where[-200:]}`" if where else "the answer"
    if isinstance(value, str):
        kept = _head(value, room)
        while (size := len(_dump(kept))) > room:
            kept = kept[: len(kept) * (room - 2) // size]
        losses.append(f"{name} has the first {len(kept):,} of {len(value):,} characters")
        return kept
    if isinstance(value, list):
        count, left = 0, room - 1
        while count < len(value) and (left := left - len(_dump(value[count])) - 1) >= 0:
            count += 1
        items = value[:count]
        if value and count == 0 and room > 40 and isinstance(value[0], str | list | dict):
            items = [_fit(value[0], room - 2, f"{where}[0]", losses)]
        if len(items) < len(value):
            losses.append(f"{name} has the first {len(items):,} of {len(value):,} items")
        return items
    return _fit_fields(value, room, where, name, losses)


def _fit_fields(value: dict[str, Any], room: int, where: str, name: str, losses: list[str]) -> dict[str, Any]:
    """Small fields first, so that a total or a cursor survives beside the list that is cut."""
    sizes = {key: (len(_dump(key)) + 2, len(_dump(field))) for key, field in value.items()}
    kept, left = {}, room - 1
    for key in sorted(sizes, key=lambda key: sum(sizes[key])):
        if sum(sizes[key]) > left:
            if left - sizes[key][0] > 40 and isinstance(value[key], str | list | dict):
                kept[key] = _fit(value[key], left - sizes[key][0], f"{where}.{key}".lstrip("."), losses)
            break
        kept[key], left = value[key], left - sum(sizes[key])
    if dropped := [key for key in value if key not in kept]:
        losses.append(f"{name} lacks {len(dropped):,} of {len(value):,} fields, such as `{dropped[0][:60]}`")
    return {key: kept[key] for key in value if key in kept}
