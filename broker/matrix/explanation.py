"""Explains the gate's decision on one request, term by term. The gate decides, and this only puts that in words."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from broker.app import Broker
from broker.core.actor import Actor
from broker.core.outcome import Abort, Outcome
from broker.core.request import ApiRequest
from broker.core.rules import Rule
from broker.gate.request import GateRequest
from broker.matrix.actors import authorization
from broker.product.forwarded import ForwardedContext

# These terms are in the gate's order. Each has its owner, and the refusal codes which mean that it failed.
_CHECKED = (
    ("authenticated, live credential", "authenticate", ("unauthenticated", "authentication_unavailable")),
    ("path has one reading", "gate", ("invalid_arguments",)),
    ("route is listed", "gate", ("unlisted_route",)),
    ("route is delegable", "gate", ("non_delegable",)),
    ("subject is named", "gate", ("subject_denied",)),
    ("abilities", "gate", ("missing_ability",)),
    ("allowed values", "gate", ("argument_denied",)),
)
_URL_SAFE = "/%:@,;=+!$&'()*?"


class Term(NamedTuple):
    name: str
    owner: str
    state: str
    detail: str = ""


@dataclass(frozen=True)
class Explanation:
    route: str | None
    origin: str | None
    terms: list[Term]
    verdict: str


async def explain(broker: Broker, method: str, target: str, body: bytes, who: str | Actor) -> Explanation:
    """`who` is a token, or an actor who is taken to be authenticated."""
    settings = broker.settings
    services = broker.services
    path, _, query = quote("/" + target.removeprefix("/"), safe=_URL_SAFE).partition("?")
    credential = authorization(who) if isinstance(who, str) else None
    forwarded = ForwardedContext.local(
        credential, settings.url or "http://localhost", broker.state, settings.identity.credentials
    )
    scope = forwarded.scope(ApiRequest(method, path, query, body=body or None))
    rulebook = services.rulebook()
    found = rulebook.find(scope)
    rule = rulebook.rule_for(found) if found else None
    refusal = None
    actor = None if isinstance(who, str) else who
    known = None
    try:
        if actor is None:
            known = await services.authentication.identify(scope)
            actor = await services.authentication.confirm(scope, None)
        rule = broker.gate.judge(GateRequest(forwarded, scope, "python", body), actor)
    except Abort as abort:
        refusal = abort.outcome
    terms = [*_checked(refusal, rule, actor, assumed=credential is None), *_later(refusal, rule)]
    verdict = _verdict(refusal, rule)
    if known and not known.delegated:
        verdict += (
            " That is for a Python call: this is no delegated credential, so MCP refuses it and REST skips the gate."
        )
    elif settings.governs == "mcp-only":
        verdict += " Direct REST is governed once MCP has accepted the credential, since `governs` is mcp-only."
    return Explanation(
        route=found.route if found else None, origin=rule.origin if rule else None, terms=terms, verdict=verdict
    )


def _checked(refusal: Outcome | None, rule: Rule | None, actor: Actor | None, *, assumed: bool) -> list[Term]:
    """Returns the terms that the gate can check without running the request."""
    terms = []
    failed = False
    details = _details(rule, actor)
    for name, owner, codes in _CHECKED:
        if refusal and refusal.code in codes:
            terms.append(Term(name, owner, "FAILS", f"{refusal.code}: {refusal.detail}"))
            failed = True
        elif failed:
            terms.append(Term(name, owner, "not reached"))
        else:
            terms.append(Term(name, owner, "holds", details.get(name, "")))
    if assumed:
        terms[0] = terms[0]._replace(state="assumed", detail="")
    return terms


def _details(rule: Rule | None, actor: Actor | None) -> dict[str, str]:
    details = {}
    if actor:
        details["authenticated, live credential"] = f"subject {actor.subject}, with {_listed(actor.abilities)}"
    if rule:
        details["subject is named"] = "the rule names no subjects" if rule.subjects is None else ""
        details["abilities"] = f"needs {_listed(rule.needs)}"
        details["allowed values"] = "within the rule's `accept`" if rule.spec.accept else "the rule has no `accept`"
    return details


def _listed(abilities: Collection[str]) -> str:
    return ", ".join(sorted(abilities)) or "no ability"


def _later(refusal: Outcome | None, rule: Rule | None) -> list[Term]:
    """Returns the terms that only a real call can decide."""
    approval = handler = effect = "not reached"
    shown = ""
    if rule and refusal is None:
        handler = "at the call"
        effect = "at the call" if rule.write else "not needed"
        approval = "not needed"
        if rule.spec.approval:
            approval = "at the call"
            shown = f"the person is shown {rule.spec.approval.terms or 'the request'}"
    return [
        Term("approval", "gate, then the effect", approval, shown),
        Term("membership, object permission", "the product's handler", handler),
        Term("destination, permit, lease", "effects", effect),
    ]


def _verdict(refusal: Outcome | None, rule: Rule | None) -> str:
    if refusal:
        return f"The gate refuses this: {refusal.http_status} {refusal.code}."
    if rule and rule.spec.approval:
        return "The gate allows this once a person has approved it. The handler then decides on the object."
    return "The gate allows this. The handler then decides on the object."
