"""Takes the caller's credential and a route's secret fields out of what a model is given and what is stored."""

import json
import re
import zlib
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from urllib.parse import quote, unquote_plus

from starlette.types import Scope

from broker.config.settings import Settings
from broker.core.accept import is_json
from broker.core.multipart import delimiter_of
from broker.core.outcome import Outcome
from broker.core.reply import UPSTREAM_CONTENT, GateResult, Headers, Reply, header, media_of, parse_content_type
from broker.core.rules import Rule, RuleSpec
from broker.core.secret import HIDDEN
from broker.core.secret_names import may_hold_a_secret, plain, plainly_holds_no_secret
from broker.gate.ledger.intent import Intent
from broker.gate.secrets.error_pages import shortened
from broker.gate.secrets.fields import FieldRemoval, RouteSecrets, looks_like_json
from broker.identity.presented import credential_values
from broker.openapi.declarations import Declarations

# A shorter credential could be an ordinary word of the answer.
SHORTEST_CREDENTIAL = 16
_NO_RULE = RuleSpec()
_HIDDEN_BYTES = HIDDEN.encode()
_SECRET_HEADER = re.compile("api-?_?key|-key|token|secret|passw|auth|session|signature|credential")
_MULTIPART_HEAD = re.compile(rb'(?i:form-data; name)="([^"\r\n]{1,200})"\r\n(?:[^\r\n]{1,200}\r\n){0,4}\r\n')
_QUERY = re.compile(r"(?<=[?#])[^?#>\s]+")
_FORM = "application/x-www-form-urlencoded"
_TABLES = ("text/csv", "application/csv", "text/tab-separated-values")
_ABOUT_THE_BYTES = (b"content-encoding", b"content-length", b"content-md5", b"content-digest", b"digest")
_WITHHELD = "The answer is withheld: it may hold a hidden field, and it is not JSON from which that could be removed."


class Redactor:
    """Redacts what belongs to one request. `credentials` are the texts that its caller presented."""

    def __init__(self, secrets: RouteSecrets, credentials: Iterable[str], response_bytes: int) -> None:
        self.secrets, self._response_bytes = secrets, response_bytes
        self._credentials = [
            form for value in credentials if len(value) >= SHORTEST_CREDENTIAL for form in _spellings(value)
        ]

    def declaring(self, declared: Declarations) -> "Redactor":
        """A redactor that also knows the schema of a route's target, once that has been found."""
        redactor = copy(self)
        # An MCP tool gives its output in several places, so the secrets of that are removed wherever they stand.
        hide = self.secrets.hide | (frozenset(map(plain, declared.answer.secret_names)) - self.secrets.show)
        redactor.secrets = replace(self.secrets, declared=declared, hide=hide)
        return redactor

    def for_model(self, answer: GateResult) -> GateResult:
        """The answer as a tool gives it, and as the ledger keeps it."""
        outcome = answer.outcome
        if outcome.detail or outcome.location:
            location = outcome.location and self._address(outcome.location)
            answer = GateResult(replace(outcome, detail=self.text(outcome.detail), location=location), answer.reply)
        answer = self._answer(answer, for_model=True)
        return answer if outcome.ok else shortened(answer)

    def for_rest(self, answer: GateResult) -> GateResult:
        """A direct caller has the credential already, so only what the rule or the schema names is left out."""
        if not self.secrets.in_answer and not self.secrets.in_request:
            return answer
        return self._answer(answer, for_model=False)

    def text(self, text: str) -> str:
        for form in self._credentials:
            text = text.replace(form, HIDDEN)
        return text

    def intent(self, intent: Intent) -> Intent:
        """The request as it is stored."""
        if not intent.query and not intent.headers and self.text(intent.path) == intent.path:
            return intent
        return intent._replace(
            path=self.text(intent.path),
            params={name: self.text(value) for name, value in intent.params.items()},
            query=self._form(self.text(intent.query)),
            headers={name: self._header(name, value) for name, value in intent.headers.items()},
        )

    def request_body(self, body: bytes, content_type: str) -> bytes:
        """The body as it is stored. A secret field keeps its name, so that a person sees that it is being set."""
        body, secrets, media = self._bytes(body), self.secrets, media_of(content_type)
        if media == _FORM:
            return self._form(body.decode("latin-1")).encode("latin-1")
        if media.startswith("multipart/"):
            return self._multipart(body, content_type)
        if not secrets.in_request and plainly_holds_no_secret(body):
            return body
        text = body.decode(errors="replace")
        if not looks_like_json(text) or not (secrets.in_request or may_hold_a_secret(text)):
            return body
        removal = FieldRemoval(secrets, frozenset(), secrets.by_common_names, mark=True)
        try:
            marked = removal.apply(text, secrets.declared.request)
        except ValueError:
            # A person may have to approve this, and malformed JSON must not be a way to hide it from them.
            return body
        return marked.encode() if removal.removed else body

    def _answer(self, answer: GateResult, *, for_model: bool) -> GateResult:
        if answer.reply is None:
            return answer
        try:
            reply = self._without_fields(_as_utf8(self._decompressed(answer.reply)), for_model=for_model)
        except ValueError:
            if not for_model and not self.secrets.in_answer:
                return answer
            return _withheld(answer.outcome, answer.reply)
        if for_model:
            reply = self._without_credentials(reply)
        if reply.withheld:
            return GateResult(replace(answer.outcome, withheld=reply.withheld), reply)
        return answer if reply is answer.reply else GateResult(answer.outcome, reply)

    def _without_fields(self, reply: Reply, *, for_model: bool) -> Reply:
        """Raises ValueError if the body may hold such a field and cannot be parsed."""
        secrets = self.secrets
        by_common_names = for_model and secrets.by_common_names
        if not reply.body or not (secrets.in_answer or secrets.in_request or by_common_names):
            return reply
        media, charset = parse_content_type(header(reply.headers, b"content-type") or "")
        only_by_name = not (secrets.in_answer or secrets.in_request) and media not in _TABLES
        if only_by_name and charset in (None, "utf-8") and plainly_holds_no_secret(reply.body):
            return reply
        try:
            text = reply.body.decode(charset or "utf-8", "replace").removeprefix("\ufeff")
        except LookupError:
            text, charset = reply.body.decode(errors="replace"), None
        if secrets.in_answer:
            _require_json(reply, media, text)
        # A product that refuses a request may quote it anywhere in its answer.
        echoed = secrets.in_request if reply.status >= 400 else frozenset()
        removal = FieldRemoval(secrets, secrets.hide | echoed, by_common_names)
        suspected = bool(secrets.in_answer) or (by_common_names and may_hold_a_secret(text))
        positions = (secrets.declared.answer, secrets.declared.request)
        if media in _TABLES and by_common_names and not secrets.in_answer:
            text = removal.apply_to_table(text)
        elif suspected or secrets.in_request:
            try:
                if media == "text/event-stream":
                    text = removal.apply_to_events(text, *positions)
                elif secrets.in_answer or looks_like_json(text):
                    text = removal.apply(text, *positions)
            except ValueError:
                if suspected:
                    raise
                return reply
        if not removal.removed:
            return reply
        names = tuple(dict.fromkeys((*reply.withheld, *(self.text(name)[:64] for name in removal.removed))))
        return _with_body(reply, text.encode(charset or "utf-8", "replace"), names[:20])

    def _without_credentials(self, reply: Reply) -> Reply:
        body = self._bytes(reply.body)
        if body != reply.body:
            reply = _with_body(reply, body, reply.withheld)
        if reply.media_type == _FORM:
            reply = _with_body(reply, self._form(reply.body.decode("latin-1")).encode("latin-1"), reply.withheld)
        values = b"\n".join([value for _, value in reply.headers])
        if b"?" in values or b"#" in values or self._bytes(values) != values:
            headers = [(name, self._address(value.decode("latin-1"))) for name, value in reply.headers]
            reply = replace(reply, headers=[(name, value.encode("latin-1")) for name, value in headers])
        return reply

    def _address(self, url: str) -> str:
        """Without the credential, or a secret in its query or fragment."""
        return _QUERY.sub(lambda query: self._form(query[0]), self.text(url))

    def _decompressed(self, reply: Reply) -> Reply:
        """The product is never asked to compress, but some do so anyway. Raises ValueError if it cannot be undone."""
        encoding = (header(reply.headers, b"content-encoding") or "identity").strip().lower()
        if encoding == "identity" or not reply.body:
            return reply
        # This window size takes both gzip and deflate.
        stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
        try:
            body = stream.decompress(reply.body, self._response_bytes)
        except zlib.error:
            raise ValueError(f"the {encoding} encoding cannot be undone") from None
        whole = stream.eof and not stream.unused_data
        return replace(_with_body(reply, body, reply.withheld), cut=reply.cut or not whole)

    def _bytes(self, data: bytes) -> bytes:
        for form in self._credentials:
            data = data.replace(form.encode(), _HIDDEN_BYTES)
        return data

    def _is_secret(self, name: str, value: str) -> bool:
        """In a form, `card[cvc]` is the field `cvc`."""
        last = name.rstrip("[]").rpartition("[")[2]
        return self.secrets.is_common(last, value) or plain(last) in self.secrets.in_request

    def _form(self, form: str) -> str:
        pairs = []
        for pair in form.split("&"):
            name, _, value = pair.partition("=")
            pairs.append(f"{name}={HIDDEN}" if value and self._is_secret(unquote_plus(name), value) else pair)
        return "&".join(pairs)

    def _multipart(self, body: bytes, content_type: str) -> bytes:
        """A value, such as a private key, can have many lines. It ends where any parser could find the next part."""
        delimiter = delimiter_of(content_type) or b"--"
        return delimiter.join(map(self._part, body.split(delimiter)))

    def _part(self, part: bytes) -> bytes:
        head = _MULTIPART_HEAD.search(part)
        if head is None:
            return part
        value = part[head.end() :].rstrip(b"\r\n")
        if value and self._is_secret(head[1].decode("latin-1"), value.decode("latin-1")):
            return part[: head.end()] + _HIDDEN_BYTES + part[head.end() + len(value) :]
        return part

    def _header(self, name: str, value: str) -> str:
        looks_secret = _SECRET_HEADER.search(name) and plain(name) not in self.secrets.show
        return HIDDEN if looks_secret or self._is_secret(name, value) else self.text(value)


class Redactors:
    """Makes the Redactor of a request. `schema_of` gives what a route declares, and whether it holds users' data."""

    def __init__(self, settings: Settings, schema_of: Callable[[str], tuple[Declarations, bool]]) -> None:
        self._settings, self._schema_of = settings, schema_of
        self._known: dict[str, tuple[RuleSpec, RouteSecrets]] = {}

    def for_route(self, route: str, rule: Rule | None, scope: Scope) -> Redactor:
        spec = rule.spec if rule else _NO_RULE
        known = self._known.get(route)
        if known is None or known[0] is not spec:
            declared, holds_data = self._schema_of(route)
            known = self._known[route] = spec, RouteSecrets.of(spec, declared, by_common_names=holds_data)
        credentials = credential_values(scope, self._settings.identity.credentials)
        return Redactor(known[1], credentials, self._settings.limits.response_bytes)


def _spellings(credential: str) -> Iterable[str]:
    """As it stands, and as a URL or JSON may escape it."""
    if credential.replace("_", "").replace("-", "").replace(".", "").isalnum() and credential.isascii():
        return [credential]
    in_json = credential.encode("unicode_escape").decode().replace('"', '\\"')
    return {credential, quote(credential), quote(credential, safe=""), in_json, in_json.replace("/", "\\/")}


def _require_json(reply: Reply, media: str, text: str) -> None:
    """Raises ValueError for an answer that could hold a hidden value under no name."""
    # A range can be cut so that it is valid JSON, and holds a value alone.
    if reply.status == 206 or not (is_json(media) or looks_like_json(text)):
        raise ValueError("not JSON")
    if media == UPSTREAM_CONTENT:
        for block in reply.json().get("content", ()):
            if not isinstance(json.loads(block.get("resource", block).get("text", "")), dict | list):
                raise ValueError("not JSON")


def _as_utf8(reply: Reply) -> Reply:
    """In UTF-16 or UTF-32, a credential would not be found among the bytes."""
    media, charset = parse_content_type(header(reply.headers, b"content-type") or "")
    if not charset or not re.fullmatch(r"utf-?(16|32)(-?[bl]e)?", charset):
        return reply
    others = [pair for pair in reply.headers if pair[0] != b"content-type"]
    reply = replace(reply, headers=[(b"content-type", f"{media}; charset=utf-8".encode()), *others])
    return _with_body(
        reply, reply.body.decode(re.sub("-?([bl]e)", r"-\1", charset), "replace").encode(), reply.withheld
    )


def _with_body(reply: Reply, body: bytes, withheld: tuple[str, ...]) -> Reply:
    headers: Headers = [pair for pair in reply.headers if pair[0] not in _ABOUT_THE_BYTES]
    return Reply(reply.status, [*headers, (b"content-length", b"%d" % len(body))], body, reply.cut, withheld)


def _withheld(outcome: Outcome, reply: Reply) -> GateResult:
    if outcome.ok and outcome.effects == "none" and reply.status < 300:
        # A read has nothing to give but its answer.
        return GateResult(Outcome("failed", "none", "answer_withheld", 502, _WITHHELD))
    return GateResult(replace(outcome, detail=f"{outcome.detail} {_WITHHELD}".strip()))
