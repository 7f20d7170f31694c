"""Says why a call ended as it did, in words for a person. An outcome's own `detail` is written for a model."""

import re
from contextlib import suppress
from functools import cache

from broker.core.template import in_words
from broker.gate.ledger.records import stored_reply
from broker.store.events import Event
from broker.store.operations import Operation

_BY_CODE = {
    "in_flight": "It has not answered yet.",
    "deadline": "It did not answer in time.",
    "interrupted": "The server stopped before an answer was recorded.",
    "route_raised": "It broke while handling this.",
    "reply_lost": "The destination's reply was lost.",
    "ruled_absent": "Someone looked, and found that it had not happened.",
    "proved_absent": "Reading back showed that it had not happened.",
}
EVENT_WORDS = _BY_CODE | {
    "unauthenticated": "Its credential was not accepted.",
    "unlisted_route": "This is not open to assistants.",
    "non_delegable": "Only a person, signed in, can do this.",
    "subject_denied": "This is open only to certain people.",
    "missing_ability": "This connection was not allowed to do this.",
    "read_only": "It tried to make a change with a tool that only reads.",
    "suspended": "It was suspended.",
    "argument_denied": "It sent a field or a value that assistants may not send.",
    "request_override": "It tried to pass one request off as another.",
    "invalid_arguments": "Its request was not well formed.",
    "invalid_request": "Its request was not well formed.",
    "incomplete_request": "Its request broke off.",
    "unknown_tool": "It called a tool that does not exist, or is not open to it.",
    "stale_snapshot": "The tool changed after it was chosen.",
    "pin_mismatch": "The tool is no longer the one that was reviewed.",
    "too_large": "It was too large.",
    "too_deep": "Its tools called one another too deeply.",
    "rate_limited": "It was calling too often.",
    "too_many_calls": "It had too many calls running at once.",
    "too_many_approvals": "Too many of its requests were waiting for approval.",
    "too_many_uploads": "It had too many uploads.",
    "too_many_credentials": "This account has used too many credentials.",
    "overloaded": "The server was too busy.",
    "cancelled": "The assistant did not wait for the answer.",
    "cross_site": "It did not show that it came from this site's own pages. A script or another site may have sent it.",
    "not_found": "What it named does not exist, or is not open to it.",
    "approval_invalid": "Its approval was denied, had ended, or did not cover this.",
    "approval_not_showable": "It needs approval, and could not be shown to anyone.",
    "terms_unreadable": "What would be approved could not be worked out.",
    "check_refused": "The product did not confirm its access.",
    "terms_refused": "The product did not say what would be approved.",
    "access_lost": "Its access ended just before it acted.",
    "possible_duplicate": "The same thing had just been sent, so it did not run again.",
    "idempotency_conflict": "It reused the key or approval of another request.",
    "step_not_reached": "Its tool took another course after the approval, so the approved step did not run.",
    "hidden_field_overwritten": "It would have wiped a secret that it was never shown.",
    "hidden_field_read": "It would have read a secret that it is not shown.",
    "answer_withheld": "The answer may hold a secret, so it was withheld.",
    "output_invalid": "It ran, but its answer was faulty.",
    "permit_missing": "No permit covered it.",
    "destination_denied": "The destination is not open for this.",
    "destination_refused": "The destination said no.",
    "destination_unavailable": "The destination could not be reached.",
    "secret_unavailable": "The destination's secret could not be used.",
    "upload_missing": "The file that it named had not been uploaded, or had expired.",
    "bundle_invalid": "The commits that it uploaded could not be used.",
    "lease_held": "Something else was being done there.",
    "lease_lost": "It took too long, and was stopped before it acted.",
    "mail_rejected": "The mail server rejected it, so nobody got it.",
    "mail_unavailable": "The mail server could not be reached.",
    "upstream_unavailable": "The server behind this tool could not be reached.",
    "upstream_busy": "The server behind this tool was busy.",
    "tool_error": "The tool reported an error.",
    "no_answer": "No answer came.",
    "redirected": "It was sent on to another address.",
    "probably_refused": "It was sent to sign in, so it was probably refused.",
    "product_unreachable": "The product could not be reached.",
    "store_unavailable": "The database could not be reached.",
    "authentication_unavailable": "Its credential could not be checked.",
    "ruled_done": "Someone looked, and found that it had happened.",
    "connected": "It was connected.",
    "disconnected": "It was disconnected.",
    "code_reused": "Its sign-in code was used twice, so the connection was ended.",
    "refresh_refused": "It could not renew its connection.",
    "link_refused": "The product no longer takes the linked credential.",
    "destination_set": "It was added or changed.",
    "destination_removed": "It was removed.",
    "owner_added": "It gained an owner.",
    "owner_removed": "It lost an owner.",
    "permit_granted": "A permit was granted.",
    "permit_withdrawn": "A permit was withdrawn.",
}
_BY_STATUS = {
    400: "The product found the request faulty",
    401: "The product did not accept its credential",
    403: "The product does not allow this",
    404: "It does not exist, or is not open to this account",
    409: "It conflicts with what is there now",
    410: "It no longer exists",
    412: "It had changed since it was read",
    413: "It was too large",
    422: "The product found the request faulty",
    429: "The product was being called too often",
}
_FROM_THE_PRODUCT = {"route_refused": "The product said no", "route_failed": "The product failed"}
REPLAY_WORDS = "A repeat of an earlier call. It was given that outcome, and nothing ran."
_FOR_THE_MODEL = re.compile(r"get_operation|approval_id|idempotency_key|the person|[Cc]all again|may or may not")


def reason_of(operation: Operation, *, may_see: bool) -> str | None:
    """What the product or a destination said is given only with `may_see`, since it may quote the request."""
    if operation.code in _BY_CODE:
        return _BY_CODE[operation.code]
    if operation.effects == "completed" and operation.state != "failed":
        return None
    if operation.code in _FROM_THE_PRODUCT:
        said = _message_in(operation) if may_see else None
        answered = f"The answer was status {operation.http_status}"
        return f"{answered}: {said}" if said else f"{answered}."
    sentences = [each for each in re.split(r"(?<=\.) ", operation.detail) if each and not _FOR_THE_MODEL.search(each)]
    if may_see and sentences:
        return " ".join(sentences)
    return None if operation.code == "ok" else f"The cause was: {operation.code.replace('_', ' ')}."


def reason_of_event(event: Event) -> str | None:
    """An event keeps no `detail`, so this goes by its code and the product's status. None if the badge says it all."""
    if event.is_replay:
        return REPLAY_WORDS
    if event.code in EVENT_WORDS:
        return EVENT_WORDS[event.code]
    if event.code in _FROM_THE_PRODUCT:
        return _answer_in_words(event.code, event.http_status or 0)
    if event.status in ("accepted", "verified", "approval_required"):
        return None
    return f"The cause was: {event.code.replace('_', ' ')}."


def statuses_worded_with(word: str) -> dict[str, list[int]]:
    """For each code that stands for an answer of the product's, the statuses whose reason has this word."""
    wanted = word.casefold()
    return {
        code: [status for status, words in _every_answer(code).items() if wanted in words] for code in _FROM_THE_PRODUCT
    }


@cache
def _every_answer(code: str) -> dict[int, str]:
    return {status: _answer_in_words(code, status).casefold() for status in range(100, 600)}


def _answer_in_words(code: str, status: int) -> str:
    return f"{_BY_STATUS.get(status, _FROM_THE_PRODUCT[code])} (status {status})."


def _message_in(operation: Operation) -> str | None:
    reply, answer = stored_reply(operation), None
    with suppress(ValueError):
        answer = reply.json() if reply else None
    if not isinstance(answer, dict):
        return None
    messages = (answer.get(name) for name in ("detail", "message", "error", "title"))
    return next((in_words(each, 300) for each in messages if isinstance(each, str)), None)
