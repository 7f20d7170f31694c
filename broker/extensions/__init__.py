"""Finds the extensions, one in each folder here, and says which a broker needs. It imports none until then."""

import importlib
import os
import pkgutil
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import column, select, table

from broker.config.policy import Policy, Sections, read_policy, read_settings
from broker.config.settings import Settings
from broker.store.sql import Query, Tx

NAMES = [module.name for module in pkgutil.iter_modules(__path__) if module.ispkg]

# An extension's key in broker.yaml is the name of its folder. These are the keys that one has besides.
_OTHER_KEYS = {"console": "oauth"}
_OWNERS = {name: name for name in NAMES} | _OTHER_KEYS
# A host can use effects with no settings at all, and what an earlier process left open must still be settled.
_TABLES_WITH_WORK = {"broker_destinations": "effects", "broker_leases": "effects"}


def _section(key: str) -> Any:
    return importlib.import_module(f"{__name__}.{_OWNERS[key]}.settings").SECTIONS[key]


SECTIONS: Sections = {key: partial(_section, key) for key in _OWNERS}


def policy_in(folder: Path, **overrides: Any) -> Policy:
    """Reads a policies folder, with the extensions' settings and this process's `BROKER_` variables."""
    return read_policy(folder, os.environ, overrides, SECTIONS)


def settings_in(folder: Path, **overrides: Any) -> Settings:
    """As `policy_in`, for those who must not be stopped by a mistake in a rule or a tool."""
    return read_settings(folder, os.environ, overrides, SECTIONS)


def configured_in(policy: Policy) -> set[str]:
    """The extensions that have settings, or a rule for one of their routes."""
    settings = policy.settings
    names = {owner for key, owner in _OWNERS.items() if key in settings.model_fields_set}
    for rule in policy.rules.values():
        names.update(name for name in NAMES if rule.pattern.startswith(f"{settings.api_root}/broker/{name}/"))
    # It serves the page that lists a person's tokens, and the metadata that leads clients to a JWT's issuer.
    if settings.user_tokens.enabled or settings.identity.jwt or settings.identity.link:
        names.add("oauth")
    return names


def with_stored_work(tx: Tx) -> set[str]:
    """The extensions that have rows to look after."""
    names = set()
    for name, owner in _TABLES_WITH_WORK.items():
        if tx.row(Query(select(column("tenant")).select_from(table(name)), " LIMIT 1")):
            names.add(owner)
    return names
