"""The page on which a person sees what is connected, revokes it, and mints a token."""

import json
import re
import shlex
from datetime import timedelta

from starlette.requests import Request
from starlette.responses import Response

from broker.console.json_api import actor_of
from broker.console.pages import Pages
from broker.core.outcome import BadArguments, Refusal
from broker.extension import Services
from broker.extensions.oauth.clients import destination_of
from broker.extensions.oauth.connections import Connections
from broker.extensions.oauth.consent import in_words
from broker.extensions.oauth.settings import OAuthSettings
from broker.gate.origins import public_url
from broker.identity.tokens import UserTokens

_DAY = 86400


def client_settings(name: str, url: str, token: str) -> dict[str, str]:
    """What to paste into each client, under where it goes."""
    key, bearer = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or "broker", f"Bearer {token}"
    remote = {"url": url, "headers": {"Authorization": bearer}}
    # With no space in the argument, which some hosts of mcp-remote would split.
    bridge = {"command": "npx", "args": ["-y", "mcp-remote", url, "--header", "Authorization:${AUTH}"]}
    command = ["claude", "mcp", "add", "--transport", "http", key, url, "--header", f"Authorization: {bearer}"]
    files = {
        "Claude Desktop: claude_desktop_config.json": {"mcpServers": {key: bridge | {"env": {"AUTH": bearer}}}},
        "Cursor: ~/.cursor/mcp.json": {"mcpServers": {key: remote}},
        "VS Code: your user mcp.json": {"servers": {key: {"type": "http", **remote}}},
    }
    return {"Claude Code": shlex.join(command)} | {where: json.dumps(file, indent=2) for where, file in files.items()}


class Overview:
    def __init__(self, services: Services, pages: Pages, tokens: UserTokens, connections: Connections) -> None:
        self._services, self._settings, self._pages = services, services.settings, pages
        self._tokens, self._connections = tokens, connections
        usual, most = self._settings.user_tokens.expires, self._settings.user_tokens.max_expires
        lives = sorted({usual, *(days * _DAY for days in (1, 7, 30, 90, 365) if days * _DAY <= most)})
        self._lives = {f"{life:.0f}": life for life in lives}

    async def show(self, request: Request, problem: str = "") -> Response:
        person, now = actor_of(request), self._services.clock()
        live = [token for token in await self._tokens.of(person) if token.revoked_at is None and token.expires_at > now]
        consents = await self._connections.of(person)
        return self._pages.render(
            request,
            "connections.html",
            400 if problem else 200,
            clients=[token for token in live if token.audience],
            tokens=[token for token in live if not token.audience],
            destinations={consent.connection: destination_of(consent.redirect_uri) for consent in consents},
            url=self._url(request) if self._settings.section("oauth", OAuthSettings).enabled else None,
            abilities=in_words(self._settings, self._tokens.abilities()),
            lives=self._lives,
            usual=self._settings.user_tokens.expires,
            problem=problem,
        )

    async def mint(self, request: Request) -> Response:
        form = await self._pages.form(request)
        name, abilities = str(form.get("name", "")), [str(ability) for ability in form.getlist("ability")]
        try:
            if not abilities:
                raise BadArguments("Tick at least one ability.")
            if (life := self._lives.get(str(form.get("life")))) is None:
                raise BadArguments("Choose when the token expires.")
            expires = timedelta(seconds=life)
            minted = await self._tokens.mint(actor_of(request), name=name, abilities=abilities, expires=expires)
        except BadArguments as bad:
            return await self.show(request, bad.outcome.detail)
        settings = client_settings(self._settings.name, self._url(request), minted.token)
        return self._pages.render(request, "minted.html", 201, title=name, minted=minted, settings=settings)

    async def revoke(self, request: Request) -> Response:
        if not await self._tokens.revoke(actor_of(request), request.path_params["id"]):
            raise Refusal("not_found", "You have no such connection, or it has been revoked already.", 404)
        return self._pages.redirect(request, "/connections")

    def _url(self, request: Request) -> str:
        return public_url(self._settings, request.scope) + self._services.builtin.mcp_path
