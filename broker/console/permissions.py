"""Whether a person may still see what is stored of a request. The product is asked each time."""

from starlette.requests import Request

from broker.console.wire import actor_of
from broker.gate.ledger.intent import Intent
from broker.gate.pipeline import Gate
from broker.gate.subrequests import Subrequests
from broker.product.forwarded import ForwardedContext
from broker.store.approvals import Approval
from broker.store.operations import Operation


def subrequests_of(gate: Gate, request: Request) -> Subrequests:
    """With all of a person's cookies: the product would have had them, and any may be their sign-in."""
    places = gate.settings.identity.credentials.model_copy(update={"cookies": tuple(request.cookies)})
    return gate.subrequests(ForwardedContext.of(request.scope, places), actor_of(request))


async def may_see(gate: Gate, request: Request, stored: Approval | Operation) -> bool:
    """Where the product cannot be asked, only a pending approval is shown, since nobody should approve blind."""
    subrequests, intent = subrequests_of(gate, request), Intent.load(stored.request)
    is_pending = isinstance(stored, Approval) and stored.state_at(gate.clock()) == "pending"
    if not subrequests.can_ask_about(intent) or not await _product_knows(gate, request):
        return is_pending
    if is_pending and not _has_question(gate, stored):
        return True
    return await subrequests.allows(stored.route, intent, stored.body)


def _has_question(gate: Gate, stored: Approval | Operation) -> bool:
    if (rule := gate.rulebook.rule_of(stored.route)) is None:
        return True
    read = gate.rulebook.check_of(rule) or (rule.spec.approval and rule.spec.approval.terms)
    # A read that takes the body cannot be made again once that is not stored.
    return (read.startswith("GET ") or stored.body is not None) if read else rule.spec.subjects is not None


async def _product_knows(gate: Gate, request: Request) -> bool:
    """False for the console's own sign-in (`Rest.signed_in`), which is no credential of the product's."""
    known = await gate.authentication.identify(request.scope)
    return known is not None and known.key == actor_of(request).key
