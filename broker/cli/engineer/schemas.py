"""`broker schemas` writes the JSON Schemas of the policy files."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from broker.config.policy import settings_model
from broker.config.tools import TOOL_NAME, ToolSpec
from broker.core.model import METHODS
from broker.core.rules import RuleSpec
from broker.extensions import SECTIONS

# Editors know draft 7 best. A file that holds only comments is null.
_FILE = {"$schema": "http://json-schema.org/draft-07/schema#", "type": ["object", "null"]}


class _Generator(GenerateJsonSchema):
    # A default that is an expression is given in its key's description.
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}


def command(folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path("policies/schemas")) -> None:
    """Write JSON Schemas of the policy files, for editors."""
    folder.mkdir(parents=True, exist_ok=True)
    files = {
        "broker": _schema(settings_model(SECTIONS, SECTIONS)),
        "routes": _entries(RuleSpec, rf"^({'|'.join(METHODS)}) +/"),
        "tools": _entries(ToolSpec, f"^{TOOL_NAME}$"),
    }
    for name, schema in files.items():
        # The keys of `_FILE` come first in the file, and its `type` replaces the model's.
        text = json.dumps({**_FILE, **schema, **_FILE}, indent=2, ensure_ascii=False) + "\n"
        (folder / f"{name}.json").write_text(text, encoding="utf-8", newline="\n")


def modeline(name: str, folder: str = "schemas") -> str:
    return f"# yaml-language-server: $schema={folder}/{name}.json"


def _schema(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(ref_template="#/definitions/{model}", schema_generator=_Generator)
    return {"definitions" if key == "$defs" else key: value for key, value in schema.items()}


def _entries(model: type[BaseModel], key: str) -> dict[str, Any]:
    entry = _schema(model)
    definitions = entry.pop("definitions", {})
    return {"propertyNames": {"pattern": key}, "additionalProperties": entry, "definitions": definitions}
