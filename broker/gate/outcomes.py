"""Works out, from how a handler ended, what may truly be said of its effects."""

import asyncio
import logging
import math
import time
from dataclasses import KW_ONLY, replace
from email.utils import mktime_tz, parsedate_tz
from functools import cache

from broker.core.context import HandlerContext
from broker.core.outcome import UNKNOWN_ADVICE, Outcome
from broker.core.reply import GateResult, Headers, Reply, header
from broker.core.states import TRY_AGAIN_STATUSES
from broker.core.values import value
from broker.gate.redirects import outcome_of_redirect
from broker.gate.request import AuthorizedRequest
from broker.product.background_tasks import leaves_answer_standing
from broker.product.exchange import Exchange

log = logging.getLogger("broker")


def unknown(code: str, cause: str, http_status: int, retry_after: int | None = None) -> Outcome:
    return Outcome("unknown", "unknown", code, http_status, f"{cause} {UNKNOWN_ADVICE}", retry_after=retry_after)


def broken(code: str, cause: str, http_status: int, *, write: bool, retry_after: int | None = None) -> Outcome:
    """The outcome of a request that got no sure answer. A write may have acted, and a read can be tried again."""
    if write:
        return unknown(code, cause, http_status, retry_after)
    return Outcome(
        "unavailable", "none", code, http_status, f"{cause} It is safe to try again.", retry_after=retry_after
    )


def too_slow(*, write: bool) -> Outcome:
    return broken("deadline", "The route is taking too long.", 504, write=write)


def running(handle: str | None, *, write: bool) -> Outcome:
    """The outcome of work that has outlasted its deadline, and whose process is known to be alive."""
    ask = f'call get_operation with operation_id "{handle}", which waits for it and gives the result'
    detail = f"It is still running. Do not send it again: {ask}."
    return Outcome("running", "unknown" if write else "none", "in_flight", 504, detail, handle)


@value
class StillRunning(GateResult):
    """The result at the deadline, for a request that goes on. `ending` gives the last result."""

    _: KW_ONLY
    request: AuthorizedRequest
    ending: asyncio.Future[GateResult]

    def stop(self) -> None:
        """Stops a read. A write is always seen through."""
        if not self.request.rule.write:
            # A task that is cancelled before it has started would never clean up.
            self.ending.get_loop().call_soon(self.ending.cancel)

    async def last_result(self) -> GateResult:
        try:
            return await asyncio.shield(self.ending)
        finally:
            self.stop()


def no_answer(*, write: bool) -> Outcome:
    return broken("no_answer", "The route ended without a whole answer.", 502, write=write)


def outcome_of(status: int, headers: Headers, *, write: bool, login_url: str | None = None) -> Outcome:
    """What the status of a whole response means."""
    if status >= 500:
        return broken(
            "route_failed", f"The route answered {status}.", status, write=write, retry_after=_retry_after(headers)
        )
    if status >= 400:
        return Outcome("refused", "none", "route_refused", status, retry_after=_retry_after(headers))
    if status >= 300:
        return outcome_of_redirect(status, header(headers, b"location"), login_url, write=write)
    return _success(status, write)


@cache
def _success(status: int, write: bool) -> Outcome:
    if write and status == 202:
        detail = "The product took the request, and may not have acted on it yet."
        return Outcome("accepted", "unknown", "ok", status, detail)
    return Outcome("accepted", "completed" if write else "none", "ok", status)


def result_of(
    exchange: Exchange, context: HandlerContext, authorized: AuthorizedRequest, login_url: str | None
) -> GateResult:
    reply, status, write = exchange.reply(), exchange.status, authorized.rule.write
    answered = exchange.complete and status is not None and status < 500
    # The product's middleware may have swallowed the exception, as one that only logs does.
    error = exchange.error
    if error is None and write and answered and (status or 0) < 400:
        error = context.error
    if error and (write or not answered):
        # An exception's text can quote the body.
        trace = None if authorized.is_sensitive else error
        log.error("%s raised %s", authorized.route, type(error).__name__, exc_info=trace)
        if not answered:
            # Its 500 page can hold a traceback, so that is dropped.
            return GateResult(broken("route_raised", "The route failed.", 500, write=write))
        if not leaves_answer_standing(error):
            return _failed_after_answering(reply)
    if exchange.complete and context.verdict:
        return _with_verdict(context.verdict, status, reply, context if write else None)
    streaming = not write and not exchange.ended and reply is not None and reply.body != b""
    if status is not None and (exchange.complete or streaming):
        doubt = _doubt(status, context) if write else None
        if doubt:
            return GateResult(unknown("answer_replaced", doubt, 502))
        return GateResult(outcome_of(status, reply.headers if reply else (), write=write, login_url=login_url), reply)
    if exchange.ended:
        return GateResult(no_answer(write=write))
    return GateResult(too_slow(write=write))


def _failed_after_answering(reply: Reply | None) -> GateResult:
    """The body is kept, since it may name what was made. Its status is not, lest a client take it for success."""
    cause = "The route answered, and then failed where it may have been committing its work."
    kept = replace(reply, status=500) if reply and reply.body else None
    return GateResult(unknown("route_raised", cause, 500), kept)


def _with_verdict(
    verdict: Outcome, status: int | None, reply: Reply | None, context: HandlerContext | None
) -> GateResult:
    """A handler that knows more than a status can say has set the outcome itself. `context` is a write's."""
    says_nothing_happened = verdict.effects in ("not_started", "none")
    if context and says_nothing_happened and context.grant and context.grant.may_have_been_used:
        cause = f"The handler redeemed its approval, and then refused with {verdict.code}."
        return GateResult(unknown("answer_replaced", cause, 502))
    if context and says_nothing_happened and context.attempts > 1:
        cause = "The handler ran, and the product's middleware then sent the request on again, which was refused."
        return GateResult(unknown("answer_replaced", cause, 502))
    if verdict.ok and status and status < 300:
        # An effect gives its verdict before the handler has chosen a status.
        verdict = replace(verdict, http_status=status)
    if reply and reply.media_type == "application/problem+json":
        return GateResult(verdict)
    return GateResult(verdict, reply)


def _doubt(status: int, context: HandlerContext) -> str | None:
    """Why the status that reached the broker cannot be taken as the handler's word on a write."""
    handler_status = context.handler_status
    if context.attempts == 0 or 300 <= status < 400 or status >= 500:
        return None
    if status < 300:
        if handler_status and handler_status >= 300:
            return f"The handler answered {handler_status}, and middleware made that a {status}."
        return None
    if context.attempts > 1:
        return f"The product's middleware ran the handler again, and then answered {status}."
    if handler_status is None and context.error is None:
        return f"The product's middleware answered {status} after the handler had started."
    if handler_status is not None and not 400 <= handler_status < 500:
        return f"The handler answered {handler_status}, and middleware made that a {status}."
    if status == 408 or (status in TRY_AGAIN_STATUSES and context.grant and context.grant.redeemed):
        return f"The route answered {status} after its handler had begun the work."
    return None


def _retry_after(headers: Headers) -> int | None:
    text = (header(headers, b"retry-after") or "").strip()
    if text.isdecimal():
        return int(text[:9])
    date = parsedate_tz(text)
    if date is None or date[0] >= 10_000:
        return None
    return max(0, math.ceil(mktime_tz(date) - time.time()))
