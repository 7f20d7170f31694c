"""Every table of the broker."""

import importlib
import pkgutil

from sqlalchemy import MetaData

import broker.store
from broker.store.sql import metadata


def schema() -> MetaData:
    """Each module of the store declares its own tables."""
    for module in pkgutil.iter_modules(broker.store.__path__):
        importlib.import_module(f"broker.store.{module.name}")
    return metadata
