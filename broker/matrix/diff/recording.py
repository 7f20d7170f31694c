"""Makes the record of authority from a broker whose policy is in force."""

from importlib.metadata import version
from typing import Any, Literal

from broker.app import Broker
from broker.config.tools import ToolSpec
from broker.core.request import PLACEHOLDER
from broker.core.rules import Rule, RuleSpec
from broker.gate.bulk import item_reads
from broker.matrix.diff.authority import FORMAT, Authority, HandlerIdentity, OfferedTool, OpenRoute
from broker.matrix.diff.code_graph import CodeGraph
from broker.matrix.diff.descriptions import RouteDescriber, RouteDescription
from broker.matrix.diff.guards import GuardReader
from broker.matrix.diff.handlers import SourceReader, defined_names, modules_of, serving_functions, source_digests
from broker.matrix.diff.overlaps import Overlaps, placeholders_of
from broker.matrix.diff.recorded_settings import concealed, overridden_settings, settings_in_force, written_settings
from broker.product.routes import RouteInfo
from broker.tools.headers import argument_of, is_brokers
from broker.tools.tool import Tool

_BUILT_IN = HandlerIdentity(name="the broker", code="")
_OPEN_TO_ANYONE = RuleSpec(public=True)


def record_authority(broker: Broker, target: str | None) -> Authority:
    """`target` is the MODULE:APP that the broker came from."""
    recorder = _AuthorityRecorder(broker)
    routes = recorder.routes()
    sources = {}
    if any(route and route.unseen for route in routes.values()):
        sources = source_digests(recorder.unseen_modules | {(target or "").partition(":")[0]})
    return Authority(
        format=FORMAT,
        version=version("tool-broker"),
        settings=settings_in_force(broker),
        written_settings=written_settings(broker),
        overridden_settings=overridden_settings(broker),
        routes=routes,
        families=sorted(broker.services.rulebook().families),
        tools={name: recorder.tool(tool) for name, tool in broker.services.tools.catalogue.tools.items()},
        schemas=recorder.describer.table.schemas,
        code=recorder.graph.units(),
        definitions=defined_names(),
        sources=sources,
    )


class _AuthorityRecorder:
    def __init__(self, broker: Broker) -> None:
        self._services = broker.services
        self._rulebook = broker.services.rulebook()
        self._reader = SourceReader()
        self.graph = CodeGraph(self._reader)
        self._guards = GuardReader(self._reader, self.graph)
        self._overlaps = Overlaps(broker.services.product.table)
        opened = [rule for rule in self._rulebook.rules.values() if not rule.spec.non_delegable]
        self.describer = RouteDescriber(broker, opened, self._reader)
        self.unseen_modules = {type(broker.product).__module__}

    def routes(self) -> dict[str, OpenRoute | None]:
        builtin = self._services.builtin.routes
        # A route that stands for all of an upstream's tools is recorded through its rules.
        names = [name for name in self._rulebook.routes if not (name in builtin and builtin[name].resolve)]
        routes: dict[str, OpenRoute | None] = {}
        for name in sorted({*names, *(rule.route for rule in self._rulebook.every())}):
            rule = self._rulebook.rule_of(name)
            if name in builtin and builtin[name].access == "anyone":
                rule = Rule(name, _OPEN_TO_ANYONE, "built in")
            routes[name] = None
            if rule and not rule.spec.non_delegable:
                routes[name] = self._open_route(rule)
        return routes

    def _open_route(self, rule: Rule) -> OpenRoute:
        builtin = self._services.builtin.routes.get(rule.route)
        description = self.describer.describe(rule)
        placeholders: dict[str, str] = {}
        handler: HandlerIdentity | None = _BUILT_IN
        functions = []
        guards = []
        overtaken_by = {}
        unseen = None
        if builtin:
            if builtin.has_steps:
                handler = self._reader.identity([builtin.endpoint])
                functions = serving_functions([builtin.endpoint], [])
        elif not self._rulebook.family_of(rule.route):
            route = self._rulebook.routes[rule.route]
            handler = self._reader.identity(route.handlers) if route.handlers else None
            declared = self.describer.declarations[rule.route]
            functions = serving_functions(route.handlers, declared.methods)
            guards = self._guards.guards(declared, route.handlers)
            placeholders = placeholders_of(route)
            described = description.inputs.get("path", {}).get("properties", {})
            schemas = {name: self.describer.resolved(schema) for name, schema in described.items()}
            overtaken_by = self._overlaps.overtaking(route, schemas)
            unseen = self._unseen(rule, route, description)
            if unseen:
                self.unseen_modules |= modules_of(route.handlers)
        return OpenRoute(
            rule=self._rule_in_force(rule),
            shown_objects=self._shown_objects(rule),
            placeholders=placeholders,
            handler=handler,
            handler_unit=self.graph.add("checks", functions),
            guards=guards,
            overtaken_by=overtaken_by,
            security=description.security,
            inputs=description.inputs,
            answers=description.answers,
            answer_options=description.answer_options,
            unseen=unseen,
        )

    def _rule_in_force(self, rule: Rule) -> dict[str, Any]:
        keys = rule.spec.model_dump(mode="json")
        keys["base"] = rule.base
        keys["subjects"] = None if rule.subjects is None else sorted(rule.subjects)
        if rule.write:
            # Closing the GET on the same pattern takes away this rule's default `check`.
            keys["check"] = self._rulebook.check_of(rule)
        return keys

    def _shown_objects(self, rule: Rule) -> list[str]:
        if rule.spec.approval is None or rule.spec.approval.terms:
            return []
        return sorted(read.route for read in (*self._rulebook.reads_above(rule), *item_reads(rule, self._rulebook)))

    def _unseen(
        self, rule: Rule, route: RouteInfo, description: RouteDescription
    ) -> Literal["routes", "inputs"] | None:
        if route.opaque:
            return "routes"
        if not route.handlers:
            # The app's own router may give /users/export to another handler than the one for /users/{name}.
            described = description.inputs.get("path", {}).get("properties", {})
            for name in PLACEHOLDER.findall(rule.pattern):
                if described.get(name, {}).get("type") not in ("integer", ["integer"]):
                    return "routes"
        accept = rule.spec.accept
        if accept and accept.query is not None and (accept.body is not None or rule.method == "GET"):
            return None
        if rule.route in self.describer.with_arguments:
            return None
        if not route.handlers:
            return None if description.is_complete else "inputs"
        if description.is_read_raw:
            return "inputs"
        if description.is_complete:
            return None
        return "inputs" if self._reader.takes_input(route.handlers) else None

    def tool(self, tool: Tool) -> OfferedTool:
        if tool.spec is None:
            return OfferedTool(entry={}, definition=tool.definition, own_headers=[])
        entry: dict[str, Any] = tool.spec.model_dump(mode="json") | {"destructive": tool.destructive}
        # A fixed value is never shown to a model, and may be a key.
        entry["fixed"] = {name: concealed(each) for name, each in entry["fixed"].items()}
        return OfferedTool(entry=entry, definition=tool.definition, own_headers=self._own_headers(tool.spec))

    def _own_headers(self, spec: ToolSpec) -> list[str]:
        places: dict[str, object] = {}
        if isinstance(spec.arguments, dict):
            places = {name: schema.get("in") for name, schema in spec.arguments.items()}
        else:
            operation = self.describer.operation(spec.route)
            if operation:
                places = {each.name: each.location for each in operation.parameters}
        arguments = self._services.settings.headers.request
        names = [name for name, place in places.items() if place in ("header", "cookie")]
        return sorted(name for name in names if not (is_brokers(name) or argument_of(name, arguments)))
