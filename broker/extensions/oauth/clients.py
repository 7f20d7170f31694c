"""Identifies an OAuth client, which is listed in the settings, has registered itself, or is described at a URL."""

import base64
import hmac
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeVar
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, ConfigDict, ValidationError
from starlette.requests import Request
from starlette.responses import Response

from broker.config.address import LOOPBACK
from broker.console.json_api import json_response
from broker.core.ids import is_id, new_id
from broker.egress import Egress, EgressError
from broker.extensions.oauth import store as oauth
from broker.extensions.oauth.protocol import BODY_BYTES, OAuthError, address_of, body_of, secret_from
from broker.extensions.oauth.settings import ClientName, OAuthSettings, RedirectUris
from broker.gate.limits import Limiters
from broker.identity.tokens import hash_of
from broker.store.database import Database

GRANT_TYPES = ["authorization_code", "refresh_token"]
AUTH_METHODS = ["none", "client_secret_basic", "client_secret_post"]
_NOT_FETCHED = (
    "The client's description could not be fetched. If this server cannot reach the internet, its operator can set "
    "`oauth: {metadata_documents: false}` in broker.yaml and restart it; then connect again. "
    "Otherwise the description is at fault: it needs a public address, and at most 16 KiB."
)
_DOCUMENT_URL = re.compile(
    r"https://[A-Za-z0-9.-]+(:[0-9]{1,5})?(/(?!(\.|%2[eE]){1,2}([/?]|$))[\w.~%:@+=,-]*)+(\?[\w.~%&=-]*)?", re.A
)
_LOOPBACK_PORT = re.compile(r"^(http://(?:127\.0\.0\.1|\[::1\]|localhost)):([0-9]{1,5})(?=[/?]|$)")


@dataclass(frozen=True)
class Client:
    id: str
    name: str
    redirect_uris: tuple[str, ...]
    source: Literal["settings", "registration", "document"]
    secret_hash: str | None = None

    def redirects_to(self, uri: str) -> bool:
        """Whether the client registered `uri`.

        It must match exactly, except for a loopback port, which a desktop program picks as it starts (RFC 8252 §7.3).
        """
        return _portless(uri) in map(_portless, self.redirect_uris)


def _portless(uri: str) -> str:
    found = _LOOPBACK_PORT.match(uri)
    if found is None or int(found[2]) >= 2**16:
        return uri
    return found[1] + uri[found.end() :]


def destination_of(redirect_uri: str) -> str:
    """The part of a redirect URI that tells a person who gets the code."""
    parts = urlsplit(redirect_uri)
    if parts.scheme in ("http", "https"):
        return str(parts.hostname)
    return f"{parts.scheme}://{parts.netloc}"


def is_local(redirect_uri: str) -> bool:
    """Whether the code would go to a program on the person's own computer."""
    parts = urlsplit(redirect_uri)
    return parts.scheme not in ("http", "https") or parts.hostname in LOOPBACK


class ClientMetadata(BaseModel):
    """The fields of RFC 7591 that the broker uses. URIs are not normalized, so that they can be compared exactly."""

    model_config = ConfigDict(defer_build=True)

    redirect_uris: RedirectUris
    client_name: ClientName | None = None
    token_endpoint_auth_method: str | None = None


class MetadataDocument(ClientMetadata):
    """What a client publishes at the URL that is its id."""

    client_id: str
    client_name: ClientName
    client_secret: None = None
    token_endpoint_auth_methods_supported: tuple[str, ...] = ()


M = TypeVar("M", bound=ClientMetadata)


def _read(model: type[M], body: bytes) -> M:
    try:
        return model.model_validate_json(body)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    field = str(error["loc"][0]) if error["loc"] else "metadata"
    code = "invalid_redirect_uri" if field == "redirect_uris" else "invalid_client_metadata"
    raise OAuthError(code, f"The client's {field} cannot be used: {error['msg'].removeprefix('Value error, ')}.")


class Clients:
    def __init__(
        self,
        *,
        settings: OAuthSettings,
        database: Database,
        egress: Egress,
        limiters: Limiters,
        clock: Callable[[], float],
    ) -> None:
        self._settings = settings
        self._database = database
        self._egress = egress
        self._limiters = limiters
        self._clock = clock
        self._known: dict[str, Client] = {}
        for id, known in settings.clients.items():
            secret = secret_from(known.secret_env, f"oauth.clients.{id}")
            secret_hash = hash_of(secret) if secret else None
            self._known[id] = Client(id, known.name, known.redirect_uris, source="settings", secret_hash=secret_hash)

    async def describe(self, id: str) -> Client:
        """This may fetch a URL that the caller chose, so call it only for a person who has signed in."""
        if self._is_document(id):
            return await self._fetch(id)
        return await self._registered(id)

    async def authenticate(self, request: Request, form: dict[str, str]) -> str:
        """Returns the caller's client id. A client may send its secret in the Authorization header or in the form."""
        id = form.get("client_id", "")
        secret = form.get("client_secret", "")
        scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            try:
                named, secret = map(unquote, base64.b64decode(encoded).decode().split(":", 1))
            except ValueError:
                raise OAuthError("invalid_client", "The Authorization header is malformed.") from None
            if id not in ("", named):
                raise OAuthError("invalid_client", "The header and the form name different clients.")
            id = named
        if self._is_document(id):
            # A client that a metadata document describes is always public.
            return id
        expected = (await self._registered(id)).secret_hash
        if expected and not hmac.compare_digest(expected, hash_of(secret)):
            raise OAuthError("invalid_client", "The client secret is missing or wrong.")
        return id

    async def register(self, request: Request) -> Response:
        """Dynamic client registration (RFC 7591)."""
        self._limiters.spend(("oauth", "register", address_of(request)), self._settings.registration_rate)
        asked = _read(ClientMetadata, await body_of(request))
        now = self._clock()
        method = asked.token_endpoint_auth_method or "client_secret_basic"
        if method not in AUTH_METHODS:
            raise OAuthError("invalid_client_metadata", f"token_endpoint_auth_method is {' or '.join(AUTH_METHODS)}.")
        secret = None if method == "none" else secrets.token_urlsafe(32)
        row = oauth.Registration(
            id=new_id("client", now),
            name=asked.client_name or "Unnamed client",
            redirect_uris=" ".join(asked.redirect_uris),
            secret_hash=hash_of(secret) if secret else None,
            created_at=now,
        )
        await self._database.write(partial(oauth.add_client, client=row, keep_unused=self._settings.unused_clients))
        answer: dict[str, Any] = {
            "client_id": row.id,
            "client_id_issued_at": int(now),
            "client_name": row.name,
            "redirect_uris": asked.redirect_uris,
            "token_endpoint_auth_method": method,
            "grant_types": GRANT_TYPES,
            "response_types": ["code"],
        }
        if secret:
            answer |= {"client_secret": secret, "client_secret_expires_at": 0}
        return json_response(answer, 201)

    def _is_document(self, id: str) -> bool:
        return self._settings.metadata_documents and id.startswith("https://")

    async def _registered(self, id: str) -> Client:
        if id in self._known:
            return self._known[id]
        if is_id(id):
            row = await self._database.lookup(partial(oauth.client, id=id))
            if row:
                redirect_uris = tuple(row.redirect_uris.split())
                return Client(id, row.name, redirect_uris, source="registration", secret_hash=row.secret_hash)
        raise OAuthError(
            "invalid_client", "This client is not registered. Remove the server from it, and add it again."
        )

    async def _fetch(self, url: str) -> Client:
        if len(url) > 500 or not _DOCUMENT_URL.fullmatch(url) or urlsplit(url).path == "/":
            raise OAuthError(
                "invalid_client", "A client's URL needs a host name and a path, and no dot segment, user or fragment."
            )
        try:
            reply = await self._egress.request(
                "GET", url, allow_private=False, timeout=5, max_bytes=BODY_BYTES, headers={"accept": "application/json"}
            )
        except EgressError:
            # The cause is left out, because it would tell a caller which private names exist.
            raise OAuthError("invalid_client", _NOT_FETCHED) from None
        if reply.status_code != 200:
            raise OAuthError("invalid_client", f"The address of the client's description answered {reply.status_code}.")
        document = _read(MetadataDocument, reply.content)
        if document.client_id != url:
            raise OAuthError("invalid_client", "The client's description names another client_id than its own URL.")
        preferred_method = document.token_endpoint_auth_method or "none"
        if preferred_method != "none" and "none" not in document.token_endpoint_auth_methods_supported:
            raise OAuthError("invalid_client", "The client's description must allow token_endpoint_auth_method none.")
        return Client(url, document.client_name, document.redirect_uris, source="document")
