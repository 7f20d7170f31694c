"""Chooses between an app in this process and the product at `product.url`, and refuses what a sidecar cannot do."""

from pathlib import Path

from starlette.types import ASGIApp

from broker.config.extras import require_extra
from broker.config.policy import setting_fault
from broker.config.settings import Settings
from broker.product.sidecar.headers import SidecarHeaders

_CURRENT_ACTOR = "the product's handlers would have to ask `current_actor`, which does not reach another process"


def product_app(app: ASGIApp | None, settings: Settings, folder: Path) -> ASGIApp:
    """Returns `app`, or else one that stands for the product at `product.url`. There must be exactly one."""
    if settings.product.url is None:
        if app is None:
            raise setting_fault(folder, "there is no product; name its app, or set `product.url`", "product")
        return app
    if app is not None:
        cause = "`product.url` makes the broker a sidecar, but it was given an app too; leave out one of them"
        raise setting_fault(folder, cause, "product", "url")
    require_extra("sidecar", feature="product.url")
    _check_tokens(settings, folder)
    from broker.product.sidecar.transport import RemoteApp

    return RemoteApp(settings)


def sidecar_headers_of(app: ASGIApp, settings: Settings) -> SidecarHeaders | None:
    """For a sidecar, returns the header rules by which `app` sends. The gate must judge by the same ones."""
    if settings.product.url is None:
        return None
    from broker.product.sidecar.transport import RemoteApp

    assert isinstance(app, RemoteApp), "`product_app` gives a sidecar no other"
    return app.sidecar_headers


def _check_tokens(settings: Settings, folder: Path) -> None:
    """A token that the broker has issued means nothing to the product, unless a linked credential takes its place."""
    if settings.identity.link:
        return
    if settings.user_tokens.enabled:
        cause = f"a sidecar's product cannot take the broker's user tokens: {_CURRENT_ACTOR}; remove `user_tokens`"
        raise setting_fault(folder, cause, "user_tokens")
    oauth = getattr(settings, "oauth", None)
    if oauth and oauth.enabled:
        cause = f"a sidecar's product cannot take the broker's OAuth tokens: {_CURRENT_ACTOR}; set `identity.link`"
        raise setting_fault(folder, cause, "oauth")
