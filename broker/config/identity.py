"""Defines the settings that say how a caller is recognized."""

from functools import cached_property
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from broker.core.model import Duration, Jmespath, Model, Rate, route_name


def plain_get(text: str) -> str:
    """Checks that a route is a GET which the broker can send as it is written, and returns its name."""
    route = route_name(text)
    if not route.startswith("GET ") or "{" in route or not route.isascii() or route.count(" ") > 1:
        raise ValueError("must be a GET with no placeholder, percent-encoded, such as GET /users/me")
    return route


def _web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.fragment or parts.username:
        raise ValueError("must be an http or https address, such as https://id.example.com")
    return url


def _listed(written: object) -> object:
    return [written] if isinstance(written, str) else written


WebAddress = Annotated[str, AfterValidator(_web_address)]
Audiences = Annotated[
    tuple[Annotated[str, Field(min_length=1)], ...],
    Field(min_length=1),
    BeforeValidator(_listed, json_schema_input_type=str | list[str]),
]


class Credentials(Model):
    """Where, beside the Authorization header, the product takes a token."""

    headers: tuple[str, ...] = ()
    """Headers, beside Authorization, in which the product takes a token."""
    cookies: tuple[str, ...] = ()
    """Cookies in which the product takes a token or a session."""
    query: tuple[str, ...] = ()
    """Query keys in which the product takes a token."""

    @cached_property
    def header_names(self) -> tuple[bytes, ...]:
        """The listed header names in lower-case bytes, as ASGI gives them."""
        return tuple(name.lower().encode() for name in self.headers)

    @cached_property
    def header_spellings(self) -> frozenset[bytes]:
        """The listed header names and Authorization, with each underscore written as a dash."""
        return frozenset(name.replace(b"_", b"-") for name in (b"authorization", *self.header_names))


class Claims(Model):
    """JMESPath expressions over a who-am-I answer, or over a token's claims."""

    subject: Jmespath
    """The person's id. Where it gives nothing, the caller is nobody."""
    tenant: Jmespath | None = None
    """The person's tenant, in a product that has tenants."""
    name: Jmespath | None = None
    """What pages call the person. By default their subject."""
    roles: Jmespath | None = None
    """The person's roles in the product: a list of names, or one name."""
    connection: Jmespath | None = None
    """An id of the credential that outlasts a refresh. By default a JWT's client, or else a digest."""
    abilities: Jmespath | None = None
    """The credential's abilities: a list, or words with spaces between. By default it has them all."""
    interactive: Jmespath | None = None
    """Exactly `true` for a person's own sign-in. By default every credential is delegated."""
    service: Jmespath | None = None
    """Exactly `true` for a program's own credential, which passes the gate and never approves."""

    @model_validator(mode="after")
    def _abilities_are_not_blank(self) -> Self:
        if "abilities" in self.model_fields_set and self.abilities is None:
            raise ValueError("`abilities` is empty; give an expression, or remove the key to allow them all")
        return self


class WhoAmISettings(Claims):
    route: Annotated[str, AfterValidator(plain_get)]
    """The product's route that says whose credential it was sent."""


class JwtSettings(Claims):
    subject: Jmespath = Field(default="sub", validate_default=True)
    """The person's id."""
    issuer: Annotated[str, Field(min_length=1)]
    """The `iss` that a token must have."""
    audience: Audiences
    """One audience or several. A token needs one of them."""
    scope_prefix: Annotated[str, Field(pattern=r"^[!#-\[\]-~]*$")] = ""
    """What the issuer writes before the name of each scope, such as `api://tracker/`."""
    id_tokens: bool = False
    """Take an ID token as if it were an access token. Turn it on only if the product's own API does so."""
    jwks_url: str | None = None
    """Where the issuer publishes its keys. Give this, `public_key` or `secret_env`."""
    public_key: str | None = None
    """A key or a certificate, as PEM text."""
    secret_env: str | None = None
    """The name of the environment variable that holds a shared secret."""
    algorithm: str | None = None
    """RS, ES or HS at 256, 384 or 512, as in `RS256`. It is needed only where the key does not tell."""

    @model_validator(mode="after")
    def _one_key(self) -> Self:
        given = [key for key in (self.jwks_url, self.public_key, self.secret_env) if key is not None]
        if len(given) != 1:
            raise ValueError("give exactly one of `jwks_url`, `public_key` and `secret_env`")
        return self


class LinkProvider(Model):
    """The OAuth provider whose access tokens the product takes."""

    issuer: WebAddress | None = None
    """The provider's address, under which its OpenID or RFC 8414 discovery document lies."""
    authorization_url: WebAddress | None = None
    """With `token_url`, this takes the place of `issuer` for a provider that has no discovery document."""
    token_url: WebAddress | None = None
    """The provider's token endpoint. It goes with `authorization_url`."""
    client_id: str
    """The broker's client id at the provider."""
    secret_env: str | None = None
    """The environment variable that holds the client secret. Without one, the broker is a public client."""
    scopes: tuple[str, ...] = ()
    """The scopes to ask for. They must cover who-am-I and every listed route."""
    parameters: dict[str, str] = {}
    """More parameters for the authorization request, such as Auth0's `audience`."""

    @model_validator(mode="after")
    def _one_way_to_find_it(self) -> Self:
        given = (bool(self.issuer), bool(self.authorization_url), bool(self.token_url))
        if given not in ((True, False, False), (False, True, True)):
            raise ValueError("give either `issuer`, or both `authorization_url` and `token_url`")
        return self


class LinkSettings(Model):
    header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")] = "Authorization"
    """The header in which the product takes its token. List any other than Authorization in `credentials.headers`."""
    scheme: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]*$")] | None = None
    """The word before the token. By default it is Bearer in Authorization, and nothing in another header."""
    token_page: Annotated[str, Field(pattern=r"^(https?://|/)\S*$")] | None = None
    """The product's page on which a person makes a token. The form for pasting one links to it."""
    oauth: LinkProvider | None = None
    """Have people sign in at the product's provider, instead of pasting a token."""
    rate: Rate = "10/m"
    """How often one address may try a pasted token. Each process counts for itself."""

    @cached_property
    def prefix(self) -> str:
        """What stands before the token in its header."""
        scheme = self.scheme
        if scheme is None and self.header.lower() == "authorization":
            scheme = "Bearer"
        return f"{scheme} " if scheme else ""


class Identity(Model):
    whoami: WhoAmISettings | None = None
    """Learn who is calling from a route of the product's. Its other keys are JMESPath over that route's answer."""
    jwt: JwtSettings | None = None
    """Learn who is calling from a JWT. `subject` and the keys like it are JMESPath over its claims."""
    link: LinkSettings | None = None
    """Give clients the broker's own tokens, and call the product with a credential that each person has linked."""
    direct: bool = True
    """Whether MCP takes the product's own tokens. Turn it off if a client could go round the broker."""
    credentials: Credentials = Credentials()
    remembered_per_subject: PositiveInt = 1000
    """How many digests are kept of one person's credentials that MCP has accepted."""

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.whoami and self.jwt:
            raise ValueError("`whoami` and `jwt` both say who is calling; keep one")
        return self

    @model_validator(mode="after")
    def _linked_header_is_listed(self) -> Self:
        if self.link and self.link.header.lower().encode() not in (b"authorization", *self.credentials.header_names):
            raise ValueError(
                f"`link.header` is a place for credentials; add {self.link.header} to `credentials.headers`"
            )
        return self


class UserTokenSettings(Model):
    enabled: bool = False
    """Issue delegated tokens of the broker's own, and recognize them."""
    expires: Duration = 30 * 86400
    """The life of a token that is minted without one."""
    max_expires: Duration = 365 * 86400
    """The longest life that a person can choose for a token."""
