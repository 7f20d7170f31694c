"""Refuses a request that the product might take for another route's, or for another person's."""

from broker.config.settings import Settings
from broker.gate.fields import fields_in
from broker.gate.impersonation import refuse_impersonating_fields, refuse_impersonating_parameters
from broker.gate.overrides import OVERRIDE_WORDS, refuse_override_fields, refuse_override_headers
from broker.gate.request import AuthorizedRequest
from broker.gate.sidecar import SidecarChecks
from broker.openapi.impersonation import PLAIN_WORDS
from broker.product.forwarded import MARKER_HEADER

# None of these can choose a method, a URL or a person to act as. Most of a tool's requests have no others.
_ORDINARY_HEADERS = frozenset(
    (b"host", b"authorization", b"accept", b"content-type", b"content-length", b"traceparent", MARKER_HEADER)
)


class Screening:
    """`sidecar` is given for a product in another process. An app in this process has a guard instead."""

    def __init__(self, settings: Settings, sidecar: SidecarChecks | None) -> None:
        self._settings = settings
        self._sidecar = sidecar

    def check(self, authorized: AuthorizedRequest) -> None:
        scope, sidecar = authorized.request.scope, self._sidecar
        has_other_headers = not _ORDINARY_HEADERS.issuperset(dict(scope["headers"]))
        if has_other_headers:
            refuse_override_headers(scope)
        if has_other_headers or scope["query_string"]:
            refuse_impersonating_parameters(authorized, self._settings)
        if sidecar:
            sidecar.check_path_and_headers(authorized)
        if not (authorized.body or scope["query_string"]):
            return

        # The query and the body are searched once, for the words of every check.
        words = (*OVERRIDE_WORDS, *PLAIN_WORDS, *(sidecar.words if sidecar else ()))
        fields = fields_in(scope, authorized.body, words)
        if fields:
            refuse_override_fields(fields, scope["method"])
            refuse_impersonating_fields(fields, authorized)
            if sidecar:
                sidecar.check_fields(fields, authorized)
