"""Loads the app or broker that a command names, and declares the options that name it.

The broker is imported only when one is made, so that `broker call` starts quickly.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import reduce
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

import typer

from broker.cli import Failure
from broker.config.kept import kept

if TYPE_CHECKING:
    from broker.app import Broker

DEMO_DATA = Path(".demo")

Target = Annotated[
    str | None,
    typer.Argument(metavar="[MODULE:APP]", help="A Broker, or a bare app to put one on. A sidecar needs neither."),
]
OptionalTarget = Annotated[
    str | None,
    typer.Argument(metavar="[MODULE:APP]", help="A Broker or a bare app. By default, the sidecar's or the demo's."),
]
Policies = Annotated[Path | None, typer.Option(metavar="DIR", help="The policies folder, if not ./policies.")]
DatabaseUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="The broker's database, if not the configured one.")
]
Data = Annotated[Path | None, typer.Option(metavar="DIR", help="The data folder of a demo, to work on that.")]


def _require_reference_product() -> None:
    from broker.config.extras import require_extra

    require_extra("demo", feature="the reference product (the demo, and the app of a command that names none)")


def reference_policies() -> Path:
    _require_reference_product()
    return Path(str(files("product_api"))) / "policies"


def import_target(target: str) -> Any:
    """Imports `MODULE:NAME`, looking in the current folder first. `MODULE:NAME()` calls a factory."""
    module, _, name = target.partition(":")
    if not module or not name:
        raise Failure(f"`{target}` is not MODULE:APP; for `app` in main.py, write main:app")
    if module.partition(".")[0] == "product_api":
        _require_reference_product()
    here = str(Path.cwd())
    if here not in sys.path:
        sys.path.insert(0, here)
    try:
        loaded = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise Failure(f"there is no module `{module}` in {here} or on Python's path") from None
    try:
        found: Any = reduce(getattr, name.removesuffix("()").split("."), loaded)
    except AttributeError:
        from broker.core.model import did_you_mean

        raise Failure(f"`{module}` has no `{name}`{did_you_mean(name, dir(loaded))}") from None
    return found() if name.endswith("()") else found


def import_app(target: str) -> Any:
    app = import_target(target)
    if not callable(app):
        raise Failure(f"`{target}` is a {type(app).__name__}, not an ASGI or WSGI app")
    return app


def is_sidecar(policies: Path | None) -> bool:
    """Whether the settings in the policies folder have `product.url`."""
    from broker.extensions import settings_in

    folder = policies or Path("policies")
    return kept(f"whether {folder} exists", folder.is_dir) and settings_in(folder).product.url is not None


def load(target: str | None, policies: Path | None = None) -> Broker:
    """Returns the Broker that `target` names, or puts one on the bare app that it names. With none, it is a sidecar."""
    from broker.app import Broker

    if target is None:
        if not is_sidecar(policies):
            raise Failure("name the app, as in main:app, or run `broker init URL` for a product in another process")
        return Broker(policies=policies or "policies")
    app = import_app(target)
    if not isinstance(app, Broker):
        return Broker(app, policies=policies or "policies")
    if policies and policies.resolve() != app.policies.resolve():
        raise Failure(f"`{target}` is a Broker that reads {app.policies}; leave out --policies, or name the bare app")
    return app


def refuse_another_apps_policies(policies: Path | None) -> None:
    """With no app named, the demo's is used. That would be a surprise in the folder of another app."""
    from broker.config.extras import has_extra

    is_demos_folder = Path("product_api").is_dir()
    in_own_app = policies is None and Path("policies").is_dir() and not is_demos_folder
    if in_own_app or (policies and not has_extra("demo")):
        folder = policies or "./policies"
        raise Failure(f"name the app that {folder} is for: add MODULE:APP to the command, such as main:app")


@asynccontextmanager
async def inspected(target: str | None, policies: Path | None = None) -> AsyncIterator[Broker]:
    """Yields a broker whose policy is in force, but not started. With no target, it is the sidecar or the demo's."""
    with TemporaryDirectory() as scratch:
        if target or is_sidecar(policies):
            broker = load(target, policies)
        else:
            refuse_another_apps_policies(policies)
            broker = import_target("product_api.app:create_app")(Path(scratch), policies=policies)
        try:
            await broker.prepare()
            yield broker
        finally:
            await broker.aclose()
