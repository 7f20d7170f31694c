"""Fetches an upstream's list of tools when it is needed, and keeps it for its TTL. Callers share one fetch."""

import asyncio
import contextvars
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import pydantic_core

from broker.core.outcome import Abort
from broker.core.secret import Secret
from broker.extensions.upstreams.definition import FIELDS, Definition, tool_name
from broker.extensions.upstreams.link import UpstreamError, UpstreamLink
from broker.extensions.upstreams.settings import Upstream
from broker.openapi import Unsupported
from broker.tools.turns import taking_turns

log = logging.getLogger("broker")

RETRY_AFTER = 2
MAX_PAGES = 1000
# A search or `tools/list` waits only this many seconds for an upstream that ran out of time when it was last asked.
_WAIT_AFTER_TIMEOUT = 0.25
_CLOSED = "was closed"


class SkippedTool(NamedTuple):
    name: str
    reason: str


@dataclass(frozen=True, eq=False)
class ToolList:
    """The tools of one upstream. The object is replaced only when the upstream lists different tools."""

    tools: Mapping[str, Definition] = field(default_factory=dict)
    """The tools, by the names that the upstream gives them."""
    by_tool_name: Mapping[str, Definition] = field(default_factory=dict)
    """The same tools, by the names that clients call."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """The reason why each of the other tools is not offered."""
    parsed: Mapping[bytes, Definition | SkippedTool] = field(default_factory=dict)
    """What each tool's JSON was parsed as, so that only a changed tool is parsed again."""


NOTHING = ToolList()


class Discovery:
    def __init__(
        self,
        *,
        name: str,
        path: str,
        spec: Upstream,
        link: UpstreamLink,
        secret: Callable[[], Awaitable[Secret | None]],
        clock: Callable[[], float],
        max_bytes: int,
    ) -> None:
        self._name = name
        self._path = path
        self._spec = spec
        self._link = link
        self._secret = secret
        self._clock = clock
        self._max_bytes = max_bytes
        self.last = NOTHING
        """The last list that the source gave, however old."""
        self.fault: str | None = None
        """Why the last fetch failed."""
        self._fetched_at = 0.0
        self._expires_at = 0.0
        self._fetching: asyncio.Task[None] | None = None
        self._wait_until = 0.0
        """The event loop's time at which searches stop waiting for the current fetch."""
        self._was_slow = False
        """Whether the last fetch failed after searches had stopped waiting for it."""
        self._is_overdue = False
        """Whether a search has stopped waiting for the current fetch."""
        self._is_parsing = False

    async def current(self, *, fresh: bool = False) -> ToolList:
        """Returns the list for a call, and with `fresh` fetches it whatever the TTL. Raises UpstreamError."""
        if (fresh and not self.fault) or not self.in_date():
            await asyncio.wait([self._fetch()])
        if self.fault:
            raise UpstreamError(self.fault)
        return self.last

    async def renew(self) -> None:
        """Fetches the list for a search or `tools/list`, which goes on without an upstream that is slow."""
        fetching = self._fetch()
        loop = asyncio.get_running_loop()
        seconds_left = self._wait_until - loop.time()
        if seconds_left > 0:
            await asyncio.wait([fetching], timeout=seconds_left)
        if self._is_parsing:
            # The upstream has answered, so the broker gets as long again to parse the list. Callers share that time.
            await asyncio.wait([fetching], timeout=self._wait_until + self._spec.wait - loop.time())
        self._is_overdue = not fetching.done()

    @property
    def offered(self) -> ToolList:
        """The tools to show now. There are none while the upstream is down or late."""
        if self.fault or self._is_overdue:
            return NOTHING
        return self.last

    async def aclose(self) -> None:
        if self._fetching:
            self._fetching.cancel()
            await asyncio.wait([self._fetching])
        self._fetching = None
        self._fetched_at = self._expires_at = 0.0

    def in_date(self) -> bool:
        return self._fetched_at <= self._clock() < self._expires_at

    def _fetch(self) -> asyncio.Task[None]:
        """Starts a fetch unless one is running. It is a task, so that a caller who leaves cannot end it for others."""
        if self._fetching is None or self._fetching.done():
            wait = _WAIT_AFTER_TIMEOUT if self._was_slow else self._spec.wait
            self._wait_until = asyncio.get_running_loop().time() + wait
            self._fetching = asyncio.create_task(self._refresh(), context=contextvars.Context())
        return self._fetching

    async def _refresh(self) -> None:
        fault: str | None = _CLOSED
        try:
            async with asyncio.timeout(self._spec.timeout):
                secret = await self._secret()
                texts = await self._fetch_texts(secret)
            if texts.keys() != self.last.parsed.keys():
                self._is_parsing = True
                self.last = await asyncio.to_thread(self._parse, texts, secret)
            fault = None
        except TimeoutError:
            fault = "did not list its tools in time"
        except UpstreamError as error:
            fault = str(error)
        except Abort as abort:
            fault = f"cannot be given its secret: {abort.outcome.detail.rstrip('.')}"
        except Exception as error:  # One source's failure, of whatever kind, must not reach the others.
            fault = f"could not be listed ({type(error).__name__})"
        finally:
            if fault not in (None, _CLOSED, self.fault):
                log.warning("The upstream %s %s.", self._name, fault)
            # A failure is remembered only briefly, so that the upstream is soon asked again.
            ttl = min(self._spec.ttl, RETRY_AFTER) if fault else self._spec.ttl
            self.fault = fault
            self._fetched_at = self._clock()
            self._expires_at = self._fetched_at + ttl
            self._is_overdue = self._is_parsing = False
            self._was_slow = bool(fault) and asyncio.get_running_loop().time() >= self._wait_until

    async def _fetch_texts(self, secret: Secret | None) -> dict[bytes, None]:
        """Fetches each tool's JSON, without the fields that the broker does not use. The dict is an ordered set."""
        texts: dict[bytes, None] = {}
        cursors: set[str | None] = set()
        asked_with: str | None = None
        count = size = 0
        async with aclosing(self._link.pages(secret)) as pages:
            async for page, cursor in pages:
                new = []
                async for each in taking_turns(islice(page, self._spec.max_tools - count + 1)):
                    new.append(pydantic_core.to_json(_used_fields(each)))
                # An empty cursor is a cursor like any other. But some servers end their list with one, and then answer
                # it with the first page again, or with nothing.
                is_repeat = bool(new) or cursor in cursors
                if asked_with == "" and is_repeat and texts.keys() >= set(new):
                    break
                asked_with = cursor
                count += len(new)
                if count > self._spec.max_tools:
                    raise UpstreamError(f"lists more than the limit of {self._spec.max_tools:,} tools")
                if cursor in cursors or len(cursors) == MAX_PAGES:
                    raise UpstreamError(f"repeats a page, or lists more than the limit of {MAX_PAGES:,}")
                cursors.add(cursor)
                size += sum(len(text) for text in new)
                if size > self._max_bytes:
                    raise UpstreamError(f"lists more than the limit of {self._max_bytes:,} bytes")
                texts |= dict.fromkeys(new)
        return texts

    def _parse(self, texts: Mapping[bytes, None], secret: Secret | None) -> ToolList:
        parsed = {text: self.last.parsed.get(text) or self._define(text, secret) for text in texts}
        skipped = {each.name: each.reason for each in parsed.values() if isinstance(each, SkippedTool)}
        definitions = [each for each in parsed.values() if isinstance(each, Definition)]
        named: dict[str, Definition] = {}
        for tool in definitions:
            other = named.setdefault(tool_name(self._name, tool.name), tool)
            if other is not tool and other.pin != tool.pin:
                skipped[tool.name] = skipped[other.name] = "Two tools have this name."
        for name in sorted(skipped.keys() - self.last.skipped.keys())[:20]:
            log.warning("The tool %r of the upstream %s is not offered: %r", name, self._name, skipped[name])
        named = {name: tool for name, tool in sorted(named.items()) if tool.name not in skipped}
        tools = {tool.name: tool for tool in named.values()}
        return ToolList(tools=tools, by_tool_name=named, skipped=skipped, parsed=parsed)

    def _define(self, text: bytes, secret: Secret | None) -> Definition | SkippedTool:
        listed = pydantic_core.from_json(text)
        if secret:
            listed = secret.scrub_json(listed)
        if not isinstance(listed.get("name"), str):
            return SkippedTool(name="", reason="It has no name.")
        try:
            tool = Definition.of(listed, self._path)
        except Unsupported as reason:
            return SkippedTool(name=listed["name"][:128], reason=str(reason)[:300])
        # `tools/list` shows every exposed tool, so those are checked now, off the event loop.
        fault = tool.fault() if self._spec.exposes(tool.name) else None
        return SkippedTool(name=tool.name, reason=fault) if fault else tool


def _used_fields(listed: Any) -> dict[str, Any]:
    if not isinstance(listed, dict):
        return {}
    return {key: listed[key] for key in FIELDS if key in listed}
