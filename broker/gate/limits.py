"""Rate and concurrency, for each actor and route. Each process counts for itself."""

import math
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import Self

from token_bucket import Limiter, MemoryStorage

from broker.config.settings import Limits
from broker.core.actor import Actor
from broker.core.model import rate_of
from broker.core.outcome import Abort, unavailable
from broker.core.rules import Rule

_EVERYONE = "everyone"
_BYTES_A_REQUEST = 32 * 2**10


class Slots:
    """A request's share of the concurrency limits. Whichever end of the request comes first releases it."""

    __slots__ = ("_busy", "_held")

    def __init__(self, busy: dict[Hashable, int], held: Iterable[Hashable]) -> None:
        self._busy, self._held = busy, held

    def release(self) -> None:
        held, self._held = self._held, ()
        for slot in held:
            others = self._busy.pop(slot) - 1
            if others:
                self._busy[slot] = others

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


NO_SLOTS = Slots({}, ())


class Limiters:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self.reset()

    def reset(self) -> None:
        """Forgets all that has been counted."""
        self._bucket = lru_cache(maxsize=50_000)(_new_bucket)
        self._busy: dict[Hashable, int] = {}

    def spend(self, key: Hashable, rate: str | None = None, requests: int = 1) -> None:
        """Counts requests against `key`, which is usually an actor's."""
        rate = rate or self._limits.rate
        if not self._bucket(key, rate).consume("all", requests):
            count, period = rate_of(rate)
            raise Abort(unavailable("rate_limited", f"The limit is {rate}.", 429, math.ceil(period / count)))

    def spend_on_body(self, actor: Actor, body: bytes) -> None:
        """A large body costs as much to parse as many requests do to serve, so it is counted before it is parsed."""
        requests = len(body) // _BYTES_A_REQUEST
        if requests:
            # No body counts for more than half of the rate, or the largest could never be sent.
            most = max(1, rate_of(self._limits.rate)[0] // 2)
            self.spend(actor.key, requests=min(requests, most))

    def occupy(self, actor: Actor, rule: Rule, *, nested: bool) -> Slots:
        """Takes the slots that a request needs. A nested request uses its parent's, and takes only its route's."""
        wanted: dict[Hashable, int] = {}
        if not nested:
            wanted = {_EVERYONE: self._limits.capacity, actor.key: self._limits.concurrency}
        route_limits = rule.spec.limits
        if route_limits and route_limits.rate:
            self.spend((actor.key, rule.route), route_limits.rate)
        if route_limits and route_limits.concurrency:
            wanted[actor.key, rule.route] = route_limits.concurrency
        return self.hold(wanted)

    def hold(self, wanted: dict[Hashable, int]) -> Slots:
        """Takes one slot of each kind, or none at all. `wanted` says how many there are of each kind."""
        busy, counts = self._busy, {}
        for slot, most in wanted.items():
            count = counts[slot] = busy.get(slot, 0) + 1
            if count <= most:
                continue
            if slot == _EVERYONE:
                raise Abort(unavailable("overloaded", "The server is at capacity."))
            raise Abort(unavailable("too_many_calls", f"The limit is {most} calls at once.", 429))
        busy.update(counts)
        return Slots(busy, counts)


def _new_bucket(key: Hashable, rate: str) -> Limiter:
    """`key` is there for the cache, which keeps one bucket for each key and rate."""
    count, period = rate_of(rate)
    return Limiter(count / period, count, MemoryStorage())
