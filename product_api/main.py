"""The app for `broker serve product_api.main:app`, set up by PRODUCT_* variables."""

from os import environ
from pathlib import Path

from product_api.app import create_app

_policies = environ.get("PRODUCT_POLICIES")

app = create_app(
    Path(environ.get("PRODUCT_DATA") or "."),
    policies=Path(_policies) if _policies else None,
    database=environ.get("PRODUCT_DATABASE") or None,
)
