"""Decides which headers cross between the broker and a product in another process, and writes the broker's own."""

from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.types import Scope

from broker.config.address import LOOPBACK
from broker.config.settings import Settings
from broker.core.outcome import Refusal
from broker.core.reply import Headers, header
from broker.product.console_cookies import is_console_cookie, without_console_cookies

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer transfer-encoding "
    b"upgrade http2-settings".split()
)
# A product believes these when they come from the proxy in front of it, and the broker is now that proxy. A star
# stands for any rest.
_FORWARDING = (
    *("forwarded", "forwarded-for", "x-forwarded", "x-forwarded-*", "x-original-forwarded-*", "x-real-ip", "x-host"),
    *("client-ip", "x-client-ip", "x-cluster-client-ip", "true-client-ip", "cf-connecting-*", "fastly-client-ip"),
    *("fly-client-ip", "x-envoy-*", "x-scheme", "x-url-scheme", "front-end-https", "x-script-name", "script-name"),
    # CGI turns this one into the variable HTTP_PROXY.
    "proxy",
)
_IDENTITY = (
    *("remote-user", "remote-name", "remote-email", "remote-groups", "x-remote-*", "x-webauth-*", "x-auth-request-*"),
    *("x-user", "x-user-id", "x-user-name", "x-username", "x-user-email", "x-user-role", "x-user-roles"),
    *("x-auth-user", "x-auth-username", "x-authenticated-*", "x-consumer-*", "x-authentik-*", "x-pomerium-*"),
    *("x-vouch-*", "oidc-claim-*", "tailscale-user-*", "cf-access-authenticated-*", "x-goog-authenticated-*"),
    *("x-amzn-oidc-*", "x-ms-client-principal*", "x-ssl-*", "ssl-client-*", "x-client-cert*", "client-cert*"),
)
# The broker's server writes these itself, and would otherwise send each twice.
_NOT_IN_ANSWERS = _HOP_BY_HOP | {b"date", b"server"}
_WRITTEN_ANEW = _HOP_BY_HOP | {b"host", b"content-length", b"expect"}
# CGI and WSGI read a header with underscores as the one with hyphens, and PHP does so with dots too.
_SPELLING = bytes.maketrans(b"_.", b"--")


class SidecarHeaders:
    """The headers of requests to one product, and of its answers."""

    def __init__(self, settings: Settings) -> None:
        assert settings.product.url, "only a sidecar has headers to send"
        self._product_url = settings.product.url
        self._product = urlsplit(settings.product.url)
        self._public = urlsplit(settings.url) if settings.url else None
        self._is_proxy = settings.product.proxy
        listed = [*_FORWARDING, *_IDENTITY, *settings.product.identity_headers]
        names = [spelling(name.lower().encode()) for name in listed]
        self._trusted = frozenset(names)
        self._trusted_prefixes = tuple(name.removesuffix(b"*") for name in names if name.endswith(b"*"))
        declared = (name.lower().encode() for name in settings.headers.request.values())
        self._callers_own = frozenset((*settings.identity.credentials.header_names, *declared))

    def is_trusted(self, name: bytes) -> bool:
        """Whether the product may take this header as its proxy's word on who is calling, or from where."""
        if name in self._callers_own:
            return False
        name = spelling(name)
        return name in self._trusted or name.startswith(self._trusted_prefixes)

    def from_client(self, headers: Headers) -> list[tuple[bytes, bytes]]:
        """Returns a direct request's headers without those that are for this hop, or that a client may not set."""
        for_this_hop = _named_in_connection(headers) - {b"host", b"content-length"}
        return [
            (name, value)
            for name, value in headers
            if name not in for_this_hop and spelling(name) not in _HOP_BY_HOP and not self.is_trusted(name)
        ]

    def to_product(self, scope: Scope) -> list[tuple[str, str]]:
        """Returns the headers to send, but for the body's length. Raises Refusal for one that cannot be sent whole."""
        host, scheme = self._public_address(scope)
        # A server that has TLS may choose a site by the Host header, so there that is always the product's own.
        keeps_host = self._is_proxy and self._product.scheme == "http"
        headers = [("host", host if keeps_host else self._product.netloc)]
        for name, value in without_console_cookies(scope)["headers"]:
            spelt = spelling(name)
            if spelt not in _WRITTEN_ANEW and not spelt.startswith(b"broker-") and not self.is_trusted(name):
                headers.append((name.decode("latin-1"), text_of(name, value)))
        client = scope.get("client")
        if client:
            headers += [("x-forwarded-for", client[0]), ("x-real-ip", client[0])]
        if self._is_proxy:
            headers += [("x-forwarded-host", host), ("x-forwarded-proto", scheme)]
        elif self._product.scheme == "http":
            headers.append(("x-forwarded-proto", scheme))
        return headers

    def from_product(self, raw: Collection[tuple[bytes, bytes]], scope: Scope) -> list[tuple[bytes, bytes]]:
        headers = [(name.lower(), value) for name, value in raw]
        dropped = _NOT_IN_ANSWERS | _named_in_connection(headers)
        kept = []
        for name, value in headers:
            if name == b"location" and self._is_proxy:
                kept.append((name, self._public_location(value, scope)))
            elif name == b"set-cookie" and is_console_cookie(value):
                continue
            elif name not in dropped and not name.startswith(b"broker-"):
                kept.append((name, value))
        return kept

    def _public_address(self, scope: Scope) -> tuple[str, str]:
        """Returns the host and scheme at which clients reach the broker. A client cannot choose another host."""
        if self._public:
            return self._public.netloc, self._public.scheme
        host = header(scope["headers"], b"host") or ""
        scheme = scope.get("scheme", "http")
        return (host if _is_loopback(host) else self._product.netloc), scheme

    def _public_location(self, location: bytes, scope: Scope) -> bytes:
        """A redirect to the product's own address would lead the client round the broker."""
        private = self._product_url.encode()
        if location != private and not location.startswith((private + b"/", private + b"?")):
            return location
        host, scheme = self._public_address(scope)
        root = self._public.path if self._public else scope.get("root_path", "")
        return f"{scheme}://{host}{root}".encode() + location.removeprefix(private)


def spelling(name: bytes) -> bytes:
    """Returns the one name that a server may take each spelling of a lower-case header's name for."""
    return name.translate(_SPELLING)


def text_of(name: bytes, value: bytes) -> str:
    """The HTTP client writes text as UTF-8, so other bytes would not arrive as they were judged."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        detail = f"The header `{name.decode('latin-1')[:64]}` must be ASCII or UTF-8 to be sent on to the product."
        raise Refusal("invalid_arguments", detail, 400) from None


def _named_in_connection(headers: Headers) -> set[bytes]:
    lines = (value.lower() for name, value in headers if name == b"connection")
    return {token.strip() for line in lines for token in line.split(b",")}


def _is_loopback(host: str) -> bool:
    name, colon, port = host.rpartition(":")
    if not (colon and port.isdecimal()):
        name = host
    return name.removeprefix("[").removesuffix("]") in LOOPBACK
