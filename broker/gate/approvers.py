"""Says who may decide on another person's approval, under a rule's `by`."""

import asyncio
from collections.abc import Iterable
from typing import Any

from broker.config.files import PolicyError
from broker.config.settings import Settings
from broker.core.actor import Actor
from broker.core.outcome import Abort, BadArguments
from broker.core.request import PLACEHOLDER
from broker.core.rules import Approvers, People, Rule
from broker.core.text import storable
from broker.gate.authentication import Authentication
from broker.gate.ledger.intent import Intent
from broker.gate.rulebook import Rulebook
from broker.gate.subrequests import Subrequests
from broker.store.approvals import Approval, OpenApproval

REASON_CHARACTERS = 500


def approvers_of(approval: Approval) -> Approvers | None:
    """Who may decide, as the rule said when this was asked for. None if the requester decides."""
    return Approvers.model_validate_json(approval.approvers) if approval.approvers else None


def rule_has_changed(approval: Approval | OpenApproval, rulebook: Rulebook) -> bool:
    """An approval from an earlier release does not say which rule it was made under, but still binds it."""
    rule = rulebook.rule_of(approval.route)
    return rule is None or rule.spec.approval is None or approval.rule_digest not in (None, rule.digest)


def could_be_approver(person: Actor, approval: Approval, rulebook: Rulebook) -> bool:
    """All of `is_approver` that needs no word from the product."""
    by = approvers_of(approval)
    if by is None or not person.in_person or person.tenant != approval.tenant or person.subject == approval.subject:
        return False
    # The stored `by` is the one that counts, so a rule that is weakened for a while lets nobody else in. And once the
    # rule has changed, those whom it used to name are shown nothing more.
    if rule_has_changed(approval, rulebook):
        return False
    return by.includes(person) or not (by.roles or by.subjects)


async def is_approver(person: Actor, approval: Approval, as_person: Subrequests) -> bool:
    """Whether this person may decide, now. Raises Abort if the product is failing, and so cannot say."""
    by = approvers_of(approval)
    if by is None or not could_be_approver(person, approval, as_person.rulebook):
        return False
    if by.check is None:
        return True
    intent = Intent.load(approval.request)
    if not as_person.can_ask_about(intent):
        return False
    try:
        await as_person.ask("check", by.check, intent, approval.body)
    except Abort as abort:
        if abort.outcome.status != "refused":
            raise
        return False
    return True


def has_voted(person: Actor, approval: Approval) -> bool:
    """Whether this is the sign-in of someone who decided on it, whatever roles they have now."""
    is_a_voter = any(vote.subject == person.subject for vote in approval.votes)
    return is_a_voter and person.in_person and person.tenant == approval.tenant


async def awaiting(person: Actor, candidates: Iterable[Approval], as_person: Subrequests) -> list[Approval]:
    """Those on which this person may decide. Requests that would put the same question to the product share it."""
    answers: dict[tuple[Any, ...], bool] = {}
    found = []
    for approval in candidates:
        by = approvers_of(approval)
        if by is None or not could_be_approver(person, approval, as_person.rulebook):
            continue
        question = _question(by.check, approval, as_person) if by.check else ()
        if question not in answers:
            try:
                async with asyncio.timeout(as_person.patience):
                    answers[question] = await is_approver(person, approval, as_person)
            except (Abort, TimeoutError):
                answers[question] = False
        if answers[question]:
            found.append(approval)
    return found


def _question(check: str, approval: Approval, as_person: Subrequests) -> tuple[Any, ...]:
    """All that the product's answer to a `check` could depend on."""
    intent = Intent.load(approval.request)
    params = tuple(intent.params.get(name) for name in PLACEHOLDER.findall(check))
    body = None if check.startswith("GET ") else (intent.content_type, approval.body)
    return check, params, intent.query, tuple(intent.headers.items()), body, as_person.can_ask_about(intent)


def has_its_approvers(approval: Approval) -> bool:
    """While replicas are being upgraded, one that knows nothing of `by` may have let the requester approve."""
    votes = [vote for vote in approval.votes if vote.decision == "approved"]
    if approval.approvers is None or any(vote.by == "operator" for vote in votes):
        return True
    return len({vote.subject for vote in votes} - {approval.subject}) >= approval.needed


def checked_reason(reason: str) -> str:
    if len(reason) > REASON_CHARACTERS:
        raise BadArguments(f"A reason has at most {REASON_CHARACTERS} characters.")
    return storable(" ".join(reason.split()))


def check_approvers(rulebook: Rulebook, settings: Settings, authentication: Authentication) -> None:
    """Raises PolicyError for a `by` that nobody could ever satisfy, or that everybody would."""
    for rule in rulebook.every():
        by = rule.spec.approval.by if rule.spec.approval else None
        if by is None:
            continue
        fault = sign_in_fault(by, settings, authentication)
        if by.check and not fault:
            fault = _check_fault(rulebook.rules[by.check], settings, authentication)
        if fault:
            raise PolicyError(rule.origin, f"`by` {fault}")


def sign_in_fault(people: People, settings: Settings, authentication: Authentication) -> str | None:
    """Why no sign-in could show that someone is one of these people. A host's `authenticate` may give anything."""
    claims = settings.identity.whoami or settings.identity.jwt
    oidc = getattr(getattr(settings, "console", None), "oidc", None)
    by_product = _product_knows_people(settings, authentication)
    # A pasted token lets its holder into the console too, but is never a person's sign-in.
    by_console = oidc or (authentication.console_sign_in and not settings.identity.link)
    if not by_product and not by_console:
        return "needs people who sign in, and nobody can; set `console.oidc`, or `interactive` under `identity`"
    product_gives_roles = by_product and (not authentication.is_configured or (claims and claims.roles))
    if people.roles and not product_gives_roles and not (oidc and oidc.roles):
        return "names roles, and no sign-in gives any; add `roles` to `identity.whoami`, `.jwt` or `console.oidc`"
    return None


def _check_fault(read: Rule, settings: Settings, authentication: Authentication) -> str | None:
    if read.spec.public:
        return f"has a `check` that is public, so anyone could approve; name a read other than {read.route}"
    if not _product_knows_people(settings, authentication):
        return "has a `check`, which the product cannot answer for the console's own sign-in; use `roles` or `subjects`"
    return None


def _product_knows_people(settings: Settings, authentication: Authentication) -> bool:
    """Whether any credential of the product's counts as a person's own sign-in."""
    if settings.identity.link and settings.identity.link.oauth:
        return True
    if settings.governs == "mcp-only":
        return False
    claims = settings.identity.whoami or settings.identity.jwt
    return not authentication.is_configured or (claims is not None and claims.interactive is not None)
