"""Stops a call that its client has cancelled, by closing the connection or with `notifications/cancelled`."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress

import pydantic_core
from starlette.types import Receive

from broker.core.actor import Actor
from broker.gate.departure import Departure

_NOTIFICATION = "notifications/cancelled"


class RunningCalls:
    """The calls running in this process. With no sessions, the actor, connection and request id identify a call."""

    def __init__(self) -> None:
        self._calls: dict[Hashable, list[Departure]] = {}

    @contextmanager
    def watch(self, request_id: int | str, actor: Actor, receive: Receive) -> Iterator[None]:
        """Raises ClientLeft if the call is cancelled."""
        key = (actor.key, actor.connection, request_id)
        with Departure(receive, body_is_read=True) as departure:
            calls = self._calls.setdefault(key, [])
            calls.append(departure)
            try:
                yield
            finally:
                calls.remove(departure)
                if not calls:
                    del self._calls[key]

    def cancel_if_asked(self, body: bytes, actor: Actor) -> None:
        """Cancels the call that the message names, if the message is a cancellation."""
        with suppress(ValueError, TypeError, KeyError):
            message = pydantic_core.from_json(body)
            if message["method"] == _NOTIFICATION:
                calls = self._calls[actor.key, actor.connection, message["params"]["requestId"]]
                # Two clients that share a token can use one id, and then it is unknown which call to cancel.
                if len(calls) == 1:
                    calls[0].leave()
