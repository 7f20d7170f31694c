"""Reads a governed request's body within the limits, and holds the request to its rule's `accept`."""

from broker.config.settings import Limits
from broker.core.accept import is_json
from broker.core.actor import Actor
from broker.core.outcome import Refusal
from broker.core.reply import header, media_of
from broker.core.rules import Rule
from broker.core.sizes import check_json_nesting, read_body, too_large
from broker.gate.limits import Limiters
from broker.gate.request import AuthorizedRequest, GateRequest


async def read_request_body(
    request: GateRequest, actor: Actor, rule: Rule, limits: Limits, limiters: Limiters
) -> bytes:
    most_bytes = limits.request_bytes
    if rule.spec.limits and rule.spec.limits.request_bytes:
        most_bytes = rule.spec.limits.request_bytes
    if request.client is None:
        # A tool wrote this body from arguments that its way in has counted and checked already.
        if len(request.body) > most_bytes:
            raise too_large(most_bytes)
        return request.body
    headers = request.scope["headers"]
    body = await read_body(headers, request.client.departure.receive, most_bytes, limits.deadline)
    limiters.spend_on_body(actor, body)
    if body and is_json(media_of(header(headers, b"content-type") or "")):
        check_json_nesting(body, limits.nesting)
    return body


def check_accept(authorized: AuthorizedRequest) -> None:
    accept = authorized.rule.spec.accept
    if accept is None:
        return
    # The product could undo an encoding, or prefer a second type, and so read fields that were not checked.
    names = [name for name, _ in authorized.request.scope["headers"]]
    if accept.body is not None and (b"content-encoding" in names or names.count(b"content-type") > 1):
        raise Refusal("argument_denied", "The body must have one Content-Type and no Content-Encoding.")
    intent = authorized.intent
    accept.enforce(authorized.actor, intent.params, intent.query, authorized.body, intent.content_type)
