"""From how a route's run ended to what may be said of its effects."""

import logging
import math
import time
from dataclasses import replace
from email.utils import mktime_tz, parsedate_tz
from functools import cache

from broker.core.outcome import Effects, Outcome
from broker.core.reply import Answer, Headers, header
from broker.dispatch.exchange import Exchange
from broker.gate.passage import Admitted

log = logging.getLogger("broker")

UNKNOWN_ADVICE = "It may or may not have taken effect. Do not send it again; ask get_operation, or tell the person."


def unknown(code: str, cause: str, http_status: int, retry_after: int | None = None) -> Outcome:
    return Outcome("unknown", "unknown", code, http_status, f"{cause} {UNKNOWN_ADVICE}", retry_after=retry_after)


def broken(code: str, cause: str, http_status: int, *, write: bool, retry_after: int | None = None) -> Outcome:
    if write:
        return unknown(code, cause, http_status, retry_after)
    return Outcome(
        "unavailable", "none", code, http_status, f"{cause} It is safe to try again.", retry_after=retry_after
    )


def no_answer(*, write: bool) -> Outcome:
    return broken("no_answer", "The route ended without a whole answer.", 502, write=write)


def outcome_of(status: int, headers: Headers, *, write: bool) -> Outcome:
    """What the status of a whole response means."""
    if status >= 500:
        return broken("route_failed", f"The route answered {status}.", status, write=write, retry_after=_wait(headers))
    if status >= 400:
        return Outcome("refused", "none", "route_refused", status, retry_after=_wait(headers))
    return _below_400(status, write)


@cache
def _below_400(status: int, write: bool) -> Outcome:
    if write and status >= 300 and status != 303:
        return unknown("redirected", f"The route answered {status}, and redirects are not followed.", status)
    effects: Effects = "none" if not write else "unknown" if status == 202 else "completed"
    detail = "The product took the request, and may not have acted on it yet." if effects == "unknown" else ""
    return Outcome("accepted", effects, "ok", status, detail)


def answer_of(exchange: Exchange, verdict: Outcome | None, admitted: Admitted) -> Answer:
    reply, status, write = exchange.reply(), exchange.status, admitted.rule.write
    if exchange.error and (write or not exchange.complete or (status or 500) >= 500):
        # An exception's text can quote the body. Its 500 page can hold a traceback, so that is dropped too.
        trace = None if admitted.passage.sensitive else exchange.error
        log.error("%s raised %s", admitted.rule.route, type(exchange.error).__name__, exc_info=trace)
        return Answer(broken("route_raised", "The route failed.", 500, write=write))
    if exchange.complete and verdict:
        if verdict.ok and status and status < 300:
            # An effect gives its verdict before the handler has chosen a status.
            verdict = replace(verdict, http_status=status)
        return Answer(verdict, None if reply and reply.media_type == "application/problem+json" else reply)
    streaming = not write and not exchange.ended and reply is not None and reply.body != b""
    if status is not None and (exchange.complete or streaming):
        return Answer(outcome_of(status, reply.headers if reply else (), write=write), reply)
    if exchange.ended:
        return Answer(no_answer(write=write))
    return Answer(broken("deadline", "The route is taking too long.", 504, write=write))


def _wait(headers: Headers) -> int | None:
    text = (header(headers, b"retry-after") or "").strip()
    if text.isdecimal():
        return int(text[:9])
    date = parsedate_tz(text)
    return max(0, math.ceil(mktime_tz(date) - time.time())) if date and date[0] < 10_000 else None
