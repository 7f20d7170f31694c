"""Declares the immutable values that every request makes."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def value(cls: type[T]) -> type[T]:
    """A dataclass that the type checker holds frozen.

    One that is frozen at run time takes four times as long to make. Use that for whatever a host's code is given.
    """
    return dataclass(unsafe_hash=True)(cls)
