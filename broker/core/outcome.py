"""Says what became of a request, in terms that a model can act on."""

from dataclasses import dataclass
from typing import Any, Literal

Status = Literal["refused", "approval_required", "unavailable", "running", "accepted", "verified", "unknown", "failed"]
Effects = Literal["not_started", "none", "completed", "unknown"]

UNKNOWN_ADVICE = "It may or may not have taken effect. Do not send it again; ask get_operation, or tell the person."
_OPTIONAL = ("operation_id", "approval_id", "approval_url", "retry_after", "replayed", "idempotency_key")


@dataclass(frozen=True)
class Outcome:
    """What became of a request.

    `detail` names the cause and the next safe step. `missing` holds the abilities that a refused caller lacked.
    """

    status: Status
    effects: Effects
    code: str
    http_status: int
    detail: str = ""
    operation_id: str | None = None
    approval_id: str | None = None
    approval_url: str | None = None
    retry_after: int | None = None
    replayed: bool | None = None
    missing: frozenset[str] = frozenset()
    location: str | None = None
    """Where a redirect led."""
    withheld: tuple[str, ...] = ()
    """The fields that were left out of the answer."""
    earlier: "Outcome | None" = None
    """What became of the write that a possible duplicate repeats."""
    idempotency_key: str | None = None
    """A key with which a possible duplicate can be run."""

    @property
    def ok(self) -> bool:
        return self.status in ("accepted", "verified")

    def of_operation(self, id: str, approval_id: str | None) -> "Outcome":
        """Returns a copy that names its operation and approval.

        Every write needs this, and `dataclasses.replace` costs ten times as much.
        """
        copy = object.__new__(Outcome)
        vars(copy).update(vars(self), operation_id=id, approval_id=approval_id)
        return copy

    def fields(self) -> dict[str, Any]:
        """Returns the form that is sent to callers, both in a tool result's `_meta` and in a REST problem."""
        fields: dict[str, Any] = {
            "status": self.status,
            "effects": self.effects,
            "code": self.code,
            "http_status": self.http_status,
        }
        for name in _OPTIONAL:
            value = getattr(self, name)
            if value is not None:
                fields[name] = value
        if self.withheld:
            fields["withheld"] = list(self.withheld)
        if self.earlier:
            fields["earlier"] = self.earlier.fields()
        return fields


def refused(code: str, detail: str, http_status: int = 403) -> Outcome:
    # The detail may quote a caller's text, and a lone surrogate there could not be written as JSON.
    return Outcome("refused", "not_started", code, http_status, detail.encode(errors="backslashreplace").decode())


def unavailable(code: str, detail: str, http_status: int = 503, retry_after: int = 1) -> Outcome:
    return Outcome("unavailable", "not_started", code, http_status, detail, retry_after=retry_after)


def completed(code: str) -> Outcome:
    """The outcome that the audit trail gives a change which the broker itself has made."""
    return Outcome("accepted", "completed", code, 200)


class Abort(Exception):
    """Ends a request with an outcome."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.detail or outcome.code)
        self.outcome = outcome


class Refusal(Abort):
    """Ends a request as `refused`. Whoever raises it vouches that nothing has been done."""

    def __init__(self, code: str, detail: str, http_status: int = 403) -> None:
        super().__init__(refused(code, detail, http_status))


class BadArguments(Refusal):
    """The caller's arguments cannot be made into a request."""

    def __init__(self, detail: str) -> None:
        super().__init__("invalid_arguments", detail, 400)
