"""What became of a request, in terms a model can act on."""

from dataclasses import dataclass
from typing import Any, Literal

Status = Literal["refused", "approval_required", "unavailable", "accepted", "verified", "unknown", "failed"]
Effects = Literal["not_started", "none", "completed", "unknown"]

_OPTIONAL = ("operation_id", "approval_id", "approval_url", "retry_after", "replayed")


@dataclass(frozen=True, slots=True)
class Outcome:
    """`detail` names the cause and the next safe step; `missing` holds the abilities that a refusal lacked."""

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

    @property
    def ok(self) -> bool:
        return self.status in ("accepted", "verified")

    def of_operation(self, id: str, approval_id: str | None, detail: str) -> "Outcome":
        """Spelt out because every write needs it, and `dataclasses.replace` costs several times as much."""
        what = (self.status, self.effects, self.code, self.http_status)
        return Outcome(*what, detail, id, approval_id, self.approval_url, self.retry_after, self.replayed, self.missing)

    def fields(self) -> dict[str, Any]:
        """The wire form, the same in a tool result's `_meta` and in a REST problem."""
        fields = {"status": self.status, "effects": self.effects, "code": self.code, "http_status": self.http_status}
        for name in _OPTIONAL:
            if (value := getattr(self, name)) is not None:
                fields[name] = value
        return fields


def refused(code: str, detail: str, http_status: int = 403) -> Outcome:
    return Outcome("refused", "not_started", code, http_status, detail)


def unavailable(code: str, detail: str, http_status: int = 503, retry_after: int = 1) -> Outcome:
    return Outcome("unavailable", "not_started", code, http_status, detail, retry_after=retry_after)


class Stop(Exception):
    """Ends a request with an outcome."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome.detail or outcome.code)
        self.outcome = outcome


class Refusal(Stop):
    """Ends a request as `refused`. Whoever raises it vouches that nothing has been done."""

    def __init__(self, code: str, detail: str, http_status: int = 403) -> None:
        super().__init__(refused(code, detail, http_status))


class BadArguments(Refusal):
    """The caller's arguments cannot be made into a request."""

    def __init__(self, detail: str) -> None:
        super().__init__("invalid_arguments", detail, 400)
