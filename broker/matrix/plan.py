"""Which cells there are: each route of the expectations, by each way in, under each case."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial

from broker.config.files import PolicyError
from broker.core.model import did_you_mean
from broker.core.request import PLACEHOLDER
from broker.matrix import cases
from broker.matrix.builtin import BUILT_IN
from broker.matrix.cases import Script
from broker.matrix.changed_header import changed_header
from broker.matrix.changed_object import changed_object
from broker.matrix.expectations import Case
from broker.matrix.harness import Harness
from broker.matrix.ways import Way

ALLOWED = "allowed"
_OF_THE_CREDENTIAL = ("anonymous", "revoked", "expired")
_OF_THE_PRODUCT = ("wrong-organization", "foreign-object", "removed-member", "lowered-role")
_OF_THE_TERMS = ("changed-payload", "changed-audience", "changed-attachment")
_BASE = ("read", "write")
STANDARD_CASES = (
    *(ALLOWED, *_OF_THE_CREDENTIAL, *_OF_THE_PRODUCT, "missing-base-ability", "missing-family-ability"),
    *("write-as-read", "non-delegable", "unlisted", "other-spellings", "forged-headers", "interrupted"),
    *(f"approval-{how}" for how in ("missing", "invented", "asserted", "foreign", "expired", "reused")),
    *_OF_THE_TERMS,
    *("changed-header", "changed-object"),
)

Scripts = dict[str, Script | str]
"""For each case, its script or the reason why it cannot apply."""


@dataclass(frozen=True)
class PlannedCell:
    route: str
    way: Way
    case: str
    script: Script | str
    redefined: bool = False
    """The user has written a case of their own under this standard name."""


def plan(harness: Harness) -> list[PlannedCell]:
    """Raises PolicyError for an expectation that could not be tested as it is written."""
    _check(harness)
    return [cell for route in harness.expectations.routes for cell in _RoutePlan(harness, route).cells()]


def _check(harness: Harness) -> None:
    written, gate = harness.expectations, harness.broker.gate
    served = gate.rulebook().routes.keys() | harness.broker.policy.rules.keys() | harness.stage.discovered
    for route, entry in written.routes.items():
        origin = written.origins.get(("routes", route), "built in")
        if route not in served and not harness.broker.services.tools.discovered_name_at(route):
            raise PolicyError(origin, f"no route {route}{did_you_mean(route, served)}")
        known = written.values.keys() | harness.stage.values.keys() | entry.params.keys()
        for name in () if entry.closed else set(PLACEHOLDER.findall(route)) - known:
            raise PolicyError(origin, f"{{{name}}} has no value; give it one in `values`, or in this route's `params`")
        for name in set(entry.given) - harness.stage.changes.keys():
            raise PolicyError(origin, f"`given`: the fixture has no stage.case({name!r})")
    names = served | harness.broker.services.tools.catalogue.tools.keys()
    for name in written.waivers.keys() - names:
        raise PolicyError(written.origins["waivers", name], f"no route or tool {name}{did_you_mean(name, names)}")
    taken = {name for entry in written.routes.values() for name in entry.cases} | BUILT_IN.cases.keys()
    for name, case in written.cases.items():
        if name not in taken and not case.routes:
            fix = did_you_mean(name, taken) or "; give it `routes`, or name it in a route's `cases`"
            raise PolicyError(written.origins["cases", name], f"no route takes the case `{name}`{fix}")


class _RoutePlan:
    def __init__(self, harness: Harness, route: str) -> None:
        self.harness, self.route, self.entry = harness, route, harness.expectations.routes[route]
        self.params = PLACEHOLDER.findall(route)

    def cells(self) -> Iterator[PlannedCell]:
        scripts = self._closed() if self.entry.closed else self._open()
        skipped = {str(path): reason for path, reason in self.entry.skip.items()}
        for way, skip_reason in self._ways():
            skip_reason = skip_reason or skipped.get(way.path, "")
            if way.path == "read_api" and self.entry.writes:
                script = partial(cases.refusal, cases.through_read_api)
                yield PlannedCell(self.route, way, "write-as-read", skip_reason or script)
                continue
            for name, each in scripts.items():
                yield PlannedCell(self.route, way, name, skip_reason or each, self._redefines(name))

    def _ways(self) -> Iterator[tuple[Way, str]]:
        """Each way in, and what keeps it from reaching this route."""
        broker, (method, _, pattern) = self.harness.broker, self.route.partition(" ")
        tools = [
            name for name, t in broker.services.tools.catalogue.tools.items() if t.rule and t.rule.route == self.route
        ]
        tools += filter(None, [broker.services.tools.discovered_name_at(self.route)])
        generic = ""
        if not f"{pattern}/".startswith(f"{broker.settings.api_root}/"):
            generic = "the generic tools reach only what is under the API root"
        elif method in ("HEAD", "OPTIONS"):
            generic = f"the generic tools do not send {method}"
        yield from ((Way("tool", name), "") for name in tools)
        if not tools:
            yield Way("tool"), "no named tool has this route"
        yield Way("call_api", "call_api"), generic
        yield Way("read_api", "read_api"), generic
        yield Way("python", tools[0] if tools else "call_api"), "" if tools else generic
        yield Way("rest"), ""

    def _closed(self) -> Scripts:
        refused = partial(cases.refusal, cases.closed)
        return {
            "non-delegable" if self.entry.closed == "non_delegable" else "unlisted": refused,
            "other-spellings": partial(cases.other_spellings, cases.closed),
            "forged-headers": partial(cases.forged_headers, [refused]),
        }

    def _open(self) -> Scripts:
        entry, needs = self.entry, self.entry.needs or ()
        scripts: Scripts = {ALLOWED: cases.allowed}
        scripts |= {name: self._defined(name) for name in (*_OF_THE_CREDENTIAL, *_OF_THE_PRODUCT)}
        scripts["missing-base-ability"] = self._lacking([each for each in needs if each in _BASE], "base")
        scripts["missing-family-ability"] = self._lacking([each for each in needs if each not in _BASE], "family")
        if entry.approval:
            scripts |= self._approvals()
        if entry.writes:
            scripts["interrupted"] = cases.interrupted
            scripts |= self._standard_unless_redefined(
                "changed-header", partial(changed_header, self._case("changed-header"))
            )
        refusals = ("anonymous", "wrong-organization", "foreign-object", "missing-base-ability", "approval-missing")
        forgeable = [script for name in refusals if callable(script := scripts.get(name))]
        scripts["forged-headers"] = partial(cases.forged_headers, forgeable) if forgeable else "nothing is refused"
        scripts["other-spellings"] = self._spellings()
        for name, case in (self.harness.expectations.cases | entry.cases).items():
            if name in entry.cases and case.skip:
                scripts[name] = case.skip
            elif name not in scripts and (name in entry.cases or self._in_scope(case)):
                scripts[name] = self._defined(name)
        return scripts

    def _approvals(self) -> Scripts:
        foreign, named = self._case("approval-foreign"), self.entry.cases
        skip_reason = foreign.skip or (
            foreign.by not in self.harness.stage.actors and f"the fixture has no `{foreign.by}`"
        )
        return {
            "approval-missing": partial(cases.refusal, cases.unapproved),
            "approval-invented": cases.approval_invented,
            "approval-asserted": cases.approval_asserted,
            "approval-foreign": skip_reason or partial(cases.approval_foreign, foreign),
            "approval-expired": cases.approval_expired,
            "approval-reused": cases.approval_reused,
            **{name: self._defined(name) if name in named else f"the route names no {name}" for name in _OF_THE_TERMS},
            **self._standard_unless_redefined("changed-object", changed_object),
        }

    def _standard_unless_redefined(self, name: str, script: Script) -> Scripts:
        """A case that needs no entry, and gives way to one that says what it expects."""
        if self._redefines(name):
            return {}
        case = self._case(name)
        if case.routes and name not in self.entry.cases and not self._in_scope(case):
            # An entry for other routes leaves this one with the standard case.
            return {name: script}
        return {name: case.skip or script}

    def _redefines(self, name: str) -> bool:
        if name not in ("changed-header", "changed-object"):
            return False
        case = self._case(name)
        return bool(case.expect) and (name in self.entry.cases or self._in_scope(case))

    def _lacking(self, abilities: list[str], kind: str) -> Script | str:
        if not abilities:
            return f"the route needs no {kind} ability"
        if not self.harness.actors.can_narrow:
            return "the caller has one token, whose abilities cannot be narrowed"
        return partial(cases.each, [partial(cases.refusal, partial(cases.lacking, each)) for each in abilities])

    def _spellings(self) -> Script | str:
        """Of a request that the gate refuses, or failing that one that the product does."""
        if self.entry.needs and self.harness.actors.can_narrow:
            return partial(cases.other_spellings, partial(cases.lacking, self.entry.needs[0]))
        for name in ("foreign-object", "wrong-organization"):
            case = self._narrowed(self._case(name))
            if callable(self._defined(name)) and (case.by or case.params) and "ok" not in case.expect:
                return partial(cases.other_spellings, partial(cases.altered, case))
        return "nothing is refused to a caller with a live token"

    def _case(self, name: str) -> Case:
        """The route's word, over the file's, over the standard one."""
        case = BUILT_IN.cases.get(name)
        shared = name in _OF_THE_CREDENTIAL or self.route not in self.harness.built_in
        for layer in (self.harness.expectations.cases if shared else {}, self.entry.cases):
            case = layer[name].over(case) if name in layer else case
        case = case or Case()
        return case.model_copy(update={"by": name}) if not case.by and name in self.harness.stage.actors else case

    def _narrowed(self, case: Case) -> Case:
        return case.model_copy(update={"params": {k: v for k, v in case.params.items() if k in self.params}})

    def _in_scope(self, case: Case) -> bool:
        return self.route not in self.harness.built_in and any(fnmatchcase(self.route, each) for each in case.routes)

    def _defined(self, name: str) -> Script | str:
        case = self._case(name)
        if name == "foreign-object" and (untried := self._untried(case)):
            return partial(
                cases.unwritten, f"{{{untried[0]}}} has no foreign value; give the case one, or `skip` it here"
            )
        if reason := case.skip or (name not in self.entry.cases and self._out_of_reach(name, case)):
            return reason
        self._check(name, case)
        # Each placeholder alone, since a handler may check one and forget the next; then all of them together.
        params = self._narrowed(case).params
        variants = [*([{key: params[key]} for key in params] if len(params) > 1 else []), params]
        scripts = [partial(cases.changed, name, case.model_copy(update={"params": each})) for each in variants]
        if name == "foreign-object" and params and self.route not in self.harness.built_in:
            return partial(cases.of_a_real_object, self._as_its_owner(case), partial(cases.each, scripts))
        return partial(cases.each, scripts)

    def _as_its_owner(self, case: Case) -> Case | None:
        """None if the path would still name the caller's organization."""
        theirs = self._narrowed(case.model_copy(update={"params": case.owner | case.params}))
        return theirs if len(theirs.params) == len(self.params) else None

    def _untried(self, case: Case) -> list[str]:
        """Placeholders that a case written for other routes would pass over, and with them a forgotten check."""
        if case.skip or not case.params or self.entry.public or "foreign-object" in self.entry.cases:
            return []
        objects = self.params[1:] if callable(self._defined("wrong-organization")) else self.params
        return [name for name in objects if name not in case.params]

    def _out_of_reach(self, name: str, case: Case) -> str:
        if name in _OF_THE_PRODUCT and self.route in self.harness.built_in:
            return "the broker's own route shows a person only what is theirs"
        if name in _OF_THE_PRODUCT and self.entry.public:
            return "the route is public"
        if case.routes and not self._in_scope(case):
            return f"the case is for {', '.join(case.routes)}"
        if case.params and not case.params.keys() & self.params:
            return f"the path has no {' or '.join(f'{{{each}}}' for each in case.params)}"
        return "the route only reads" if name == "lowered-role" and not self.entry.writes else ""

    def _check(self, name: str, case: Case) -> None:
        stage, origins = self.harness.stage, self.harness.expectations.origins
        on_route = origins.get(("routes", self.route), "built in")
        origin = on_route if name in self.entry.cases else origins.get(("cases", name), f"{stage.policies}/matrix.yaml")
        alters = case.params or case.query or case.headers or case.has_body
        if not (alters or case.by or name in stage.changes or name == "anonymous"):
            ways = f"give it `by` or a part of the request, or add stage.case({name!r}) to the fixture"
            raise PolicyError(origin, f"the case `{name}` changes nothing; {ways}; or write why not, as `skip`")
        if case.by and case.by not in stage.actors:
            raise PolicyError(origin, f"the fixture has no actor `{case.by}`{did_you_mean(case.by, stage.actors)}")
        if not case.expect:
            raise PolicyError(origin, f"the case `{name}` needs `expect`, such as 404 or argument_denied")
