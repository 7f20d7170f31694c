"""Keeps Python's garbage collector out of work that makes many objects and keeps them."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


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


def import_lasting(name: str) -> ModuleType:
    """Imports a large module, whose objects last as long as the process, without the collector walking them."""
    if name in sys.modules:
        return import_module(name)
    with collection_paused():
        module = import_module(name)
        # These two calls move every object to the oldest generation. They would undo a freeze of the host's own.
        if gc.get_freeze_count() == 0:
            gc.freeze()
            gc.unfreeze()
    return module
