"""Shortens an answer that is too long for a model, at a place where it still makes sense."""

from typing import Any

import pydantic_core


def cut(text: str, limit: int) -> tuple[str, str]:
    """Returns at most `limit` characters, and a clause that says what was left out. JSON stays valid JSON."""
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
    """Returns the start of the text. It ends at a line break or a space, if its second half has one."""
    head = text[:limit]
    for separator in ("\n", " "):
        end = head.rfind(separator, limit // 2)
        if end >= 0:
            return head[: end + 1]
    return head


def _dump(value: Any) -> str:
    return pydantic_core.to_json(value).decode()


def _fit(value: Any, room: int, where: str, losses: list[str]) -> Any:
    """Shortens a value to `room` characters of JSON, and adds what it left out to `losses`.

    `where` is the value's path in the answer. `room` must be enough for an empty value.
    """
    name = f"`{where[-200:]}`" if where else "the answer"
    if isinstance(value, str):
        return _fit_text(value, room, name, losses)
    if isinstance(value, list):
        return _fit_items(value, room, where, name, losses)
    return _fit_fields(value, room, where, name, losses)


def _can_shorten(value: Any, room: int) -> bool:
    return room > 40 and isinstance(value, str | list | dict)


def _fit_text(value: str, room: int, name: str, losses: list[str]) -> str:
    kept = _head(value, room)
    # Escapes make the JSON longer than the text.
    size = len(_dump(kept))
    while size > room:
        kept = kept[: len(kept) * (room - 2) // size]
        size = len(_dump(kept))
    losses.append(f"{name} has the first {len(kept):,} of {len(value):,} characters")
    return kept


def _fit_items(value: list[Any], room: int, where: str, name: str, losses: list[str]) -> list[Any]:
    """Keeps whole items. It shortens the first item only if not even that one fits."""
    items = []
    left = room - 1
    for item in value:
        left -= len(_dump(item)) + 1
        if left < 0:
            break
        items.append(item)
    if value and not items and _can_shorten(value[0], room):
        items = [_fit(value[0], room - 2, f"{where}[0]", losses)]
    if len(items) < len(value):
        losses.append(f"{name} has the first {len(items):,} of {len(value):,} items")
    return items


def _fit_fields(value: dict[str, Any], room: int, where: str, name: str, losses: list[str]) -> dict[str, Any]:
    """Keeps small fields first, so that a total or a cursor survives beside the list that is cut."""
    # A key also costs a colon and a comma.
    key_sizes = {key: len(_dump(key)) + 2 for key in value}
    sizes = {key: key_sizes[key] + len(_dump(field)) for key, field in value.items()}
    kept = {}
    left = room - 1
    for key in sorted(sizes, key=lambda key: sizes[key]):
        if sizes[key] > left:
            room_for_value = left - key_sizes[key]
            if _can_shorten(value[key], room_for_value):
                kept[key] = _fit(value[key], room_for_value, f"{where}.{key}".lstrip("."), losses)
            break
        kept[key] = value[key]
        left -= sizes[key]
    dropped = [key for key in value if key not in kept]
    if dropped:
        losses.append(f"{name} lacks {len(dropped):,} of {len(value):,} fields, such as `{dropped[0][:60]}`")
    return {key: kept[key] for key in value if key in kept}
