"""Plans the cells: one for each route in the expectations, each way in, and each case."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial

from broker.config.files import PolicyError
from broker.core.model import did_you_mean
from broker.core.request import PLACEHOLDER
from broker.matrix import cases
from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.builtin import BUILT_IN
from broker.matrix.case_run import ANY_REFUSAL
from broker.matrix.cases import Script
from broker.matrix.changed_header import changed_header
from broker.matrix.changed_object import changed_object
from broker.matrix.expectations import Case
from broker.matrix.features.linked import NO_REVOCATION
from broker.matrix.features.planner import FEATURE_CASES, FeaturePlanner
from broker.matrix.harness import Harness
from broker.matrix.values import STRANGER, ObjectReference
from broker.matrix.waivers import is_for_a_finding
from broker.matrix.ways import Way

ALLOWED = "allowed"
_CREDENTIAL_CASES = ("anonymous", "revoked", "expired")
_PRODUCT_CASES = ("wrong-organization", "foreign-object", "removed-member", "lowered-role")
_TERMS_CASES = ("changed-payload", "changed-audience", "changed-attachment")
_BASE = ("read", "write")
STANDARD_CASES = (
    ALLOWED,
    *_CREDENTIAL_CASES,
    *_PRODUCT_CASES,
    "missing-base-ability",
    "missing-family-ability",
    "write-as-read",
    "non-delegable",
    "unlisted",
    "other-spellings",
    "forged-headers",
    "interrupted",
    "approval-missing",
    "approval-invented",
    "approval-asserted",
    "approval-foreign",
    "approval-expired",
    "approval-reused",
    *_TERMS_CASES,
    "changed-header",
    "changed-object",
    *FEATURE_CASES,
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


def plan(harness: Harness, features: FeaturePlanner) -> list[PlannedCell]:
    """Raises PolicyError for an expectation that could not be tested as it is written."""
    _check(harness)
    return [cell for route in harness.expectations.routes for cell in _RoutePlan(harness, route, features).cells()]


def _check(harness: Harness) -> None:
    written = harness.expectations
    broker = harness.broker
    served = broker.services.rulebook().routes.keys() | broker.policy.rules.keys() | harness.stage.discovered
    for route, entry in written.routes.items():
        origin = written.origins.get(("routes", route), "built in")
        if route not in served and not harness.broker.services.tools.discovered_name_at(route):
            raise PolicyError(origin, f"no route {route}{did_you_mean(route, served)}")
        known = written.values.keys() | harness.stage.values.keys() | entry.params.keys()
        unfilled = [name for name in PLACEHOLDER.findall(route) if name not in known]
        if unfilled and not entry.closed and not entry.untested:
            fix = "give it one in `values`, or in this route's `params`"
            raise PolicyError(origin, f"{{{unfilled[0]}}} has no value; {fix}")
    names = served | harness.broker.services.tools.catalogue.tools.keys()
    for name in written.waivers:
        if name not in names and not is_for_a_finding(name):
            raise PolicyError(written.origins["waivers", name], f"no route or tool {name}{did_you_mean(name, names)}")
    taken = {name for entry in written.routes.values() for name in entry.cases} | BUILT_IN.cases.keys()
    for name, case in written.cases.items():
        if name not in taken and name not in FEATURE_CASES and not case.routes:
            fix = did_you_mean(name, taken) or "; give it `routes`, or name it in a route's `cases`"
            raise PolicyError(written.origins["cases", name], f"no route takes the case `{name}`{fix}")


class _RoutePlan:
    """Plans the cells of one route."""

    def __init__(self, harness: Harness, route: str, features: FeaturePlanner) -> None:
        self.harness = harness
        self.features = features
        self.route = route
        self.entry = harness.expectations.routes[route]
        self.params = PLACEHOLDER.findall(route)
        self.caller = self.entry.by or CALLER

    def cells(self) -> Iterator[PlannedCell]:
        if self.entry.untested and not self.entry.closed:
            return
        scripts = self._closed() if self.entry.closed else self._open()
        skipped = {str(path): reason for path, reason in self.entry.skip.items()}
        ways = {way: unreachable or skipped.get(way.path, "") for way, unreachable in self._ways()}
        reachable = [way for way in ways if not ways[way] and not (way.path == "read_api" and self.entry.writes)]
        for way, skip_reason in ways.items():
            if way.path == "read_api" and self.entry.writes:
                script = partial(cases.refusal, cases.through_read_api)
                yield PlannedCell(self.route, way, "write-as-read", skip_reason or script)
                continue
            for name, each in scripts.items():
                redefined = self._redefines(name)
                if redefined or self.features.takes(name, self.route, way, reachable):
                    yield PlannedCell(self.route, way, name, skip_reason or each, redefined=redefined)

    def _ways(self) -> Iterator[tuple[Way, str]]:
        """Yields each way in, with the reason why it cannot reach this route. The reason is empty if it can."""
        broker = self.harness.broker
        method, _, pattern = self.route.partition(" ")
        named = broker.services.tools.catalogue.tools
        tools = [name for name, tool in named.items() if tool.rule and tool.rule.route == self.route]
        discovered = broker.services.tools.discovered_name_at(self.route)
        if discovered:
            tools.append(discovered)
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
        if "authorization" not in self.harness.stage.credential_headers(self.harness.actors.token(CALLER)):
            yield Way("python", "call_api"), "a Python call takes a credential only as Authorization"
        elif tools:
            yield Way("python", tools[0]), ""
        else:
            yield Way("python", "call_api"), generic
        if self.harness.stage.serves_rest or broker.services.builtin.serves(pattern):
            yield Way("rest"), ""
        else:
            yield Way("rest"), "the sidecar is no proxy, so no direct request reaches the product through it"

    def _closed(self) -> Scripts:
        refused = partial(cases.refusal, cases.closed)
        return {
            "non-delegable" if self.entry.closed == "non_delegable" else "unlisted": refused,
            "other-spellings": partial(cases.other_spellings, cases.closed),
            "forged-headers": partial(cases.forged_headers, [refused]),
        }

    def _open(self) -> Scripts:
        entry = self.entry
        needs = entry.needs or ()
        scripts: Scripts = {ALLOWED: cases.allowed}
        scripts |= {name: self._defined(name) for name in (*_CREDENTIAL_CASES, *_PRODUCT_CASES)}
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
        forgeable = [script for script in map(scripts.get, refusals) if callable(script)]
        if forgeable:
            scripts["forged-headers"] = partial(cases.forged_headers, forgeable)
        else:
            scripts["forged-headers"] = "nothing is refused"
        scripts["other-spellings"] = self._spellings()
        for name, script in self.features.scripts(self.route).items():
            scripts |= self._standard_unless_redefined(name, script)
        for name, case in (self.harness.expectations.cases | entry.cases).items():
            if name in entry.cases and case.skip:
                scripts[name] = case.skip
            elif name not in scripts and (name in entry.cases or self._in_scope(case)):
                scripts[name] = self._defined(name)
        return scripts

    def _approvals(self) -> Scripts:
        foreign = self._case("approval-foreign")
        named = self.entry.cases
        skip_reason = foreign.skip
        if not skip_reason and foreign.by not in self.harness.stage.actors:
            skip_reason = f"the fixture has no `{foreign.by}`"
        if not skip_reason and (foreign.by == self.caller or foreign.by in self.entry.refuses):
            skip_reason = "no second actor may make the call"
        return {
            "approval-missing": partial(cases.refusal, cases.unapproved),
            "approval-invented": cases.approval_invented,
            "approval-asserted": cases.approval_asserted,
            "approval-foreign": skip_reason or partial(cases.approval_foreign, foreign),
            "approval-expired": cases.approval_expired,
            "approval-reused": cases.approval_reused,
            **{name: self._defined(name) if name in named else f"the route names no {name}" for name in _TERMS_CASES},
            **self._standard_unless_redefined("changed-object", changed_object),
        }

    def _standard_unless_redefined(self, name: str, script: Script) -> Scripts:
        """Plans a case that needs no entry in matrix.yaml. An entry of that name with `expect` replaces it."""
        if self._redefines(name):
            return {}
        case = self._case(name)
        if case.routes and name not in self.entry.cases and not self._in_scope(case):
            # An entry for other routes leaves this one with the standard case.
            return {name: script}
        return {name: case.skip or script}

    def _redefines(self, name: str) -> bool:
        if name not in ("changed-header", "changed-object", *FEATURE_CASES):
            return False
        case = self._case(name)
        return bool(case.expect) and (name in self.entry.cases or self._in_scope(case))

    def _lacking(self, abilities: list[str], kind: str) -> Script | str:
        if not abilities:
            return f"the route needs no {kind} ability"
        if not self.harness.actors.can_narrow(self.caller):
            return "the caller has one token, whose abilities cannot be narrowed"
        return partial(cases.run_each, [partial(cases.refusal, partial(cases.lacking, each)) for each in abilities])

    def _spellings(self) -> Script | str:
        """Plans other spellings of a request that the gate refuses or, if there is none, that the product refuses."""
        if self.entry.needs and self.harness.actors.can_narrow(self.caller):
            return partial(cases.other_spellings, partial(cases.lacking, self.entry.needs[0]))
        for name in ("foreign-object", "wrong-organization"):
            case = self._narrowed(self._case(name))
            if callable(self._defined(name)) and (case.by or case.params) and "ok" not in case.expect:
                return partial(cases.other_spellings, partial(cases.altered, case))
        return "nothing is refused to a caller with a live token"

    def _case(self, name: str) -> Case:
        """Merges three layers: the standard case, then the file's shared case, then the route's."""
        case = BUILT_IN.cases.get(name)
        layers = [self.entry.cases]
        if name in _CREDENTIAL_CASES or self.route not in self.harness.built_in:
            layers.insert(0, self.harness.expectations.cases)
        for layer in layers:
            if name in layer:
                case = layer[name].over(case)
        case = case or Case()
        if name in _PRODUCT_CASES and not case.model_fields_set - {"when"} and self._is_left_to_probes(name):
            return self._from_refusals(name)
        if not case.by and name in self.harness.stage.actors:
            return case.model_copy(update={"by": name})
        return case

    def _is_left_to_probes(self, name: str) -> bool:
        stage = self.harness.stage
        is_in_the_fixture = name in stage.changes or name in stage.actors
        has_objects = bool(self.harness.expectations.objects)
        return has_objects and not is_in_the_fixture and self.route not in self.harness.built_in

    def _from_refusals(self, name: str) -> Case:
        """With `objects`, a case that nobody wrote repeats by every way in what the handler is known to refuse."""
        refused = [probe for probe, status in self.entry.refuses.items() if status.startswith("4")]
        params = {}
        for placeholder, value in self.entry.params.items():
            reference = ObjectReference.of(value)
            if reference and f"path.{placeholder}" in refused and OUTSIDER in self.harness.holdings[reference.kind]:
                params[placeholder] = str(replace(reference, actor=STRANGER))
        if name == "foreign-object" and params:
            return Case.model_validate({"params": params, "expect": ANY_REFUSAL})
        if name == "wrong-organization" and OUTSIDER in refused:
            return Case(by=OUTSIDER, expect=(ANY_REFUSAL,))
        return Case(skip="the route's `refuses` has no such request")

    def _narrowed(self, case: Case) -> Case:
        """Drops the case's `params` that this route's path does not have."""
        return case.model_copy(update={"params": {k: v for k, v in case.params.items() if k in self.params}})

    def _in_scope(self, case: Case) -> bool:
        return self.route not in self.harness.built_in and any(fnmatchcase(self.route, each) for each in case.routes)

    def _defined(self, name: str) -> Script | str:
        case = self._case(name)
        untried = self._untried(case) if name == "foreign-object" else []
        if untried:
            reason = f"{{{untried[0]}}} has no foreign value; give the case one, or `skip` it here"
            return partial(cases.fail, reason)
        if case.skip:
            return case.skip
        out_of_reach = self._out_of_reach(name, case)
        if out_of_reach and name not in self.entry.cases:
            return out_of_reach
        self._check(name, case)
        params = self._narrowed(case).params
        variants = [params]
        if len(params) > 1:
            # A handler may check one placeholder and forget the next, so each is first tried alone.
            variants = [{key: value} for key, value in params.items()] + variants
        scripts = [partial(cases.changed, name, case.model_copy(update={"params": each})) for each in variants]
        names_a_held_object = any(map(ObjectReference.of, params.values()))
        if name == "foreign-object" and params and self.route not in self.harness.built_in and not names_a_held_object:
            return partial(cases.of_a_real_object, self._as_its_owner(case), partial(cases.run_each, scripts))
        return partial(cases.run_each, scripts)

    def _as_its_owner(self, case: Case) -> Case | None:
        """Returns the request as its owner would make it, or None if it would still name the caller's organization."""
        theirs = self._narrowed(case.model_copy(update={"params": case.owner | case.params}))
        return theirs if len(theirs.params) == len(self.params) else None

    def _untried(self, case: Case) -> list[str]:
        """Returns the placeholders that a shared case has no value for. A forgotten check on one would go unnoticed."""
        if case.skip or not case.params or self.entry.public or "foreign-object" in self.entry.cases:
            return []
        if any(map(ObjectReference.of, case.params.values())):
            # The probes try each placeholder, and name any that they cannot.
            return []
        objects = self.params
        if callable(self._defined("wrong-organization")):
            # The first placeholder is the organization, which that case covers.
            objects = objects[1:]
        return [name for name in objects if name not in case.params]

    def _out_of_reach(self, name: str, case: Case) -> str:
        """Returns the reason why a shared case does not apply to this route, or an empty string if it does."""
        if name in _PRODUCT_CASES and self.route in self.harness.built_in:
            return "the broker's own route shows a person only what is theirs"
        if name in _PRODUCT_CASES and self.entry.public:
            return "the route is public"
        if name in ("revoked", "expired", "removed-member", "lowered-role") and self.caller != CALLER:
            return "the case changes the caller, and another actor makes this request"
        if name == "revoked" and self.harness.actors.cannot_revoke_at_product:
            return NO_REVOCATION
        if case.routes and not self._in_scope(case):
            return f"the case is for {', '.join(case.routes)}"
        if case.params and not case.params.keys() & self.params:
            return f"the path has no {' or '.join(f'{{{each}}}' for each in case.params)}"
        if name == "lowered-role" and not self.entry.writes:
            return "the route only reads"
        return ""

    def _check(self, name: str, case: Case) -> None:
        stage = self.harness.stage
        origins = self.harness.expectations.origins
        if name in self.entry.cases:
            origin = origins.get(("routes", self.route), "built in")
        else:
            origin = origins.get(("cases", name), f"{stage.policies}/matrix.yaml")
        alters = case.params or case.query or case.headers or case.has_body
        if not (alters or case.by or name in stage.changes or name == "anonymous"):
            ways = f"give it `by` or a part of the request, or add stage.case({name!r}) to the fixture"
            raise PolicyError(origin, f"the case `{name}` changes nothing; {ways}; or write why not, as `skip`")
        if case.by and case.by not in stage.actors:
            raise PolicyError(origin, f"the fixture has no actor `{case.by}`{did_you_mean(case.by, stage.actors)}")
        if not case.expect:
            raise PolicyError(origin, f"the case `{name}` needs `expect`, such as 404 or argument_denied")
