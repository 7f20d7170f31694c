"""An outcome as an HTTP response."""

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
        body = orjson.dumps({"title": title, "detail": outcome.detail, **outcome.fields()})
        super().__init__(b"" if outcome.http_status in (204, 205, 304) else body, outcome.http_status, headers)
