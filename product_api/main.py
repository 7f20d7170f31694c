"""The app for `broker serve product_api.main:app`, set up by PRODUCT_* variables."""

from os import environ
from pathlib import Path
from typing import Any

from broker import Mailer
from product_api.app import create_app


def _mailer() -> Mailer | None:
    if not (host := environ.get("PRODUCT_SMTP_HOST")):
        return None
    if not (sender := environ.get("PRODUCT_SMTP_SENDER")):
        raise ValueError("PRODUCT_SMTP_HOST is set, so PRODUCT_SMTP_SENDER must give the address that mail comes from.")
    options: dict[str, Any] = {
        name: environ.get(f"PRODUCT_SMTP_{name.upper()}") or None for name in ("tls", "username", "password")
    }
    return Mailer(host, int(environ.get("PRODUCT_SMTP_PORT") or 587), sender, **options)


app = create_app(
    Path(environ.get("PRODUCT_DATA") or "."),
    policies=Path(folder) if (folder := environ.get("PRODUCT_POLICIES")) else None,
    database=environ.get("PRODUCT_DATABASE") or None,
    smtp=_mailer(),
)
