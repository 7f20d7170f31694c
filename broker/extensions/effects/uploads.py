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
from broker.extensions.effects.store.uploads import StoredUpload, Ticket
from broker.store.database import Database
from broker.store.sql import Tx

# Each actor may have this many unused upload URLs, files that are arriving at one process, and stored files.
_OPEN_TICKETS = 20
_ARRIVING = 4
_FILES = 1000


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _missing() -> Refusal:
    return Refusal("upload_missing", "You have no upload with this digest. Send the file with create_upload.", 404)


def size_of(tx: Tx, actor: Actor, sha256: str, now: float) -> int:
    if not re.fullmatch(r"[0-9a-f]{64}", sha256):
        raise BadArguments("An upload is named by its SHA-256: 64 lower-case hex digits.")
    size = uploads.size(tx, actor.key, sha256, now)
    if size is None:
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
        """Issues a ticket for one upload, and returns its token and the time at which it expires."""
        token = secrets.token_urlsafe(32)
        now = self.clock()
        tenant, subject = actor.key
        ticket = Ticket(
            hash=_sha256(token.encode()), tenant=tenant, subject=subject, expires_at=now + self.settings.url_life
        )
        if not await self.database.write(partial(uploads.issue, ticket=ticket, now=now, cap=_OPEN_TICKETS)):
            raise Abort(unavailable("too_many_uploads", f"{_OPEN_TICKETS} of your upload URLs are unused.", 429, 60))
        return token, ticket.expires_at

    async def receive(self, token: str, read: Callable[[int], Awaitable[bytes]]) -> StoredUpload:
        """Stores the file that `read` returns when it is given the size limit.

        The ticket is spent first, so that the URL is useless by the time it reaches an access log.
        """
        ticket = await self._spend(token)
        if ticket is None:
            raise Refusal(
                "not_found", "This upload URL is used, expired or unknown. Ask create_upload for another.", 404
            )
        uploader = (ticket.tenant, ticket.subject)
        if self._arriving.count(uploader) >= _ARRIVING:
            detail = f"{_ARRIVING} of your files are still arriving. Wait for one, then ask for another URL."
            raise Abort(unavailable("too_many_uploads", detail, 429, 10))
        self._arriving.append(uploader)
        try:
            return await self._keep(ticket, read)
        finally:
            self._arriving.remove(uploader)

    async def _spend(self, token: str) -> Ticket | None:
        hash = _sha256(token.encode())
        ticket = await self.database.lookup(partial(uploads.ticket, hash=hash))
        if ticket is None or ticket.expires_at <= self.clock():
            return None
        was_unspent = await self.database.write(partial(uploads.spend, hash=hash))
        return ticket if was_unspent else None

    async def _keep(self, ticket: Ticket, read: Callable[[int], Awaitable[bytes]]) -> StoredUpload:
        settings = self.settings
        try:
            async with asyncio.timeout(settings.url_life):
                content = await read(settings.max_bytes)
        except TimeoutError:
            raise Refusal("incomplete_request", "The file took too long to arrive.", 408) from None
        sha256 = await asyncio.to_thread(_sha256, content)
        now = self.clock()
        upload = StoredUpload(
            tenant=ticket.tenant,
            subject=ticket.subject,
            sha256=sha256,
            size=len(content),
            expires_at=now + settings.keep,
            content=content,
        )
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
