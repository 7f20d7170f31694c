"""Drafts a fixture from an app's settings, and matrix.yaml from what the running app does."""

import io
import sys
from collections import Counter
from dataclasses import replace
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from ruamel.yaml import YAML

from broker.app import Broker
from broker.matrix.actors import CALLER
from broker.matrix.drafting.kinds import KindFinder
from broker.matrix.drafting.observations import draft_cases, draft_marks, draft_refusals, draft_side_effects
from broker.matrix.drafting.requests import RequestSearch, SearchResult
from broker.matrix.expectations import RouteExpectation
from broker.matrix.harness import Harness
from broker.matrix.names import outline
from broker.matrix.permits import permits_route
from broker.matrix.probes.planner import products_routes
from broker.matrix.probes.questions import colleagues_let_through
from broker.matrix.probes.study import RouteStudy
from broker.matrix.redaction import without_secrets
from broker.matrix.sender import Answer
from broker.matrix.values import MARK
from broker.openapi import ABSENT

_KEYS = ("closed", "public", "needs", "by", "approval", "repeatable", "given", "params", "query", "headers", "body")
_LATER_KEYS = ("effect", "untested", "skip", "cases", "refuses")
_MOST_GIVEN = 4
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
    search = _RouteSolver(harness, set(drafted), columns)
    routes = [route for route in products_routes(harness) if route in written.routes]
    routes = [route for route in routes if "handler" not in written.routes[route].skip]
    await draft_side_effects(harness, routes, columns)
    await KindFinder(harness, routes, search.solve).find_all()
    await search.solve_the_rest()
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


class _RouteSolver:
    """Finds each drafted route's request, and writes it into the route's entry."""

    def __init__(self, harness: Harness, drafted: set[str], columns: dict[str, list[str]]) -> None:
        self._harness = harness
        self._entries = harness.expectations.routes
        self._blank = {route: entry for route, entry in self._entries.items() if route in drafted}
        self._columns = columns
        self._results: dict[str, tuple[int, SearchResult]] = {}

    async def solve(self, route: str, given: tuple[str, ...] = ()) -> SearchResult:
        harness = self._harness
        if route not in self._blank:
            attempt = harness.sender.allowed(route)
            return SearchResult(attempt, await harness.sender.recall_if_possible(attempt))
        # A search can end otherwise only if there are objects that it did not have before.
        state = hash(repr(harness.expectations.objects))
        earlier_state, earlier = self._results.get(route, (None, None))
        # A PUT is searched for again once it has made its objects, so that its own request replaces one.
        is_settled = self._makes_a_kind(route) and not route.startswith("PUT ")
        if earlier and not given and (earlier_state == state or is_settled):
            return earlier
        self._entries[route] = self._blank[route]
        search = RequestSearch(harness, route, self._columns)
        result = await search.run(given)
        if given and earlier and not (result.answer and result.ok and result.answer.changes):
            result = earlier
        self._results[route] = (state, result)
        self._entries[route] = self._blank[route].model_copy(update=self._keys_from(search, result))
        return result

    async def solve_the_rest(self) -> None:
        results = {route: await self.solve(route) for route in self._blank}
        for route, result in results.items():
            if result.ok and self._makes_a_kind(route) and self._entries[route].effect:
                # It was found before later kinds were, and may do more to those, or nothing more once it has been done.
                answer = await self._harness.sender.send(result.attempt)
                keys = {"effect": _effect_of(answer)} if answer.ok else await self._after_making_room(route, answer)
                self._entries[route] = self._entries[route].model_copy(update=keys)
        for route, result in results.items():
            is_idle = result.answer and not result.answer.changes and not route.startswith(("GET ", "HEAD "))
            if result.answer and (not result.ok or is_idle) and not self._makes_a_kind(route):
                await self._solve_after_another(route, results)

    async def _after_making_room(self, route: str, refusal: Answer) -> dict[str, Any]:
        """A request that has made its sender's object may be refused as a duplicate until that object is deleted."""
        sender = self._harness.sender
        for other in self._entries:
            if other.startswith("DELETE ") and outline(other) == (*outline(route), "{}"):
                deletion = replace(sender.allowed(other), after=())
                answer = await sender.recall_if_possible(replace(sender.allowed(route), after=(deletion,)))
                if answer and answer.ok:
                    return {"given": (other,), "effect": _effect_of(answer)}
        return {"untested": self._why_not(SearchResult(sender.allowed(route), refusal))}

    async def _solve_after_another(self, route: str, results: dict[str, SearchResult]) -> None:
        """A route may undo what another does, as `restore` undoes DELETE, and then needs that one first."""
        segments = outline(route)
        if "{}" not in segments:
            return
        stem = segments[: segments.index("{}") + 1]
        writes = [
            other
            for other, result in results.items()
            if result.answer and result.ok and result.answer.changes and outline(other)[: len(stem)] == stem
        ]
        shared = Counter({other: len(_common_start(segments, outline(other))) for other in writes if other != route})
        for other, length in shared.most_common(_MOST_GIVEN):
            is_a_sibling = length >= len(segments) - 1 and not self._entries[other].given
            if is_a_sibling and (await self.solve(route, (other,))).given:
                return

    def _makes_a_kind(self, route: str) -> bool:
        return any(route in (kind.create, kind.find) for kind in self._harness.expectations.objects.values())

    def _keys_from(self, search: RequestSearch, result: SearchResult) -> dict[str, Any]:
        call = result.attempt.call
        answer = result.answer
        entry = self._blank[call.route]
        keys: dict[str, Any] = {"params": dict(call.params), "query": dict(call.query), "headers": dict(call.headers)}
        if call.body is not ABSENT:
            keys["body"] = call.body
        if answer is None or not answer.ok:
            if not entry.closed:
                keys["untested"] = self._why_not(result)
            return keys
        keys["given"] = result.given
        # A rule with `when` or `after` asks for some calls only.
        keys["approval"] = answer.was_approved
        if result.attempt.by != CALLER:
            keys["by"] = result.attempt.by
        if entry.writes and not entry.closed:
            keys["effect"] = _effect_of(answer)
            if call.method == "PUT" and self._makes_a_kind(call.route) and MARK not in repr(call):
                # The next run makes the object with this very request, so sending it again changes nothing.
                keys["effect"] = False
        if not search.fits_the_schema(answer.call):
            reason = "the request that succeeds is not one that its schema, or `headers.request`, lets a tool send"
            keys["skip"] = dict.fromkeys(("tool", "call_api", "read_api", "python"), reason)
        return keys

    def _why_not(self, result: SearchResult) -> str:
        if result.answer is None:
            return "it names an object that the caller lacks."
        said = " ".join(without_secrets(result.answer.reply.text, self._harness.actors.secrets()).split())
        return f"the draft's best got {said[:160]}."


def _effect_of(answer: Answer) -> tuple[str, ...] | bool:
    return tuple(change.name for change in answer.changes) or False


def _common_start(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    pairs = list(zip(first, second, strict=False))
    end = next((index for index, (ours, theirs) in enumerate(pairs) if ours != theirs), len(pairs))
    return first[:end]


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
