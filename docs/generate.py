"""Writes the manual's reference tables from the models, the commands and the public names.

A page marks each table with `<!-- generated: NAME -->` and `<!-- end -->`. `make format` runs this.
"""

import dataclasses
import importlib
import inspect
import re
import typing
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo

import broker
from broker.cli import command_modules
from broker.config.policy import settings_model
from broker.config.tools import ToolSpec
from broker.core.expression import Expression
from broker.core.model import seconds
from broker.core.rules import RuleSpec
from broker.extensions import SECTIONS

DOCS = Path(__file__).parent
_BLOCK = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
_KEY_COLUMNS = ("Key", "Meaning", "Default")
# So many commands take these options that they are described once, above the tables.
_SHARED_OPTIONS = ("--policies", "--database", "--data")
_COMMAND_GROUPS = {
    "engineer": "Setting up and serving",
    "reviewer": "Reviewing",
    "operator": "Operating",
    "effects": "Effects",
    "selection": "Selection",
    "upstreams": "Upstreams",
}

Row = tuple[str, ...]


def table(columns: Row, rows: Sequence[Row]) -> str:
    lines = ["| " + " | ".join(columns) + " |", "|---" * len(columns) + "|"]
    for row in rows:
        cells = [" ".join(cell.split()).replace("|", r"\|") for cell in row]
        lines.append("| " + " | ".join(cells) + " |")
    return "\n".join(lines)


def inner_model(annotation: Any) -> tuple[str, type[BaseModel]] | None:
    """Returns the model that a field holds, and `NAME.` if the field maps the user's own names to such models."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return "", annotation
    for part in typing.get_args(annotation):
        found = inner_model(part)
        if found and typing.get_origin(annotation) is dict:
            return "NAME.", found[1]
        if found:
            return found
    return None


def duration_text(value: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if value % length == 0:
            return f"`{value // length:g}{unit}`"
    return f"`{value:g}s`"


def default_text(key: str, field: FieldInfo) -> str:
    """Returns the default as a user would write it. It is empty if the key is simply not set."""
    value = field.default
    if field.is_required():
        return "required"
    if value is None or isinstance(value, BaseModel) or value in ("", (), {}):
        return ""
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    if any(getattr(each, "func", None) is seconds for each in field.metadata):
        return duration_text(value)
    if key.endswith("_bytes"):
        return f"{value / 2**20:g} MiB"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, Expression):
        return f"`{value.text}`"
    if isinstance(value, tuple):
        return f"`[{', '.join(value)}]`"
    return f"`{value}`"


def key_rows(model: type[BaseModel], prefix: str = "") -> Iterator[Row]:
    model.model_rebuild()
    for key, field in model.model_fields.items():
        inner = inner_model(field.annotation)
        if field.description:
            yield f"`{prefix}{key}`", field.description, default_text(key, field)
        elif inner is None:
            raise ValueError(f"{model.__name__}.{key} has no description; write a docstring under the field")
        if inner:
            yield from key_rows(inner[1], f"{prefix}{key}.{inner[0]}")


def settings() -> str:
    """The keys that hold a plain value share one table, and each of the others has a table of its own."""
    model = settings_model(SECTIONS, SECTIONS)
    plain = [row for row in key_rows(model) if "." not in row[0]]
    parts = ["## General", table(_KEY_COLUMNS, plain)]
    for key, field in sorted(model.model_fields.items()):
        inner = inner_model(field.annotation)
        if inner:
            parts += [f"## `{key}`", table(_KEY_COLUMNS, list(key_rows(inner[1], inner[0])))]
    return "\n\n".join(parts)


def parsed_commands(name: str, module: str) -> dict[str, Any]:
    """Returns the command as Typer parses it, or each of its subcommands, by the words that run it."""
    command = getattr(importlib.import_module(module), "command", None)
    if command is None:
        return {}
    if isinstance(command, typer.Typer):
        return {f"{name} {word}": each for word, each in typer.main.get_group(command).commands.items()}
    alone = typer.Typer(add_completion=False)
    alone.command()(command)
    return {name: typer.main.get_command(alone)}


def is_option(parameter: Any) -> bool:
    return parameter.opts[0].startswith("-")


def parameter_text(parameter: Any) -> str:
    value = (parameter.metavar or parameter.opts[0].lstrip("-").upper()).strip("[]")
    if not is_option(parameter):
        return value
    if parameter.is_flag:
        return " | ".join([*parameter.opts, *parameter.secondary_opts])
    return f"{parameter.opts[0]} {value}"


def usage(name: str, command: Any) -> str:
    words = ["broker", name]
    for parameter in command.params:
        if parameter.required:
            words.append(parameter_text(parameter))
        elif not is_option(parameter):
            words.append(f"[{parameter_text(parameter)}]")
    return " ".join(words)


def parameter_rows(name: str, command: Any) -> Iterator[Row]:
    for parameter in command.params:
        if parameter.opts[0] in _SHARED_OPTIONS:
            continue
        if not parameter.help and is_option(parameter):
            raise ValueError(f"{parameter.opts[0]} of `broker {name}` has no description; give it a `help`")
        if not parameter.help:
            continue
        meaning = parameter.help
        if parameter.default not in (None, "", False, True):
            meaning += f" By default `{parameter.default}`."
        if parameter.envvar:
            meaning += f" It is also read from `{parameter.envvar}`."
        yield f"`{parameter_text(parameter)}`", meaning


def commands() -> str:
    groups: dict[str, list[str]] = {}
    for name, module in command_modules().items():
        folder = module.split(".")[2]
        parts = groups.setdefault(_COMMAND_GROUPS.get(folder, folder.capitalize()), [])
        parsed = parsed_commands(name, module)
        if parsed:
            parts.append(f"### `broker {name}`")
        for words, command in parsed.items():
            parts.append(f"`{usage(words, command)}`: {' '.join(command.help.split())}")
            rows = list(parameter_rows(words, command))
            if rows:
                parts.append(table(("Takes", "Meaning"), rows))
    return "\n\n".join(part for heading, parts in groups.items() for part in (f"## {heading}", *parts))


def public_name_text(name: str) -> str:
    """A function is shown with its parameters, and a value with its fields."""
    thing = getattr(broker, name)
    if inspect.isfunction(thing):
        parts = list(inspect.signature(thing).parameters)
    elif dataclasses.is_dataclass(thing):
        parts = [field.name for field in dataclasses.fields(thing) if not field.name.startswith("_")]
    else:
        parts = list(getattr(thing, "model_fields", None) or getattr(thing, "_fields", ()))
    if not parts:
        return f"`{name}`"
    return f"`{name}({', '.join(parts)})`"


def python_names() -> str:
    rows = []
    for name in broker.__all__:
        about = getattr(broker, name).__doc__
        # A dataclass with no docstring is given its signature as one.
        if not about or about.startswith(f"{name}("):
            raise ValueError(f"broker.{name} has no description; give it a docstring")
        rows.append((public_name_text(name), about.partition("\n\n")[0]))
    return table(("Name", "Meaning"), rows)


TABLES: dict[str, Callable[[], str]] = {
    "settings": settings,
    "rule-keys": lambda: table(_KEY_COLUMNS, list(key_rows(RuleSpec))),
    "tool-keys": lambda: table(_KEY_COLUMNS, list(key_rows(ToolSpec))),
    "commands": commands,
    "python-names": python_names,
}


def brought_up_to_date(text: str) -> str:
    return _BLOCK.sub(lambda block: f"{block[1]}\n{TABLES[block[2]]()}\n\n{block[3]}", text)


if __name__ == "__main__":
    for page in DOCS.rglob("*.md"):
        page.write_text(brought_up_to_date(page.read_text(encoding="utf-8")), encoding="utf-8", newline="\n")
