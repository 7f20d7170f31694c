"""Turns an outcome into an HTTP response."""

from urllib.parse import quote

import orjson
from starlette.responses import Response

from broker.core.outcome import Outcome


def outcome_headers(outcome: Outcome) -> dict[str, str]:
    """Returns the headers that tell a REST caller the outcome, whether the broker or the product wrote the body."""
    headers: dict[str, str] = {"broker-status": outcome.status, "broker-effects": outcome.effects}
    if outcome.operation_id:
        headers["broker-operation"] = outcome.operation_id
    if outcome.approval_id:
        headers["broker-approval"] = outcome.approval_id
    if outcome.replayed:
        headers["broker-replayed"] = "true"
    if outcome.withheld:
        headers["broker-withheld"] = ", ".join(quote(name, errors="replace") for name in outcome.withheld)
    return headers


class Problem(Response):
    media_type = "application/problem+json"

    def __init__(self, outcome: Outcome, challenge: str = "Bearer") -> None:
        headers = outcome_headers(outcome) | {"cache-control": "no-store"}
        if outcome.retry_after is not None:
            headers["retry-after"] = str(outcome.retry_after)
        if outcome.http_status == 401 or "insufficient_scope" in challenge:
            headers["www-authenticate"] = challenge
        title = outcome.code.replace("_", " ").capitalize()
        # The detail names a tool's arguments, but a direct request sends these two values in headers.
        detail = outcome.detail.replace("approval_id", "Broker-Approval").replace("idempotency_key", "Idempotency-Key")
        body = orjson.dumps({"title": title, "detail": detail, **outcome.fields()})
        status = outcome.http_status
        if 300 <= status < 400 and outcome.location:
            headers["location"] = outcome.location
        elif 300 <= status < 400 and status != 304:
            # A client cannot follow a redirect whose address was not stored.
            status = 200 if outcome.ok else 409
        super().__init__(b"" if status in (204, 205, 304) else body, status, headers)
