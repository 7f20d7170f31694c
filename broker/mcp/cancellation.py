"""Stops a call that its client has cancelled, by closing the connection or with `notifications/cancelled`."""

from collections.abc import Hashable
from contextlib import suppress
from types import TracebackType
from typing import Self

import pydantic_core
from starlette.types import Receive

from broker.core.actor import Actor
from broker.gate.departure import Departure

_NOTIFICATION = "notifications/cancelled"


class RunningCall(Departure):
    """A block that raises ClientLeft if its call is cancelled. While it runs, it is listed in `calls` under `key`."""

    def __init__(self, receive: Receive, calls: dict[Hashable, list[Departure]], key: Hashable) -> None:
        super().__init__(receive, body_is_read=True)
        self._calls, self._key = calls, key

    def __enter__(self) -> Self:
        self._calls.setdefault(self._key, []).append(self)
        return super().__enter__()

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        others = self._calls.pop(self._key)
        others.remove(self)
        if others:
            self._calls[self._key] = others
        super().__exit__(kind, error, _)


class RunningCalls:
    """The calls running in this process. With no sessions, the actor, connection and request id identify a call."""

    def __init__(self) -> None:
        self._calls: dict[Hashable, list[Departure]] = {}

    def watch(self, request_id: int | str, actor: Actor, receive: Receive) -> RunningCall:
        return RunningCall(receive, self._calls, (actor.key, actor.connection, request_id))

    def cancel_if_asked(self, body: bytes, actor: Actor) -> None:
        """Cancels the call that the message names, if the message is a cancellation."""
        with suppress(ValueError, TypeError, KeyError):
            message = pydantic_core.from_json(body)
            if message["method"] == _NOTIFICATION:
                calls = self._calls[actor.key, actor.connection, message["params"]["requestId"]]
                # Two clients that share a token can use one id, and then it is unknown which call to cancel.
                if len(calls) == 1:
                    calls[0].leave()
