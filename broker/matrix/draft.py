"""Drafts matrix.yaml and a fixture from an app's routes, for a reviewer to correct."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from broker.app import Broker
from broker.core.request import PLACEHOLDER
from broker.core.rules import Rule
from broker.matrix.builtin import builtin_entries
from broker.matrix.stage import MatrixError
from broker.openapi import Unsupported

_SAMPLES = {"string": "example", "integer": 1, "number": 1, "boolean": True, "array": [], "object": {}}
_FORMATS = {"email": "someone@example.com", "date": "2030-01-01", "date-time": "2030-01-01T00:00:00Z"}
_TENANTS = ("org", "tenant", "team", "workspace", "account", "company")


def write_drafts(broker: Broker, policies: Path, target: str) -> list[Path]:
    """Writes the drafts that are missing, and returns their paths. It never replaces a file."""
    drafts = {policies / "matrix.yaml": "matrix.yaml.jinja", policies / "matrix" / "fixture.py": "fixture.py.jinja"}
    missing = [path for path in drafts if not path.exists()]
    if not missing:
        raise MatrixError(f"{' and '.join(map(str, drafts))} are there already; delete one to draft it again")
    loader = PackageLoader("broker.matrix")
    templates = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    templates.filters["flow"] = json.dumps
    facts = _facts(broker) | {"target": target, "user_tokens": broker.settings.user_tokens.enabled}
    for path in missing:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(templates.get_template(drafts[path]).render(facts), encoding="utf-8")
    return missing


def _facts(broker: Broker) -> dict[str, Any]:
    """Returns what the templates need to know about the app's routes."""
    rulebook = broker.services.rulebook()
    builtin = broker.services.builtin
    built_in = builtin_entries(broker)
    opened = []
    closed = {}
    values: dict[str, Any] = {}
    for name, route in rulebook.routes.items():
        rule = rulebook.rules.get(name)
        if name in built_in or (name in builtin.routes and builtin.routes[name].access != "actor"):
            continue
        if rule and not rule.spec.non_delegable:
            parts = _sample(broker, rule)
            values |= dict.fromkeys(PLACEHOLDER.findall(name), 1) | parts.pop("path")
            opened.append({"rule": rule, "public": rule.spec.public and name not in builtin.routes, **parts})
        elif rule:
            closed[name] = "non_delegable"
        elif not route.opaque:
            closed[name] = "unlisted_route"
    tenants = [name for name in values if name.startswith(_TENANTS)]
    approvals = [each["rule"].spec.approval for each in opened]
    default_terms = any(approval and not approval.terms for approval in approvals)
    return {"opened": opened, "closed": closed, "values": values, "tenants": tenants, "default_terms": default_terms}


def _sample(broker: Broker, rule: Rule) -> dict[str, Any]:
    """Makes up a value for each required argument, and for the first field of a body that requires none."""
    parts: dict[str, Any] = {"path": {}, "query": {}, "body": {}}
    with suppress(Unsupported):
        signature = broker.services.tools.catalogue.signature(rule.route)
        if signature is None:
            return parts
        schemas = signature.input_schema["properties"]
        for name, argument in sorted(signature.arguments.items(), key=lambda pair: not pair[1].target.required):
            target = argument.target
            place = parts.get(target.location)
            if argument.role == "body":
                parts["body"] = _value(schemas[name])
            elif place is not None and (target.required or (argument.role == "field" and not place)):
                place[target.name] = _value(schemas[name])
    return parts


def _value(schema: Mapping[str, Any]) -> Any:
    choices = schema.get("examples") or schema.get("enum")
    if choices:
        return choices[0]
    if "anyOf" in schema:
        return _value(schema["anyOf"][0])
    kind = schema.get("type", "string")
    if not isinstance(kind, str):
        kind = kind[0]
    return _FORMATS.get(schema.get("format", "")) or _SAMPLES.get(kind)
