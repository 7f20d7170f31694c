"""Remembers the credentials that MCP has accepted.

Their digests are stored, and each replica keeps a copy in memory.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import islice

import orjson
from starlette.types import Scope

from broker.background import Background
from broker.config.identity import Identity
from broker.core.actor import Actor
from broker.core.outcome import Refusal
from broker.core.reply import header
from broker.identity.candidates import Candidate, candidates_in
from broker.identity.marks import Mark, MarkIndex, jwt_parts, marks_of
from broker.identity.presented import presented, sole_bearer_token
from broker.store import credentials
from broker.store.credentials import Counter, Credential
from broker.store.database import Database, StoreDown
from broker.store.workers import Workers

log = logging.getLogger("broker")
Identify = Callable[[Scope], Awaitable[Actor | None]]

_FOLLOW_EVERY = 0.25
# By this many seconds after a credential was stored, every replica that keeps up has read it.
_SPREADS_WITHIN = 2 * _FOLLOW_EVERY
# At this interval a credential's use is recorded again, and the credentials that were dropped are cleared from memory.
_RENEW_EVERY = 3600
_MAX_CANDIDATES = 8
_MAX_HANDLED = 50_000
# Libraries honour a JWT for a little while after it has expired.
_EXPIRY_GRACE = 600


class RememberedCredentials:
    def __init__(
        self,
        identity: Identity,
        database: Database,
        workers: Workers,
        background: Background,
        clock: Callable[[], float],
    ) -> None:
        self._places = identity.credentials
        self._most = identity.remembered_per_subject
        self._database = database
        self._workers = workers
        self._clock = clock
        self._index = MarkIndex(self._places)
        self._owners: dict[str, tuple[str, str]] = {}
        self._counter = Counter()
        self._handled: dict[int, float] = {}
        """When each set of presented values was last dealt with, by a hash that is keyed for this process."""
        self._spreading: dict[str, float] = {}
        """The credentials that this replica has only just read, and when the others will have, by `time.monotonic`."""
        self._updating = asyncio.Lock()
        self._is_behind = False
        self._has_warned = False
        background.every(_FOLLOW_EVERY, self._follow)
        background.every(_RENEW_EVERY, self.load)

    def owners_in(self, scope: Scope) -> set[tuple[str, str]]:
        """Returns the owners of the remembered credentials in a request.

        It reads only memory, and raises Refusal if the request is too large to search.
        """
        return {self._owners[id] for id in self._index.find(scope)}

    async def has_accepted(self, scope: Scope) -> bool:
        """Whether a request has a remembered credential, even one that another replica has only just accepted."""
        await self._update()
        return bool(self.owners_in(scope))

    async def remember(self, scope: Scope, actor: Actor, identify: Identify) -> None:
        """Stores each token in the request that authenticates alone.

        Raises StoreDown, or Refusal if the actor has too many credentials.
        """
        values = sole_bearer_token(scope, self._places) or tuple(presented(scope, self._places))
        presentation = hash((actor.key, values))
        now = self._clock()
        if now < self._handled.get(presentation, 0) + _RENEW_EVERY:
            return
        is_browser = header(scope["headers"], b"origin") is not None
        has_token = False
        is_settled = True
        candidates = list(islice(candidates_in(scope, self._places), _MAX_CANDIDATES))
        for candidate in candidates:
            # A browser adds the person's own cookie unasked, and that was never handed to an assistant.
            if candidate.source.place == "cookie" and is_browser and has_token:
                continue
            try:
                has_token |= await self._remember_one(scope, candidate, identify)
            except _AuthenticateFailed as failure:
                # Products often raise at a value that is no credential, which must not shut out the token beside it.
                if len(candidates) == 1:
                    raise failure.cause from None
                is_settled = False
        if not has_token and not self._has_warned:
            self._has_warned = True
            log.warning("MCP accepted a request with no token that authenticates alone, so nothing is remembered of it")
        if is_settled:
            if len(self._handled) >= _MAX_HANDLED:
                self._handled.clear()
            self._handled[presentation] = now

    async def load(self) -> None:
        """Reads all the stored credentials afresh."""
        await self._update(afresh=True)

    async def _remember_one(self, scope: Scope, candidate: Candidate, identify: Identify) -> bool:
        marks = marks_of(candidate.token)
        if not marks:
            return False
        is_new = marks[0].digest not in self._owners
        owner = await self._owner_of(scope, candidate, identify, is_new=is_new)
        if owner is None:
            return False
        try:
            await self._store(self._row(candidate.token, marks, owner))
        except StoreDown:
            # If the credential is stored already, only the time of its last use is lost.
            if marks[0].digest not in self._owners:
                raise
        await self._wait_for_other_replicas(marks[0].digest, is_new=is_new)
        return True

    async def _wait_for_other_replicas(self, id: str, *, is_new: bool) -> None:
        """A client that has had an answer from MCP must not find its credential ungoverned on another replica."""
        seconds = _SPREADS_WITHIN if is_new else self._spreading.get(id, 0) - time.monotonic()
        if seconds > 0 and self._workers.may_have_company():
            await asyncio.sleep(seconds)

    async def _owner_of(self, scope: Scope, candidate: Candidate, identify: Identify, *, is_new: bool) -> Actor | None:
        """Returns the actor that the token alone stands for, if it is a delegated credential."""
        try:
            owner = await identify(candidate.alone(scope, self._places, candidate.token))
        except Refusal:
            return None
        except Exception as error:
            raise _AuthenticateFailed(error) from None
        if owner is None or not owner.delegated:
            return None
        if not is_new:
            return owner
        # A product may take any text as its guest's credential. Someone could then have a value remembered that every
        # request carries, so random text must not give the same actor.
        try:
            anyone = await identify(candidate.alone(scope, self._places, secrets.token_hex(16)))
        except Exception:
            return owner
        if anyone and anyone.key == owner.key:
            return None
        return owner

    def _row(self, token: str, marks: list[Mark], owner: Actor) -> Credential:
        now = self._clock()
        expires_at = None
        jwt = jwt_parts(token)
        expiry = jwt[1].get("exp") if jwt else None
        if isinstance(expiry, int | float):
            expires_at = float(expiry) + _EXPIRY_GRACE
        written = orjson.dumps([tuple(mark) for mark in marks]).decode()
        return Credential(
            id=marks[0].digest,
            marks=written,
            tenant=owner.tenant,
            subject=owner.subject,
            connection=owner.connection,
            client=owner.client,
            created_at=now,
            seen_at=now,
            expires_at=expires_at,
        )

    async def _store(self, row: Credential) -> None:
        if not await self._database.write(partial(credentials.keep, new=row, most=self._most)):
            detail = (
                f"You have used {self._most} credentials with MCP in the last day, which is the most that are "
                "remembered. Use one of those, or ask an operator to run `broker credentials forget`."
            )
            raise Refusal("too_many_credentials", detail, 429)
        await self._update()

    async def _follow(self) -> None:
        try:
            await self._update()
        except StoreDown as error:
            if not self._is_behind:
                log.warning("Until the store is back, credentials that other replicas accept are unknown: %s", error)
            self._is_behind = True
        else:
            self._is_behind = False

    async def _update(self, *, afresh: bool = False) -> None:
        async with self._updating:
            # The counter is read first, so that a row which is added meanwhile is read twice and never missed.
            counter = await self._database.lookup(credentials.read_counter)
            # A lower version means that a backup was restored.
            afresh = afresh or counter.forgotten != self._counter.forgotten or counter.version < self._counter.version
            if afresh:
                await self._read_all()
            elif counter != self._counter:
                rows = await self._database.lookup(partial(credentials.since, version=self._counter.version))
                _add(rows, self._index, self._owners)
                now = time.monotonic()
                self._spreading = {id: until for id, until in self._spreading.items() if until > now}
                self._spreading |= {id: now + _SPREADS_WITHIN for id, *_ in rows}
            self._counter = counter

    async def _read_all(self) -> None:
        index = MarkIndex(self._places)
        owners: dict[str, tuple[str, str]] = {}
        rows = await self._database.read(partial(credentials.since, version=0))
        await asyncio.to_thread(_add, rows, index, owners)
        self._index = index
        self._owners = owners
        self._handled.clear()


class _AuthenticateFailed(Exception):
    """`authenticate` raised when it was shown one value alone."""

    def __init__(self, cause: Exception) -> None:
        self.cause = cause


def _add(rows: list[tuple[str, str, str, str]], index: MarkIndex, owners: dict[str, tuple[str, str]]) -> None:
    for id, marks, tenant, subject in rows:
        owners[id] = tenant, subject
        for mark in orjson.loads(marks):
            index.add(id, Mark(*mark))
