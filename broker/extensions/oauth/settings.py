"""The settings of the authorization server, and of the console's own sign-in."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, AnyUrl, Field, PositiveInt, ValidationError, model_validator

from broker.config.address import LOOPBACK
from broker.core.expression import Expression
from broker.core.model import Ability, Duration, Jmespath, Model, Rate

_LONGEST_LIFE_OF_ROLES = 12 * 3600
# A URI may have no fragment. Nor may it have a backslash, quote or space, which browsers and parsers read differently.
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:/[\w.~:/?\[\]@!$&()*+,;=%-]{1,1000}", re.ASCII)
_BROWSER_SCHEMES = re.compile(
    r"about|blob|chrome|data|file|filesystem|s?ftps?|intent|javascript|vbscript|view-source|wss?"
)


def check_redirect_uri(uri: str) -> str:
    if not _URI.fullmatch(uri):
        raise ValueError("must be an absolute URI of at most 1,000 characters, with no fragment")
    parts = urlsplit(uri)
    try:
        AnyUrl(uri)
    except ValidationError:
        raise ValueError("has a host or port that no browser could read") from None
    if "@" in parts.netloc or "%" in parts.netloc:
        raise ValueError("cannot have a user name or an escape in its host")
    if parts.scheme in ("http", "https"):
        check_secure_url(uri)
    elif _BROWSER_SCHEMES.fullmatch(parts.scheme):
        raise ValueError(f"cannot use the scheme {parts.scheme}:")
    return uri


def check_secure_url(url: str) -> str:
    parts = urlsplit(url)
    is_https = parts.scheme == "https" and bool(parts.hostname)
    is_loopback = parts.scheme == "http" and parts.hostname in LOOPBACK
    if not (is_https or is_loopback):
        raise ValueError("must be an https address, or http on loopback")
    return url


def _client_name(name: str) -> str:
    if not name.strip() or not name.isprintable() or "<" in name or ">" in name:
        raise ValueError("must be one line of plain text, with no markup")
    return name.strip()[:100].strip()


RedirectUris = Annotated[
    tuple[Annotated[str, AfterValidator(check_redirect_uri)], ...], Field(min_length=1, max_length=20)
]
ClientName = Annotated[str, AfterValidator(_client_name)]
SecureUrl = Annotated[str, AfterValidator(check_secure_url)]


class KnownClient(Model):
    name: ClientName
    """What the consent page calls the client."""
    redirect_uris: RedirectUris
    """Where a browser may be sent back to."""
    secret_env: str | None = None
    """The environment variable that holds its secret. Without one, the client is public."""


class OAuthSettings(Model):
    enabled: bool = False
    """Run the authorization server. It needs `user_tokens`, and is always on under `identity.link`."""
    scopes: tuple[Ability, ...] = ()
    """The abilities that clients are told to ask for at first. By default, all of them."""
    access_expires: Duration = 15 * 60
    """The life of an access token."""
    refresh_expires: Duration = 30 * 86400
    """A connection ends after this long with no refresh, and at `user_tokens.max_expires` in any case."""
    refresh_grace: Duration = 11 * 60
    """How long a spent refresh token still works. Some clients run several processes, of which one uses it late."""
    discovery: Literal["root", "api_root"] = "root"
    """With `api_root`, the issuer and its metadata lie under `{api_root}/broker`, for a proxy that forwards no more."""
    clients: dict[Annotated[str, Field(pattern=r"^[\w.-]{1,100}$")], KnownClient] = {}
    """Clients registered in advance, by client id."""
    metadata_documents: bool = True
    """Accept an https URL as a client id. Turn it off if the broker cannot reach the internet."""
    registration: bool = True
    """Let clients register themselves."""
    registration_rate: Rate = "30/m"
    """How often one address may register a client. Each process counts for itself."""
    unused_clients: PositiveInt = 10_000
    """How many registrations that nobody has connected are kept. Beyond that, the oldest are deleted."""


class Oidc(Model):
    issuer: SecureUrl
    """The provider's issuer, exactly as its discovery document has it."""
    client_id: str
    """The console's client id at the provider."""
    secret_env: str | None = None
    """The environment variable that holds the client secret. Without one, the console is a public client."""
    scopes: tuple[str, ...] = ()
    """The scopes to ask for in addition to `openid`."""
    subject: Jmespath = Expression("sub")
    """JMESPath over the ID token's claims. It must give the same subject as the person's other credentials do."""
    tenant: Jmespath | None = None
    """JMESPath for the person's tenant, which must also match."""
    name: Jmespath = Expression("name || preferred_username || email")
    """JMESPath for what pages call the person."""
    roles: Jmespath | None = None
    """JMESPath for the person's roles. They are read at sign-in, and hold until it ends."""
    expires: Duration = 8 * 3600
    """The life of a sign-in. With `roles`, it can be `12h` at most."""

    @model_validator(mode="after")
    def _roles_are_short_lived(self) -> Self:
        if self.roles and self.expires > _LONGEST_LIFE_OF_ROLES:
            raise ValueError("a role that is taken away holds until the sign-in ends, so `expires` can be 12h at most")
        return self


class ConsoleSettings(Model):
    oidc: Oidc | None = None
    """Sign people in to the console at an OpenID provider."""


SECTIONS = {"oauth": OAuthSettings, "console": ConsoleSettings}
