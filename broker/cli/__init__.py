"""The `broker` command. Each module here that has a `command` is one subcommand."""

import atexit
import gc
import importlib
import pkgutil
import sys

import typer

USUAL_COLLECTION = gc.get_threshold()


class Failure(Exception):
    """The command cannot go on. The message names the cause and the fix."""


def main() -> None:
    # What start-up makes is kept. Looking through it for garbage, as it grows and at exit, takes a quarter of the time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback(help="Let assistants use a product's API with the caller's authority and never more.")(lambda: None)
    names = {each.name.replace("_", "-"): each.name for each in pkgutil.iter_modules(__path__)}
    # One command starts sooner without the imports of the others.
    for name in [name for name in names if name in sys.argv[1:2]] or names:
        command = getattr(importlib.import_module(f"{__name__}.{names[name]}"), "command", None)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        elif command:
            app.command(name)(command)
    try:
        app(prog_name="broker")
    except Exception as error:
        if not _explains_itself(error):
            raise
        sys.exit(f"error: {error}")


def _explains_itself(error: Exception) -> bool:
    # These are slow to import, and a command that only calls a running broker does without them.
    from broker.config.files import PolicyError
    from broker.core.outcome import Abort
    from broker.product.lifespan import StartupFailed
    from broker.store.database import StoreDown

    return isinstance(error, Failure | PolicyError | StartupFailed | Abort | StoreDown)
