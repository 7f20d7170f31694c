"""Each term of the decision on one request. The gate decides; this only puts its answer in words."""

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

# In the gate's order, each with the refusals that are its own.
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
    gate, settings = broker.gate, broker.settings
    path, _, query = quote("/" + target.removeprefix("/"), safe=_URL_SAFE).partition("?")
    credential = authorization(who) if isinstance(who, str) else None
    forwarded = ForwardedContext.local(
        credential, settings.url or "http://localhost", broker.state, settings.identity.credentials
    )
    scope = forwarded.scope(ApiRequest(method, path, query, body=body or None))
    found, refusal = gate.rulebook().find(scope), None
    rule = gate.rulebook().rule_for(found) if found else None
    actor = None if isinstance(who, str) else who
    known = None
    try:
        if actor is None:
            known = await gate.authentication.identify(scope)
            actor = await gate.authentication.confirm(scope, None)
        rule = gate.judge(GateRequest(forwarded, scope, "python", body), actor)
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
    return Explanation(found.route if found else None, rule.origin if rule else None, terms, verdict)


def _checked(refusal: Outcome | None, rule: Rule | None, actor: Actor | None, *, assumed: bool) -> list[Term]:
    terms, state = [], "holds"
    details = _details(rule, actor)
    for name, owner, codes in _CHECKED:
        if refusal and refusal.code in codes:
            terms.append(Term(name, owner, "FAILS", f"{refusal.code}: {refusal.detail}"))
            state = "not reached"
        else:
            terms.append(Term(name, owner, state, details.get(name, "") if state == "holds" else ""))
    return [terms[0]._replace(state="assumed", detail=""), *terms[1:]] if assumed else terms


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
    """The terms that only a real call settles."""
    going, approval = rule if refusal is None else None, rule and rule.spec.approval
    state = "at the call" if going else "not reached"
    shown = f"the person is shown {approval.terms or 'the request'}" if going and approval else ""
    return [
        Term("approval", "gate, then the effect", "not needed" if going and not approval else state, shown),
        Term("membership, object permission", "the product's handler", state),
        Term("destination, permit, lease", "effects", "not needed" if going and not going.write else state),
    ]


def _verdict(refusal: Outcome | None, rule: Rule | None) -> str:
    if refusal:
        return f"The gate refuses this: {refusal.http_status} {refusal.code}."
    if rule and rule.spec.approval:
        return "The gate allows this once a person has approved it. The handler then decides on the object."
    return "The gate allows this. The handler then decides on the object."
