"""Rate and concurrency, for each actor and route. Each process counts for itself."""

import math
from collections.abc import Hashable
from functools import lru_cache

from token_bucket import Limiter, MemoryStorage

from broker.config.settings import Limits
from broker.core.actor import Actor
from broker.core.model import rate_of
from broker.core.outcome import Abort, unavailable
from broker.core.rules import Rule

_EVERYONE = "everyone"
_BYTES_A_REQUEST = 32 * 2**10


def _bucket(key: Hashable, rate: str) -> Limiter:
    count, period = rate_of(rate)
    return Limiter(count / period, count, MemoryStorage())


class Limiters:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._bucket = lru_cache(maxsize=50_000)(_bucket)
        self._busy: dict[Hashable, int] = {}

    def spend(self, key: Hashable, rate: str | None = None, requests: int = 1) -> None:
        """Count against `key`, usually an actor's."""
        rate = rate or self._limits.rate
        if not self._bucket(key, rate).consume("all", requests):
            count, period = rate_of(rate)
            raise Abort(unavailable("rate_limited", f"The limit is {rate}.", 429, math.ceil(period / count)))

    def spend_on_body(self, actor: Actor, body: bytes) -> None:
        """A large body costs as much to parse as many requests do to serve, and is counted before it is parsed."""
        if requests := len(body) // _BYTES_A_REQUEST:
            self.spend(actor.key, requests=min(requests, max(1, rate_of(self._limits.rate)[0] // 2)))

    def occupy(self, actor: Actor, rule: Rule, *, nested: bool) -> list[Hashable]:
        """Take the slots that a request needs, or none. A nested request has its parent's, but for the route's own."""
        wanted: dict[Hashable, int] = {}
        if not nested:
            wanted = {_EVERYONE: self._limits.capacity, actor.key: self._limits.concurrency}
        if own := rule.spec.limits:
            if own.rate:
                self.spend((actor.key, rule.route), own.rate)
            if own.concurrency:
                wanted[actor.key, rule.route] = own.concurrency
        return self.hold(wanted)

    def hold(self, wanted: dict[Hashable, int]) -> list[Hashable]:
        """Take one of each slot, of which there are so many, or none at all."""
        for slot, most in wanted.items():
            if self._busy.get(slot, 0) >= most:
                if slot == _EVERYONE:
                    raise Abort(unavailable("overloaded", "The server is at capacity."))
                raise Abort(unavailable("too_many_calls", f"The limit is {most} calls at once.", 429))
        for slot in wanted:
            self._busy[slot] = self._busy.get(slot, 0) + 1
        return list(wanted)

    def release(self, slots: list[Hashable]) -> None:
        """Empties the list, so that whichever end of a request comes first can release them."""
        while slots:
            slot = slots.pop()
            if left := self._busy.pop(slot) - 1:
                self._busy[slot] = left
