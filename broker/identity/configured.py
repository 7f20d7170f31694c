"""Builds the `authenticate` function that broker.yaml describes."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from starlette.requests import HTTPConnection

from broker.background import Background
from broker.config.extras import require_extra
from broker.config.identity import Claims
from broker.config.policy import setting_fault
from broker.config.settings import Settings
from broker.identity.whoami import WhoAmIAuthenticator
from broker.product.product import Product

Authenticate = Callable[[HTTPConnection], Awaitable[Any]]


def authenticator(
    settings: Settings,
    folder: Path,
    product: Product,
    background: Background,
    clock: Callable[[], float],
) -> Authenticate:
    """Raises PolicyError if the settings do not say who is calling."""
    whoami = settings.identity.whoami
    jwt = settings.identity.jwt
    if whoami:
        _check_kinds(whoami, "whoami", settings, folder)
        return WhoAmIAuthenticator(whoami, settings, product, background)
    if jwt is None:
        cause = "nothing says who is calling; set `identity.whoami` or `identity.jwt`, or pass Broker(authenticate=…)"
        raise setting_fault(folder, cause, "identity")
    _check_kinds(jwt, "jwt", settings, folder)
    require_extra("jwt", feature="identity.jwt")
    from broker.identity.signed import SignedTokens

    try:
        return SignedTokens(jwt, settings.identity.credentials, clock)
    except ValueError as error:
        raise setting_fault(folder, f"`identity.jwt`: {error}", "identity", "jwt") from None


def _check_kinds(claims: Claims, key: str, settings: Settings, folder: Path) -> None:
    if settings.governs == "mcp-only":
        unused = [name for name in ("interactive", "service") if getattr(claims, name)]
        if unused:
            cause = (
                f"under `governs: mcp-only` every credential is delegated, so `{unused[0]}` has no effect; remove one"
            )
            raise setting_fault(folder, cause, "identity", key, unused[0])
    elif claims.interactive is None:
        cause = (
            "nothing tells a delegated credential from a person's own sign-in; say which is which with "
            f"`identity.{key}.interactive`, or set `governs: mcp-only` to govern only what MCP has accepted"
        )
        raise setting_fault(folder, cause, "identity", key)
