"""One source's list of tools: fetched when it is needed, by one fetch for all who need it, and kept for its TTL."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

import pydantic_core

from broker.core.outcome import Abort
from broker.core.secret import Secret
from broker.extensions.upstreams.definition import FIELDS, Definition, tool_name
from broker.extensions.upstreams.link import Fault, Link
from broker.extensions.upstreams.settings import Upstream
from broker.openapi import Unsupported

log = logging.getLogger("broker")

RETRY_AFTER = 2
MAX_PAGES = 1000
# How long a listing waits for a source that ran out of time when it was last asked.
_GLANCE = 0.25
_CLOSED = "was closed"


@dataclass(frozen=True, eq=False)
class Listing:
    """The same object for as long as the source lists the same tools. `skipped` says why a tool is not offered."""

    tools: Mapping[str, Definition] = field(default_factory=dict)
    by_tool_name: Mapping[str, Definition] = field(default_factory=dict)
    skipped: Mapping[str, str] = field(default_factory=dict)
    read: Mapping[bytes, Definition | tuple[str, str]] = field(default_factory=dict)
    """What each tool's JSON was read as, so that only a changed tool is read again."""


NOTHING = Listing()


class Discovery:
    def __init__(
        self,
        name: str,
        path: str,
        spec: Upstream,
        link: Link,
        secret: Callable[[], Awaitable[Secret | None]],
        clock: Callable[[], float],
        limit: int,
    ) -> None:
        self._name, self._path, self._spec, self._link = name, path, spec, link
        self._secret, self._clock, self._limit = secret, clock, limit
        self.last = NOTHING
        """The last list that the source gave, however old."""
        self.fault: str | None = None
        """Why the last fetch failed."""
        self._good = (0.0, 0.0)
        self._fetching: asyncio.Task[None] | None = None
        self._patience = 0.0
        self._slow = self._overdue = self._reading = False

    async def current(self, *, fresh: bool = False) -> Listing:
        """For a call. With `fresh`, whatever the TTL. Raises a Fault."""
        if (fresh and not self.fault) or not self.in_date():
            await asyncio.wait([self._fetch()])
        if self.fault:
            raise Fault(self.fault)
        return self.last

    async def renew(self) -> None:
        """For a listing, which goes on without a source that is slow."""
        fetching, loop = self._fetch(), asyncio.get_running_loop()
        if (left := self._patience - loop.time()) > 0:
            await asyncio.wait([fetching], timeout=left)
        if self._reading:
            # The source has answered. The broker's own reading gets as long again, for all who wait together.
            await asyncio.wait([fetching], timeout=self._patience + self._spec.wait - loop.time())
        self._overdue = not fetching.done()

    @property
    def offered(self) -> Listing:
        return NOTHING if self.fault or self._overdue else self.last

    async def aclose(self) -> None:
        if self._fetching:
            self._fetching.cancel()
            await asyncio.wait([self._fetching])
        self._good, self._fetching = (0.0, 0.0), None

    def in_date(self) -> bool:
        return self._good[0] <= self._clock() < self._good[1]

    def _fetch(self) -> asyncio.Task[None]:
        """A task of its own, so that a caller who leaves does not end it for the others."""
        if self._fetching is None or self._fetching.done():
            self._patience = asyncio.get_running_loop().time() + (_GLANCE if self._slow else self._spec.wait)
            self._fetching = asyncio.create_task(self._refresh(), context=contextvars.Context())
        return self._fetching

    async def _refresh(self) -> None:
        fault: str | None = _CLOSED
        try:
            async with asyncio.timeout(self._spec.timeout):
                secret = await self._secret()
                texts = await self._texts(secret)
            if texts.keys() != self.last.read.keys():
                self._reading = True
                self.last = await asyncio.to_thread(self._read, texts, secret)
            fault = None
        except TimeoutError:
            fault = "did not list its tools in time"
        except Fault as error:
            fault = str(error)
        except Abort as abort:
            fault = f"cannot be given its secret: {abort.outcome.detail.rstrip('.')}"
        except Exception as error:  # One source's failure, of whatever kind, must not reach the others.
            fault = f"could not be listed ({type(error).__name__})"
        finally:
            if fault not in (None, _CLOSED, self.fault):
                log.warning("The upstream %s %s.", self._name, fault)
            now, ttl = self._clock(), self._spec.ttl
            self.fault, self._good = fault, (now, now + (min(ttl, RETRY_AFTER) if fault else ttl))
            self._overdue = self._reading = False
            self._slow = bool(fault) and asyncio.get_running_loop().time() >= self._patience

    async def _texts(self, secret: Secret | None) -> dict[bytes, None]:
        """Each tool's JSON, without the fields that the broker has no use for."""
        texts: dict[bytes, None] = {}
        cursors: set[str | None] = set()
        count = size = 0
        async with aclosing(self._link.pages(secret)) as pages:
            async for page, cursor in pages:
                if (count := count + len(page)) > self._spec.max_tools:
                    raise Fault(f"lists more than the limit of {self._spec.max_tools:,} tools")
                if cursor in cursors or len(cursors) == MAX_PAGES:
                    raise Fault(f"repeats a page, or lists more than the limit of {MAX_PAGES:,}")
                cursors.add(cursor)
                new = [pydantic_core.to_json(_used(each)) for each in page]
                if (size := size + sum(map(len, new))) > self._limit:
                    raise Fault(f"lists more than the limit of {self._limit:,} bytes")
                texts |= dict.fromkeys(new)
        return texts

    def _read(self, texts: Mapping[bytes, None], secret: Secret | None) -> Listing:
        read = {text: self.last.read.get(text) or self._define(text, secret) for text in texts}
        skipped = dict(each for each in read.values() if isinstance(each, tuple))
        named: dict[str, Definition] = {}
        for tool in (each for each in read.values() if isinstance(each, Definition)):
            other = named.setdefault(tool_name(self._name, tool.name), tool)
            if other.pin != tool.pin:
                skipped[tool.name] = skipped[other.name] = "Two tools have this name."
        for name in sorted(skipped.keys() - self.last.skipped.keys())[:20]:
            log.warning("The tool %r of the upstream %s is not offered: %r", name, self._name, skipped[name])
        named = {name: tool for name, tool in sorted(named.items()) if tool.name not in skipped}
        return Listing({tool.name: tool for tool in named.values()}, named, skipped, read)

    def _define(self, text: bytes, secret: Secret | None) -> Definition | tuple[str, str]:
        listed = pydantic_core.from_json(text)
        listed = secret.scrub_json(listed) if secret else listed
        if not isinstance(listed.get("name"), str):
            return "", "It has no name."
        try:
            return Definition.of(listed, self._path)
        except Unsupported as reason:
            return listed["name"][:128], str(reason)[:300]


def _used(listed: Any) -> dict[str, Any]:
    return {key: listed[key] for key in FIELDS if key in listed} if isinstance(listed, dict) else {}
