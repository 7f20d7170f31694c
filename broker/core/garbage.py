"""Keeps Python's garbage collector out of work that makes many objects and keeps them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collection_paused() -> Iterator[None]:
    """Each burst of new objects makes the collector walk all of the host's too, which takes a third of a start-up.

    The pause holds for the whole process, so the block must not await or wait.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
