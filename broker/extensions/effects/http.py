"""Performs an effect that is one declared HTTP request. Nothing that the destination writes is passed on."""

import asyncio
import base64
import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from broker.core.outcome import BadArguments, Refusal
from broker.core.request import PLACEHOLDER, fill_pattern
from broker.core.webhooks import SECRET_PREFIX, signature_headers
from broker.egress import NotSentError
from broker.extensions.effects.adapter import Adapter, Attempt, Confirm, Terms, not_sent, rejected, unreachable
from broker.extensions.effects.destination import Destination, plain_url
from broker.extensions.effects.package_metadata import upload_fields
from broker.extensions.effects.settings import HttpKind

_TEXT_LENGTH = 255
# Parsing holds up every other request, and an owner may have chosen the destination, so larger JSON is not parsed.
_JSON_BYTES = 2**20
# The timeout is long because the executor already cuts every effect off at the end of its lease.
_TIMEOUT = 3600


class UnclearAnswer(Exception):
    """A redirect or a 5xx, after which the effect may or may not be there."""


def basic(attempt: Attempt, user: str) -> str:
    assert attempt.secret
    return "Basic " + base64.b64encode(f"{user}:{attempt.secret.value}".encode()).decode()


class Http(Adapter):
    options = ("read_url",)
    always_confirms = True

    def __init__(self, kind: HttpKind) -> None:
        self._kind = kind

    def check(self, destination: Destination) -> None:
        if not destination.account and ("{account}" in self._kind.path or self._kind.secret == "basic"):
            raise ValueError("this kind needs an account")
        if not plain_url(destination.options.get("read_url", destination.url)).startswith(self.schemes):
            raise ValueError("read_url must be an http or https URL")

    def describe(self, destination: Destination, arguments: Any) -> Terms:
        kind = self._kind
        values = {**self._values(arguments), "account": destination.account, "effect_id": "EFFECT_ID"}
        touched = _fill(kind.touches, values)
        return Terms(
            shown={**arguments, "request": f"{kind.method} {_url(destination.url, kind.path, values)}"},
            touches=(touched,),
            # Where nothing is read back, a lease that outlasted a lost reply would only hold up the next request.
            resource=touched if kind.read_back or kind.fence_header else None,
            upload=values[kind.upload] if kind.upload else None,
            sought=values if kind.read_back else {},
        )

    async def execute(self, attempt: Attempt, arguments: Any, content: bytes, confirm: Confirm) -> Mapping[str, Any]:
        kind = self._kind
        destination = attempt.destination
        values = {**self._values(arguments), "account": destination.account, "effect_id": attempt.id}
        headers = {"Idempotency-Key": attempt.id}
        body: dict[str, Any] = {}
        if kind.body and kind.file:
            file_name = _fill(kind.file.name, values)
            form = kind.body.search(values)
            if kind.file.metadata:
                release = (str(form.get("name")), str(form.get("version")))
                form = form | await asyncio.to_thread(upload_fields, content, *release)
            body = {"data": form, "files": {kind.file.field: (file_name, content)}}
        elif kind.body:
            content = json.dumps(kind.body.search(values)).encode()
            body = {"content": content}
            headers["Content-Type"] = "application/json"
        elif kind.upload:
            body = {"content": content}
            headers["Content-Type"] = "application/octet-stream"
        if kind.fence_header:
            headers[kind.fence_header] = str(attempt.fence)
        headers |= self._credential(attempt, content)
        url = _url(destination.url, kind.path, values)
        await confirm()
        try:
            reply = await attempt.egress.request(
                kind.method, url, allow_private=destination.by_operator, timeout=_TIMEOUT, headers=headers, **body
            )
        except NotSentError as error:
            raise not_sent(error) from None
        status = reply.status_code
        if status == 412 and kind.fence_header:
            raise Refusal("lease_lost", "The destination has seen a later lease. Nothing was done.", 409)
        if status in (408, 429):
            raise unreachable(f"The destination is busy ({status}).")
        if reply.is_client_error:
            hints = {401: ": it does not take the secret", 403: ": the secret may not do this", 409: ": a conflict"}
            raise rejected(f"The destination answered {status}{hints.get(status, '')}.")
        if not reply.is_success:
            raise UnclearAnswer
        if status == 202:
            return {"http_status": status, "pending": True}
        return {"http_status": status}

    async def read_back(self, attempt: Attempt) -> bool | None:
        spec = self._kind.read_back
        if spec is None:
            return None
        destination = attempt.destination
        values = {**attempt.sought, "effect_id": attempt.id}
        elsewhere = destination.options.get("read_url")
        reply = await attempt.egress.request(
            "GET",
            _url(elsewhere or destination.url, spec.path, values),
            allow_private=destination.by_operator,
            max_bytes=2**24,
            # The secret is bound to the destination's URL alone.
            headers={} if elsewhere else self._credential(attempt, b""),
        )
        known = {**values, "status": reply.status_code, "text": reply.text, "json": None}
        if len(reply.content) <= _JSON_BYTES:
            with suppress(ValueError):
                known["json"] = reply.json()
        if spec.shows.search(known) is True:
            return True
        if spec.absent and spec.absent.search(known) is True:
            return False
        return None

    def _values(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Checks the arguments, and returns them together with the named groups of their patterns."""
        kind = self._kind
        names = [*kind.arguments, *filter(None, (kind.upload, kind.data))]
        if set(arguments) != set(names):
            raise BadArguments(f"This effect takes exactly these arguments: {', '.join(names)}.")
        values = dict(arguments)
        for name, pattern in kind.arguments.items():
            text = arguments[name]
            match = None
            if isinstance(text, str) and len(text) <= _TEXT_LENGTH:
                match = pattern.fullmatch(text)
            if match is None:
                raise BadArguments(f"`{name}` must be up to {_TEXT_LENGTH} characters that match {pattern.pattern}")
            values |= match.groupdict("")
        if kind.upload and not isinstance(values[kind.upload], str):
            raise BadArguments(f"`{kind.upload}` must be the SHA-256 of an upload.")
        return values

    def _credential(self, attempt: Attempt, body: bytes) -> dict[str, str]:
        if attempt.secret is None:
            return {}
        match self._kind.secret:
            case "basic":
                return {"Authorization": basic(attempt, attempt.destination.account)}
            case "bearer":
                return {"Authorization": f"Bearer {attempt.secret.value}"}
            case "header":
                return {self._kind.secret_header or "": attempt.secret.value}
        return _signature(attempt.secret.value, attempt.id, body)


def _signature(secret: str, id: str, body: bytes) -> dict[str, str]:
    """The headers that sign a request, in the Standard Webhooks form."""
    key = secret.encode()
    if secret.startswith(SECRET_PREFIX):
        try:
            key = base64.b64decode(secret.removeprefix(SECRET_PREFIX) + "==")
        except ValueError:
            raise unreachable("The destination's signing secret is not base64 after its whsec_.") from None
    return signature_headers([key], id, time.time(), body)


def _value(name: str, values: Mapping[str, Any]) -> str:
    text: str = values[name.removesuffix("|dashed")]
    if name.endswith("|dashed"):
        return re.sub(r"[-_.]+", "-", text).lower()
    return text


def _fill(template: str, values: Mapping[str, Any]) -> str:
    return PLACEHOLDER.sub(lambda found: _value(found[1], values), template)


def _url(base: str, path: str, values: Mapping[str, Any]) -> str:
    """The path starts with a slash and each value is one segment, so no value can change the host or leave the path."""
    if not path:
        return base
    filled = fill_pattern(path, {name: _value(name, values) for name in PLACEHOLDER.findall(path)})
    # Some servers read `..;` as `..`.
    return base.rstrip("/") + filled.replace(";", "%3B")
