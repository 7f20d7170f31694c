"""Defines the type of a setting that holds an http or https address, and the names of loopback."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

LOOPBACK = ("127.0.0.1", "::1", "localhost")
"""The names of this machine, as `urlsplit` gives a host."""


def _url(url: str) -> str:
    parts = urlsplit(url)
    # Reading the port raises ValueError if it is no number.
    has_address = parts.hostname and parts.port != 0
    if parts.scheme not in ("http", "https") or not has_address or parts.query or parts.fragment or "@" in parts.netloc:
        raise ValueError("must be an http or https address with no query, such as https://app.example.com")
    return url.rstrip("/")


Url = Annotated[str, AfterValidator(_url)]
