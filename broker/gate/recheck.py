"""Asks the product once more whether a caller may go on, just before an effect leaves for its destination."""

from dataclasses import replace

from broker.core.outcome import Abort, Outcome
from broker.core.rules import Rule
from broker.gate.builtin_routes import STORE_DOWN
from broker.gate.ledger.intent import Intent
from broker.gate.subrequests import Declined, Subrequests
from broker.store.database import StoreDown

# Any other refusal is an effect's own, such as of a permit that this very effect has used up.
_THE_PRODUCTS_REFUSALS = ("route_refused", "probably_refused", "check_refused", "unauthenticated")


async def recheck(rule: Rule, intent: Intent, body: bytes | None, subrequests: Subrequests) -> None:
    """Raises Abort unless the rule's `check` and `terms` still answer, and the caller has not been suspended.

    A `body` of None is one that is not at hand.
    """
    for route in _reads(rule, subrequests, has_body=body is not None):
        # The answer is shown to nobody, so a token that may write and not read is asked about too.
        try:
            if _is_the_check(route, rule):
                await subrequests.ask_about_object(route, rule, intent, body, needs_abilities=False)
            else:
                await subrequests.ask("check", route, intent, body, needs_abilities=False)
        except Declined as declined:
            if declined.outcome.code in _THE_PRODUCTS_REFUSALS:
                raise Abort(_access_lost(rule, declined)) from None
            if declined.outcome.status == "unavailable":
                detail = f"The product could not confirm your access, since {declined.route} failed. Nothing was done."
                raise Abort(replace(declined.outcome, effects="not_started", detail=detail)) from None
    if subrequests.parent:
        try:
            await subrequests.check_effect(subrequests.parent.actor)
        except StoreDown:
            raise Abort(STORE_DOWN) from None


def _reads(rule: Rule, subrequests: Subrequests, *, has_body: bool) -> list[str]:
    """The reads that the rule names, or else the nearest listed GET. Without the body, only a GET can be asked."""
    named = (rule.spec.check, _terms_of(rule))
    reads = [route for route in dict.fromkeys(named) if route and (has_body or route.startswith("GET "))]
    if reads:
        return reads
    same_path = subrequests.rulebook.listed_read(rule.pattern)
    if same_path:
        return [same_path.route]
    above = subrequests.read_above(rule, needs_abilities=False)
    return [above] if above else []


def _is_the_check(route: str, rule: Rule) -> bool:
    """Whether the rule names this read as its `check`, or it is the GET on the rule's own path by default."""
    if route == rule.spec.check:
        return True
    return route == f"GET {rule.pattern}" and route != _terms_of(rule)


def _terms_of(rule: Rule) -> str | None:
    return rule.spec.approval.terms if rule.spec.approval else None


def _access_lost(rule: Rule, declined: Declined) -> Outcome:
    status = declined.outcome.http_status
    detail = f"The product no longer lets you do this: {declined.route} answered {status}. Nothing was done."
    if status == 404 and rule.spec.check is None:
        detail += " If that answer is usual at this point of the call, an operator must give the rule a `check`."
    return Outcome("refused", "not_started", "access_lost", 403, detail)
