"""An outcome as an HTTP response."""

from urllib.parse import quote

import orjson
from starlette.responses import Response

from broker.core.outcome import Outcome


def outcome_headers(outcome: Outcome) -> dict[str, str]:
    """What REST callers are told beside the body, whoever wrote that."""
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
        # What a tool takes as arguments, a direct request sends in headers.
        detail = outcome.detail.replace("approval_id", "Broker-Approval").replace("idempotency_key", "Idempotency-Key")
        body = orjson.dumps({"title": title, "detail": detail, **outcome.fields()})
        status = outcome.http_status
        if 300 <= status < 400 and outcome.location:
            headers["location"] = outcome.location
        elif 300 <= status < 400 and status != 304:
            # A client cannot follow a redirect whose address was not stored.
            status = 200 if outcome.ok else 409
        super().__init__(b"" if status in (204, 205, 304) else body, status, headers)
