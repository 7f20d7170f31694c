"""The addresses that the broker gives out."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from broker.config.settings import Settings
from broker.core.reply import header


def public_url(settings: Settings, scope: Mapping[str, Any]) -> str:
    """The app's root, as configured or else as this request reached it."""
    if settings.url:
        return settings.url
    root = scope.get("root_path", "")
    return f"{scope.get('scheme', 'http')}://{header(scope['headers'], b'host') or 'localhost'}{quote(root)}"


def approval_link(settings: Settings, scope: Mapping[str, Any], id: str) -> str:
    page = (settings.approval_url or f"{settings.api_root}/broker/approvals/{{id}}").replace("{id}", id)
    return public_url(settings, scope) + page if page.startswith("/") else page
