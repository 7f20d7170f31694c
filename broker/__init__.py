"""Gives the names in `public` when the first is asked for, so that a command imports only the parts that it uses."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from broker.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        return getattr(import_module("broker.public"), name)
