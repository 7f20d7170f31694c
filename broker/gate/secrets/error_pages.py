"""Cuts a product's error page down to one line, since a debug page holds tracebacks, settings and source code."""

import html
import re
from contextlib import suppress

from broker.core.reply import GateResult, Reply

_LINE_CHARS = 200
_SHORT_BYTES = 600
_TITLE = re.compile(r"<title[^<>]{0,100}>([^<]{1,1000})", re.IGNORECASE)
_TRACEBACK = re.compile(r"""traceback|stack_?trace|"stack"|File \\?".{1,300}", line \d|\bat \S{1,200} ?\(""", re.I)
_MESSAGE_FIELDS = ("detail", "message", "error", "title")


def shortened(answer: GateResult) -> GateResult:
    """A refusal in JSON or plain text stays whole, since it tells the caller what to mend."""
    reply = answer.reply
    if reply is None or not reply.body or answer.outcome.code not in ("route_failed", "route_refused"):
        return answer
    is_page = reply.media_type in ("text/html", "application/xhtml+xml")
    head = reply.body[:20_000].decode(errors="replace")
    if reply.status < 500 and not is_page:
        return answer
    if len(reply.body) <= _SHORT_BYTES and not _TRACEBACK.search(head):
        return answer
    summary = _title(head) if is_page else _message(reply, head)
    line = " ".join(summary.split())[:_LINE_CHARS]
    if _TRACEBACK.search(line):
        line = ""
    body = f"HTTP {reply.status}: {line}" if line else f"HTTP {reply.status}"
    kept = [pair for pair in reply.headers if not pair[0].startswith(b"content-")]
    headers = [(b"content-type", b"text/plain; charset=utf-8"), *kept]
    return GateResult(answer.outcome, Reply(reply.status, headers, body.encode(errors="replace")))


def _title(page: str) -> str:
    found = _TITLE.search(page)
    return html.unescape(found[1]) if found else ""


def _message(reply: Reply, head: str) -> str:
    """The first line of the text, or of the field in which JSON errors usually have their message."""
    with suppress(ValueError):
        value = reply.json()
        for _ in range(2):
            if isinstance(value, dict):
                value = next((value[name] for name in _MESSAGE_FIELDS if value.get(name)), None)
        head = value if isinstance(value, str) else ""
    return head.strip().partition("\n")[0]
