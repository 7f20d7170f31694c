"""Finds out whether the product's handlers would accept the broker's own tokens."""

import secrets
from typing import Any

from broker.core.actor import EVERY_ABILITY, Actor
from broker.core.request import PLACEHOLDER, ApiRequest
from broker.core.visit import VISIT, Visit
from broker.dispatch.caller import Caller
from broker.dispatch.exchange import Exchange
from broker.gate.checkpoint import Gate
from broker.identity.tokens import PREFIX

_MOST = 20


class _Watched(Visit):
    asked = False

    def __getattribute__(self, name: str) -> Any:
        if name == "actor":
            self.asked = True
        return super().__getattribute__(name)


async def tokens_refused(gate: Gate, state: dict[str, Any]) -> str | None:
    """A finding, or None. For a broker that has started; `state` is the product's lifespan state.

    Sends listed GETs as a person who does not exist. A handler may rightly turn such a person away, so the fault is
    to do so without having asked `current_actor`.
    """
    if not gate.settings.user_tokens.enabled:
        return None
    reads = [
        rule
        for rule in gate.rulebook.rules.values()
        if rule.route.startswith("GET ")
        and rule.route not in gate.own.routes
        and not (rule.write or rule.spec.public or rule.spec.non_delegable)
    ]
    reads.sort(key=lambda rule: rule.pattern.count("{"))
    deaf = [rule.route for rule in reads[:_MOST] if await _refuses_unasked(gate, state, rule.pattern)]
    if not deaf:
        return None
    others = f" and {len(deaf) - 1} more" if len(deaf) > 1 else ""
    return (
        f"{deaf[0]}{others} refused a token of the broker's without asking whose it is. "
        "Where the app finds its user, call `current_actor(request)` first."
    )


async def _refuses_unasked(gate: Gate, state: dict[str, Any], pattern: str) -> bool:
    settings, nobody = gate.settings, Actor(subject="broker-check", abilities=[EVERY_ABILITY], delegated=True)

    async def again() -> Actor:
        return nobody

    authorization, url = f"Bearer {PREFIX}{secrets.token_urlsafe(32)}", settings.url or "http://localhost"
    caller = Caller.local(authorization, url, state, settings.identity.credentials)
    scope = caller.scope(ApiRequest("GET", PLACEHOLDER.sub("1", pattern)))
    scope[VISIT] = visit = _Watched(nobody, again)
    exchange = Exchange(gate.host.app, scope, b"", gate.background, limit=4096, fresh=True, write=False)
    await exchange.settle(settings.limits.deadline)
    exchange.task.cancel()
    return exchange.status in (302, 303, 401, 403) and not visit.asked
