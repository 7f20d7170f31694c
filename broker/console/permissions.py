"""Says what a visitor to the console may see. The product is asked each time about a stored request."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from starlette.requests import Request

from broker.config.settings import Settings
from broker.console.json_api import actor_of
from broker.gate.authentication import Authentication
from broker.gate.builtin_routes import BuiltInRoute
from broker.gate.ledger.intent import Intent
from broker.gate.rulebook import Rulebook
from broker.gate.subrequests import Subrequests, SubrequestsFor
from broker.identity.linked import READS_BY_LINK
from broker.product.forwarded import ForwardedContext
from broker.store.approvals import Approval
from broker.store.operations import Operation

_IS_KNOWN = "broker.product_knows_visitor"


def open_to_token_holders(route: BuiltInRoute) -> BuiltInRoute:
    """Lets a TokenHolder reach a route that is for a person.

    Its handler must show only what `actor.sees`, and change only what `actor.decides_for`.
    """
    return replace(route, admits_token_holders=True)


@dataclass(frozen=True)
class Permissions:
    settings: Settings
    authentication: Authentication
    subrequests: SubrequestsFor
    clock: Callable[[], float]

    def as_caller(self, request: Request) -> Subrequests:
        forwarded = ForwardedContext.of(request.scope, self.settings.identity.credentials)
        return self.subrequests.caller(forwarded, actor_of(request))

    def as_person(self, request: Request) -> Subrequests:
        """Forwards all cookies but the console's. The product would have had them, and any may be the sign-in."""
        credentials = self.settings.identity.credentials
        if READS_BY_LINK in request.scope:
            # The product knows this visitor by the credential that they linked, and needs no cookie.
            forwarded = ForwardedContext.of(request.scope, credentials)
            forwarded.origin[READS_BY_LINK] = request.scope[READS_BY_LINK]
        else:
            cookies = Request(self.authentication.for_product(request.scope)).cookies
            credentials = credentials.model_copy(update={"cookies": tuple(cookies)})
            forwarded = ForwardedContext.of(request.scope, credentials)
        return self.subrequests.caller(forwarded, actor_of(request))

    async def may_see(self, request: Request, stored: Approval | Operation) -> bool:
        """If the product cannot be asked, only an open approval is shown, which the person may still decide on."""
        subrequests = self.as_person(request)
        intent = Intent.load(stored.request)
        is_open = isinstance(stored, Approval) and stored.state_at(self.clock()) in ("pending", "approved")
        if not subrequests.can_ask_about(intent) or not await self._product_knows(request):
            return is_open
        if is_open and not _has_a_read_to_ask(subrequests.rulebook, stored):
            return True
        return await subrequests.allows(stored.route, intent, stored.body)

    async def _product_knows(self, request: Request) -> bool:
        """Whether the product recognizes this person. It does not if they have only signed in to the console."""
        if READS_BY_LINK in request.scope:
            return True
        # A page asks this for each of its rows. Every read that it then makes is still authenticated by itself.
        if _IS_KNOWN not in request.scope:
            known = await self.authentication.identify(request.scope)
            request.scope[_IS_KNOWN] = known is not None and known.key == actor_of(request).key
        return bool(request.scope[_IS_KNOWN])


def _has_a_read_to_ask(rulebook: Rulebook, stored: Approval | Operation) -> bool:
    rule = rulebook.rule_of(stored.route)
    if rule is None:
        return True
    read = rulebook.check_of(rule)
    if not read and rule.spec.approval:
        read = rule.spec.approval.terms
    if not read:
        return rule.spec.subjects is not None
    # A read that takes the body can be made again only if the body is stored.
    return read.startswith("GET ") or stored.body is not None
