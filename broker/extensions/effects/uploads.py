"""Takes in a bundle or an artifact by a one-use URL, so that it does not pass through the model."""

import asyncio
import hashlib
import re
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from broker.core.actor import Actor
from broker.core.outcome import Abort, BadArguments, Refusal, unavailable
from broker.extensions.effects.settings import UploadSettings
from broker.extensions.effects.store import uploads
from broker.extensions.effects.store.uploads import Ticket, Upload
from broker.store.database import Database
from broker.store.sql import Tx

_OPEN_TICKETS, _ARRIVING, _FILES = 20, 4, 1000


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _missing() -> Refusal:
    return Refusal("upload_missing", "You have no upload with this digest. Send the file with create_upload.", 404)


def size_of(tx: Tx, actor: Actor, sha256: str, now: float) -> int:
    if not re.fullmatch(r"[0-9a-f]{64}", sha256):
        raise BadArguments("An upload is named by its SHA-256: 64 lower-case hex digits.")
    if (size := uploads.size(tx, actor.key, sha256, now)) is None:
        raise _missing()
    return size


@dataclass(frozen=True)
class Uploads:
    settings: UploadSettings
    database: Database
    clock: Callable[[], float]
    _arriving: list[tuple[str, str]] = field(default_factory=list, init=False)
    """The uploader of each file that this process holds in memory."""

    async def open(self, actor: Actor) -> tuple[str, float]:
        """A ticket, and when it expires."""
        token, now = secrets.token_urlsafe(32), self.clock()
        ticket = Ticket(_sha256(token.encode()), *actor.key, now + self.settings.url_life)
        if not await self.database.write(partial(uploads.issue, ticket=ticket, now=now, cap=_OPEN_TICKETS)):
            raise Abort(unavailable("too_many_uploads", f"{_OPEN_TICKETS} of your upload URLs are unused.", 429, 60))
        return token, ticket.expires_at

    async def receive(self, token: str, read: Callable[[int], Awaitable[bytes]]) -> Upload:
        """The ticket is spent before `read` is given the size limit, so a URL that reaches an access log is dead."""
        hash = _sha256(token.encode())
        ticket = await self.database.lookup(partial(uploads.ticket, hash=hash))
        if not (
            ticket and ticket.expires_at > self.clock() and await self.database.write(partial(uploads.spend, hash=hash))
        ):
            raise Refusal(
                "not_found", "This upload URL is used, expired or unknown. Ask create_upload for another.", 404
            )
        if self._arriving.count(uploader := (ticket.tenant, ticket.subject)) >= _ARRIVING:
            detail = f"{_ARRIVING} of your files are still arriving. Wait for one, then ask for another URL."
            raise Abort(unavailable("too_many_uploads", detail, 429, 10))
        self._arriving.append(uploader)
        try:
            return await self._keep(ticket, read)
        finally:
            self._arriving.remove(uploader)

    async def _keep(self, ticket: Ticket, read: Callable[[int], Awaitable[bytes]]) -> Upload:
        settings = self.settings
        try:
            async with asyncio.timeout(settings.url_life):
                content = await read(settings.max_bytes)
        except TimeoutError:
            raise Refusal("incomplete_request", "The file took too long to arrive.", 408) from None
        sha256, now = await asyncio.to_thread(_sha256, content), self.clock()
        upload = Upload(ticket.tenant, ticket.subject, sha256, len(content), now + settings.keep, content)
        add = partial(uploads.add, upload=upload, now=now, max_files=_FILES, max_bytes=settings.actor_bytes)
        if not await self.database.write(add, bulky=True):
            limit = f"{_FILES:,} files and {settings.actor_bytes:,} bytes"
            raise Refusal("too_large", f"Your uploads may hold {limit} together. Wait for earlier ones to expire.", 413)
        return upload

    async def content(self, actor: Actor, sha256: str) -> bytes:
        content = await self.database.read(partial(uploads.content, actor=actor.key, sha256=sha256, now=self.clock()))
        if content is None or await asyncio.to_thread(_sha256, content) != sha256:
            raise _missing()
        return content
