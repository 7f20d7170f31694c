"""The app for `broker serve product_api.main:app`, set up by PRODUCT_* variables."""

from os import environ
from pathlib import Path

from product_api.app import create_app

app = create_app(
    Path(environ.get("PRODUCT_DATA") or "."),
    policies=Path(folder) if (folder := environ.get("PRODUCT_POLICIES")) else None,
    database=environ.get("PRODUCT_DATABASE") or None,
)
