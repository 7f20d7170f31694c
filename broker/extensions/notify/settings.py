"""The settings of notifications."""

from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator

from broker.core.model import Model

_PORTS = range(1, 2**16)


def _webhook_url(written: str) -> str:
    """The error does not quote the address, since Slack's is a secret."""
    # Every broker imports this module, and only one that notifies needs the HTTP client.
    import httpx2

    # A variable that is filled from a file often ends in a line break.
    text = written.strip()
    with suppress(httpx2.InvalidURL, ValueError):
        url = httpx2.URL(text)
        has_usable_port = url.port is None or url.port in _PORTS
        if url.scheme in ("http", "https") and url.host and has_usable_port and not url.userinfo:
            return text
    raise ValueError("must be a well-formed http or https address, with no user name in it")


class NotifySettings(Model):
    url: Annotated[str, AfterValidator(_webhook_url)] | None = None
    """Where each notification is posted. Give an address that is a secret as BROKER_NOTIFY__URL."""
    secret_env: str = "BROKER_NOTIFY_SECRET"
    """The environment variable that holds the signing secret, or several with spaces between."""


SECTIONS = {"notify": NotifySettings}
