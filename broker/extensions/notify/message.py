"""Writes and signs a notification, in a form that suits both Standard Webhooks and Slack's incoming webhooks."""

import base64
import html
import json
from typing import Any

from broker.console.json_api import timestamp
from broker.console.visible import visible
from broker.core.rules import Approvers
from broker.core.template import in_words
from broker.core.webhooks import SECRET_PREFIX
from broker.gate.approvers import approvers_of
from broker.store.approvals import Approval

_KEY_BYTES = range(24, 65)


def keys_in(secrets: str) -> list[bytes]:
    """Raises ValueError unless there is at least one secret, and each has the form that the standard gives."""
    keys = [base64.b64decode(each.removeprefix(SECRET_PREFIX), validate=True) for each in secrets.split()]
    if not keys or any(len(key) not in _KEY_BYTES for key in keys):
        raise ValueError("not a signing secret")
    return keys


def body_of(approval: Approval, title: str, link: str) -> bytes:
    """It holds nothing that the assistant wrote: no path, body, terms or summary."""
    by = approvers_of(approval)
    data = {
        "id": approval.id,
        "title": title,
        "url": link,
        "tenant": approval.tenant or None,
        "requester": {"subject": approval.subject, "name": approval.requester_name},
        "client": approval.client,
        "by": json.loads(approval.approvers) if approval.approvers else {"subjects": [approval.subject]},
        "count": approval.needed,
        "expires_at": timestamp(approval.expires_at),
    }
    requester = in_words(approval.requester_name or f"account {approval.subject}")
    deciders = f"Only {requester} can decide."
    if by:
        count = "an approval" if approval.needed == 1 else f"{approval.needed} approvals, each"
        deciders = f"It needs {count} from {_approvers_in_words(by)}, other than {requester}."
    sentences = f"{in_words(approval.client or 'An assistant')} asks, as {requester}: {in_words(title)}. {deciders}"
    event = {"type": "approval.requested", "timestamp": timestamp(approval.created_at), "data": data}
    return json.dumps(event | _for_slack(in_words(title), sentences, link), separators=(",", ":")).encode()


def _approvers_in_words(by: Approvers) -> str:
    """A `check` is not spelt out, since its path would need the parameters that the assistant wrote."""
    named = in_words(by.model_copy(update={"check": None}).in_words(), 300)
    return f"{named} who has access to what it concerns" if by.check else named


def _for_slack(title: str, sentences: str, link: str) -> dict[str, Any]:
    """Names that people chose stand only in `plain_text`, where Slack finds no mention, link or style."""
    plain = {"type": "plain_text", "text": _escaped(sentences)[:3000], "emoji": False}
    linked = {"type": "mrkdwn", "text": f"<{_escaped(link)}|Read it and decide>", "verbatim": True}
    return {
        "text": _escaped(f"{title} needs approval: {link}"),
        "blocks": [{"type": "section", "text": plain}, {"type": "section", "text": linked}],
        "mrkdwn": False,
        "unfurl_links": False,
    }


def _escaped(text: str) -> str:
    return html.escape(visible(text, keep=""), quote=False)
