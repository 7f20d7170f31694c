"""What can be said of a policy and its app with no fixture. To add a finding, add a function to FINDERS."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from broker.app import Broker
from broker.core.rules import Rule


@dataclass(frozen=True)
class Finding:
    """A fault fails `broker check`. A note is for a reviewer to weigh."""

    level: Literal["fault", "note"]
    text: str


def product_rules(broker: Broker) -> list[Rule]:
    """Those that open one of the product's routes."""
    gate = broker.gate
    rules = gate.rulebook.rules.values()
    return [rule for rule in rules if rule.route not in gate.own.routes and not rule.spec.non_delegable]


def unlisted_routes(broker: Broker) -> Iterator[Finding]:
    rulebook, sources = broker.gate.rulebook, {each.route for each in broker.toolbox.upstreams.sources.values()}
    for name, route in rulebook.routes.items():
        if name not in rulebook.rules and not route.opaque and name not in sources:
            yield Finding("note", f"{name} is unlisted, so delegated credentials are refused it.")


def whole_upstreams(broker: Broker) -> Iterator[Finding]:
    for source in broker.toolbox.upstreams.sources.values():
        rules = broker.gate.rulebook.upstream[source.path]
        if not rules:
            yield Finding("note", f"The upstream {source.name} has no rule, so none of its tools can be called.")
        elif (whole := rules.get("*")) and not whole.spec.non_delegable:
            kind = "write" if whole.write else "read, with no ledger"
            yield Finding(
                "note", f"{whole.origin}: any tool that {source.name} adds is opened unreviewed, as a {kind}."
            )


def opaque_mounts(broker: Broker) -> Iterator[Finding]:
    opened = {rule.route for rule in product_rules(broker)}
    mounts: dict[str, list[str]] = {}
    for name, route in broker.gate.rulebook.routes.items():
        if route.opaque:
            mounts.setdefault(route.pattern, []).extend([route.method] if name in opened else [])
    for pattern, methods in mounts.items():
        reach = f"one rule opens all of it to {', '.join(methods)}" if methods else "no rule opens it"
        yield Finding("note", f"{pattern} is an opaque mount: the broker cannot see the routes inside, and {reach}.")


def public_writes(broker: Broker) -> Iterator[Finding]:
    for rule in broker.policy.rules.values():
        if rule.spec.public and rule.write:
            fix = "Remove `public`, or set `base: read` if it only reads"
            yield Finding(
                "fault", f"{rule.origin}: {rule.route} is a public write: a read-only token can use it. {fix}."
            )


def unreachable_tools(broker: Broker) -> Iterator[Finding]:
    declared = broker.settings.abilities.keys()
    for name, tool in broker.toolbox.catalogue.tools.items():
        if (rule := tool.rule) is None:
            continue
        if rule.spec.non_delegable or rule.subjects == frozenset():
            yield Finding("fault", f"{rule.origin}: no ability reaches the tool {name}: nobody may call {rule.route}.")
        elif declared and (unknown := sorted(rule.needs - declared - {"read", "write"})):
            cause = f"it needs `{unknown[0]}`, which is not among the `abilities` in broker.yaml"
            yield Finding("fault", f"{rule.origin}: no declared ability reaches the tool {name}: {cause}.")


def blind_approvals(broker: Broker) -> Iterator[Finding]:
    for rule in broker.policy.rules.values():
        if rule.spec.approval is None or rule.spec.approval.terms:
            continue
        if rule.spec.sensitive:
            cause = "is sensitive and its approval has no `terms`, so a person approves a body that is not shown"
            yield Finding("note", f"{rule.origin}: {rule.route} {cause}.")
        if not broker.gate.rulebook.check_of(rule):
            cause = "has neither `terms` nor a `check`, so approval is asked for before the product has had its say"
            yield Finding("note", f"{rule.origin}: {rule.route} {cause}.")


def ungoverned(broker: Broker) -> list[str]:
    """What the identity settings leave outside the gate."""
    if broker.settings.governs == "mcp-only":
        return [
            "`governs: mcp-only`: direct REST is not governed. Whoever holds a token can use it there under no rule.",
            "`governs: mcp-only`: no token counts as a person's, so only the console's own sign-in or an operator "
            "can approve.",
        ]
    return [
        "A person's own sign-in passes to the product ungoverned, as does a credential that authentication does not "
        "read, unless it is a Bearer token."
    ]


def identity(broker: Broker) -> Iterator[Finding]:
    return (Finding("note", text) for text in ungoverned(broker))


FINDERS: list[Callable[[Broker], Iterator[Finding]]] = [
    public_writes,
    unreachable_tools,
    blind_approvals,
    unlisted_routes,
    opaque_mounts,
    whole_upstreams,
    identity,
]


def findings(broker: Broker) -> list[Finding]:
    return [finding for finder in FINDERS for finding in finder(broker)]
