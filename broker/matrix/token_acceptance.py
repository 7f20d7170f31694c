"""Finds out whether the product's handlers would accept the broker's own tokens."""

import secrets
from contextlib import suppress
from typing import Any, Literal

from broker.core.context import HANDLER_CONTEXT, HandlerContext
from broker.core.request import PLACEHOLDER, ApiRequest
from broker.extension import Services
from broker.identity.tokens import PREFIX
from broker.product.exchange import Exchange
from broker.product.forwarded import ForwardedContext
from broker.product.lifespan import StartupFailed, lifespan_of

Verdict = Literal["asked", "refused", "broke", "open"]
_MOST = 20
_FIX = "Where the app finds its user, call `current_actor(request)` first."


class _Watched(HandlerContext):
    asked = False

    def __getattribute__(self, name: str) -> Any:
        if name == "actor":
            self.asked = True
        return super().__getattribute__(name)


async def token_findings(services: Services, *, start: bool) -> list[tuple[Literal["fault", "note"], str]]:
    """For a broker that has its policy and has not started.

    Sends listed GETs with a token that is nobody's, so that they do no more than a stranger's could. The fault is to
    turn one away without having asked `current_actor`. The product's start-up may migrate its database or set workers
    going, so that runs only with `start`, and only if its handlers break otherwise.
    """
    if not services.settings.user_tokens.enabled:
        return []
    state: dict[str, Any] = {}
    verdicts = await _try_reads(services, state)
    if start and "broke" in verdicts.values() and "asked" not in verdicts.values():
        with suppress(StartupFailed):
            async with lifespan_of(services.product.app, state):
                verdicts = await _try_reads(services, state)
    refused = [route for route, verdict in verdicts.items() if verdict == "refused"]
    asked = "asked" in verdicts.values()
    if refused:
        routes = refused[0] + (f" and {len(refused) - 1} more" if len(refused) > 1 else "")
        return [("note" if asked else "fault", f"{routes} refused a user token without asking whose it is. {_FIX}")]
    hint = " Its handlers broke; --start runs its start-up first." if "broke" in verdicts.values() and not start else ""
    return [] if asked else [("note", f"No listed GET showed whether the app accepts user tokens.{hint} {_FIX}")]


async def _try_reads(services: Services, state: dict[str, Any]) -> dict[str, Verdict]:
    reads = [
        rule
        for rule in services.rulebook().rules.values()
        if rule.route.startswith("GET ")
        and not services.builtin.serves(rule.pattern)
        and not (rule.write or rule.spec.public or rule.spec.non_delegable)
    ]
    reads.sort(key=lambda rule: rule.pattern.count("{"))
    return {rule.route: await _try(services, state, PLACEHOLDER.sub("1", rule.pattern)) for rule in reads[:_MOST]}


async def _try(services: Services, state: dict[str, Any], path: str) -> Verdict:
    async def nobody() -> None:
        return None

    settings = services.settings
    authorization, url = f"Bearer {PREFIX}{secrets.token_urlsafe(32)}", settings.url or "http://localhost"
    scope = ForwardedContext.local(authorization, url, state, settings.identity.credentials).scope(
        ApiRequest("GET", path)
    )
    scope[HANDLER_CONTEXT] = context = _Watched(None, nobody)
    exchange = Exchange(services.product.app, scope, b"", services.background, limit=4096, fresh=True, write=False)
    await exchange.settle(settings.limits.deadline)
    exchange.task.cancel()
    if context.asked:
        return "asked"
    return "refused" if exchange.status in (401, 403) else "broke" if (exchange.status or 500) >= 500 else "open"
