"""Reads the settings, rules and tools of a policies folder into one value."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError, create_model

from broker.config.files import NoPolicyFolder, PolicyError, YamlFile, content_of, explain
from broker.config.kept import kept
from broker.config.settings import Settings
from broker.config.tools import CuratedTool, ToolSpec, check_tool_name
from broker.core.model import route_name
from broker.core.rules import Rule, RuleSpec

Sections = Mapping[str, Callable[[], Any]]
"""The keys that extensions add to broker.yaml, each with a function that imports its type."""

RuleFiles = list[tuple[Path, bytes]]
"""The path and content of routes.yaml, and then of each file of tools. These are what a reload reads."""

_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Policy:
    settings: Settings
    rules: Mapping[str, Rule]
    tools: Mapping[str, CuratedTool]


def read_policy(folder: Path, environ: Mapping[str, str], overrides: Mapping[str, Any], sections: Sections) -> Policy:
    return policy_of(read_settings(folder, environ, overrides, sections), rule_files(folder))


def policy_of(settings: Settings, files: RuleFiles) -> Policy:
    routes, *tools = (YamlFile.of(path, content) for path, content in files)
    return Policy(settings, _rules(routes), _tools(tools))


def rule_files(folder: Path) -> RuleFiles:
    def read() -> RuleFiles:
        files = [_read(folder, "routes")]
        for path in sorted((folder / "tools").rglob("*")):
            # Editors and archivers leave hidden copies beside the real files.
            if path.suffix.lower() in _SUFFIXES and not path.name.startswith((".", "~")):
                files.append((path, content_of(path)))
        return files

    return kept(source_of_rules(folder), read)


def source_of_rules(folder: Path) -> str:
    """Returns the name under which a folder's `RuleFiles` are kept."""
    return f"the rules in {folder}"


def settings_model(sections: Sections, keys: Collection[str]) -> type[Settings]:
    """Returns the model of broker.yaml, which has the core's keys and the extensions' keys.

    An extension's settings are imported only if its key is in `keys`.
    """
    return _with_sections(tuple((key, load() if key in keys else None) for key, load in sections.items()))


@cache
def _with_sections(kinds: tuple[tuple[str, Any], ...]) -> type[Settings]:
    # Pydantic takes each field as a pair of its type and its default.
    fields: dict[str, Any] = {}
    for key, kind in kinds:
        if kind:
            fields[key] = (kind, kind())
        else:
            fields[key] = (None, None)
    return create_model("Settings", __base__=Settings, **fields)


def policy_file(folder: Path, name: str) -> YamlFile:
    return YamlFile.of(*kept(f"{name} in {folder}", partial(_read, folder, name)))


def _read(folder: Path, name: str) -> tuple[Path, bytes]:
    if not folder.is_dir():
        raise NoPolicyFolder(folder)
    paths = [folder / f"{name}{suffix}" for suffix in _SUFFIXES]
    found = [path for path in paths if path.exists()]
    if len(found) > 1:
        raise PolicyError(str(found[1]), f"{found[0].name} is there too; keep one")
    path = found[0] if found else paths[0]
    return path, content_of(path)


def read_settings(
    folder: Path, environ: Mapping[str, str], overrides: Mapping[str, Any], sections: Sections
) -> Settings:
    """Reads broker.yaml. `BROKER_*` variables override the file, and `overrides` override both."""
    file = policy_file(folder, "broker")
    data = dict(file.data)
    origins: dict[tuple[str | int, ...], str] = {}
    # An app may load its variables from a file, such as .env, each time that it is imported.
    variables = {name: text for name, text in environ.items() if name.startswith("BROKER_")}
    for variable, text in kept(f"the variables for {folder}", lambda: variables).items():
        keys = variable.removeprefix("BROKER_").lower().split("__")
        if keys[0] in Settings.model_fields or keys[0] in sections:
            _put(data, keys, _variable_value(text))
            origins[*keys] = variable
    for key, value in overrides.items():
        if value is not None:
            data[key] = value
            origins[(key,)] = f"Broker({key}=…)"
    try:
        return settings_model(sections, data).model_validate(data)
    except ValidationError as invalid:
        where, cause = explain(invalid)
        outside = [name for keys, name in origins.items() if tuple(where[: len(keys)]) == keys]
        raise PolicyError(outside[-1] if outside else file.origin(*where), cause) from None


def _variable_value(text: str) -> str | list[str]:
    """A variable holds a list if it is written in brackets, as in `[a, b]` or `["a", "b"]`."""
    written = text.strip()
    if written.startswith("[") and written.endswith("]"):
        return [item.strip().strip("\"'") for item in written[1:-1].split(",") if item.strip()]
    return text


def _put(data: dict[str, Any], keys: list[str], value: object) -> None:
    """Sets a nested key. Each mapping on the way is copied, because a YAML alias may share it with another key."""
    for key in keys[:-1]:
        inner = data.get(key)
        data[key] = dict(inner) if isinstance(inner, dict) else {}
        data = data[key]
    data[keys[-1]] = value


def _rules(file: YamlFile) -> dict[str, Rule]:
    rules: dict[str, Rule] = {}
    origins = file.origins()
    for key, written in file.data.items():
        origin = origins.get(str(key), f"{file.path}:1")
        try:
            route = route_name(key)
        except ValueError as error:
            raise PolicyError(origin, str(error)) from None
        if route in rules:
            raise PolicyError(origin, f"`{route}` is repeated from {rules[route].origin}; keep one")
        rules[route] = Rule(route, file.parse(RuleSpec, written, key), origin)
    return rules


def _tools(files: list[YamlFile]) -> dict[str, CuratedTool]:
    tools: dict[str, CuratedTool] = {}
    for file in files:
        origins = file.origins()
        for name, written in file.data.items():
            origin = origins.get(str(name), f"{file.path}:1")
            check_tool_name(name, origin)
            if name in tools:
                raise PolicyError(origin, f"`{name}` is repeated from {tools[name].origin}; rename one")
            tools[name] = CuratedTool(name, file.parse(ToolSpec, written, name), origin)
    return tools


def setting_fault(folder: Path, cause: str, *keys: str) -> PolicyError:
    """Returns an error that points at the line of broker.yaml that `keys` lead to."""
    return PolicyError(policy_file(folder, "broker").origin(*keys), cause)
