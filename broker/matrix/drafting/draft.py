"""Drafts a fixture from an app's settings, and matrix.yaml from what the running app does."""

import io
import sys
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from ruamel.yaml import YAML

from broker.app import Broker
from broker.matrix.actors import CALLER
from broker.matrix.drafting.further_kinds import find_further_kinds
from broker.matrix.drafting.kinds import KindFinder
from broker.matrix.drafting.needed_states import find_needed_states
from broker.matrix.drafting.observations import draft_cases, draft_marks, draft_refusals, draft_side_effects
from broker.matrix.drafting.solver import RouteSolver
from broker.matrix.expectations import RouteExpectation
from broker.matrix.harness import Harness
from broker.matrix.permits import permits_route
from broker.matrix.probes.planner import products_routes
from broker.matrix.probes.questions import colleagues_let_through
from broker.matrix.probes.study import RouteStudy

_KEYS = ("closed", "public", "needs", "by", "approval", "repeatable", "given", "params", "query", "headers", "body")
_LATER_KEYS = ("effect", "untested", "skip", "cases", "refuses")
_WIDTH = 120


def draft_fixture(broker: Broker | None, *, is_sidecar: bool = False) -> str:
    """`broker` is None if no app is named, and the fixture then has to start or build it."""
    user_tokens = bool(broker and broker.settings.user_tokens.enabled)
    django = ""
    if "django.conf" in sys.modules and sys.modules["django.conf"].settings.configured:
        django = sys.modules["django.conf"].settings.SETTINGS_MODULE or ""
    return _render(
        "fixture.py.jinja",
        user_tokens=user_tokens,
        django=django,
        builds=broker is None and not is_sidecar,
        is_sidecar=is_sidecar,
    )


async def draft_expectations(harness: Harness) -> str:
    """Returns the text of matrix.yaml. It leaves out whatever the files in matrix/ already say."""
    written = harness.expectations
    drafted = _entries_from_rules(harness)
    written.routes |= drafted
    earlier_marks = set(written.marks)
    columns = await harness.columns()
    solver = RouteSolver(harness, set(drafted), columns)
    routes = [route for route in products_routes(harness) if route in written.routes]
    routes = [route for route in routes if "handler" not in written.routes[route].skip]
    await draft_side_effects(harness, routes, columns)
    finder = KindFinder(harness, routes, solver)
    await finder.find_all()
    await find_further_kinds(harness, solver, finder)
    await solver.finish()
    await find_needed_states(harness, solver)
    await draft_marks(harness, routes)
    drafted |= _entry_for_permits(harness)
    await draft_refusals(harness, list(drafted))
    await draft_cases(harness, list(drafted))

    def new(section: str) -> dict[str, Any]:
        return {key: value for key, value in getattr(written, section).items() if (section, key) not in written.origins}

    return _render(
        "matrix.yaml.jinja",
        objects={name: kind.model_dump(mode="json", exclude_defaults=True) for name, kind in new("objects").items()},
        marks={actor: list(marks) for actor, marks in written.marks.items() if marks and actor not in earlier_marks},
        cases={name: _keys_of(case) for name, case in new("cases").items()},
        routes={route: _entry_keys(written.routes[route]) for route in drafted},
        let_through={route: await colleagues_let_through(RouteStudy(harness, route)) for route in routes},
        waivers=new("waivers"),
    )


def _entries_from_rules(harness: Harness) -> dict[str, RouteExpectation]:
    rulebook = harness.broker.services.rulebook()
    builtin = harness.broker.services.builtin.routes
    written = harness.expectations
    entries: dict[str, dict[str, Any]] = {}
    for name, route in rulebook.routes.items():
        rule = rulebook.rules.get(name)
        if name in written.routes or name in written.waivers or (name in builtin and builtin[name].access != "actor"):
            continue
        if rule and not rule.spec.non_delegable:
            entries[name] = {"needs": sorted(rule.needs, key=lambda ability: (ability != rule.base, ability))}
            if rule.spec.public and name not in builtin:
                entries[name] = {"public": True} | ({"effect": True} if rule.write else {})
            entries[name] |= {"approval": rule.spec.approval is not None, "repeatable": rule.spec.repeatable}
        elif rule:
            entries[name] = {"closed": "non_delegable"}
        elif not route.opaque and not rulebook.family_of(name):
            entries[name] = {"closed": "unlisted_route"}
    return {name: RouteExpectation.model_validate(entry) for name, entry in entries.items()}


def _entry_for_permits(harness: Harness) -> dict[str, RouteExpectation]:
    """Where the product names a destination's owners, who may grant a permit is one of the product's own checks."""
    route = permits_route(harness)
    has_a_sign_in = harness.stage.actors[CALLER].person is not None
    if "own_permit" not in harness.stage.values or route not in harness.built_in or not has_a_sign_in:
        return {}
    harness.built_in.remove(route)
    harness.expectations.routes[route] = RouteExpectation(closed="non_delegable", body="$own_permit")
    return {route: harness.expectations.routes[route]}


def _keys_of(model: Any) -> dict[str, Any]:
    keys: dict[str, Any] = model.model_dump(mode="json", exclude_defaults=True)
    if "expect" in keys:
        keys["expect"] = list(map(_as_written, keys["expect"]))
    return keys


def _entry_keys(entry: RouteExpectation) -> dict[str, Any]:
    keys = _keys_of(entry)
    if entry.refuses:
        keys["refuses"] = {name: _as_written(status) for name, status in entry.refuses.items()}
    return {key: keys[key] for key in (*_KEYS, *_LATER_KEYS) if key in keys}


def _as_written(verdict: str) -> str | int:
    return int(verdict) if verdict.isdecimal() else verdict


def _render(template: str, **facts: Any) -> str:
    loader = PackageLoader("broker.matrix")
    templates = Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    templates.globals["pair"] = _pair
    return templates.get_template(template).render(facts)


def _pair(key: str, value: Any, indent: int) -> str:
    """Writes `key: value` on one line if it fits, and otherwise with a line for each of its members."""
    start = f"{' ' * indent}{_dumped({key: 0}, flow=False).removesuffix(': 0')}:"
    line = f"{start} {_flow(value)}"
    if len(line) <= _WIDTH or not isinstance(value, dict | list):
        return line
    if isinstance(value, list):
        return "\n".join([start, *(f"{' ' * indent}  - {_flow(item)}" for item in value)])
    return "\n".join([start, *(_pair(name, item, indent + 2) for name, item in value.items())])


def _flow(value: Any) -> str:
    # Alone in a list, a mapping of one key would be written without its braces.
    return _dumped({"key": value}, flow=True).removeprefix("{key: ").removesuffix("}")


def _dumped(value: Any, *, flow: bool) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = flow
    yaml.width = sys.maxsize
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    # A probe's name can be longer than the library would write as a plain key.
    yaml.emitter.MAX_SIMPLE_KEY_LENGTH = 1000
    text = io.StringIO()
    yaml.dump(value, text)
    return text.getvalue().strip()
