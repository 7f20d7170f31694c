"""Posts a notification for each pending approval, beside the requests, until it is taken or no longer needed."""

import asyncio
import logging
import os
import random
from functools import partial

from broker.config.files import PolicyError
from broker.console.wording import Wording
from broker.core.webhooks import signature_headers
from broker.egress import EgressError
from broker.extension import Extension, Services
from broker.extensions.notify import store
from broker.extensions.notify.message import body_of, keys_in
from broker.extensions.notify.settings import NotifySettings
from broker.extensions.notify.store import Notification
from broker.gate.origins import approval_link
from broker.store.database import StoreDown

log = logging.getLogger("broker")

_LOOK_EVERY = 1
_AT_ONCE = 20
_TIMEOUT = 15
_FIRST_PAUSE, _LONGEST_PAUSE = 5, 900
# With this status a receiver says that it wants no more.
_GONE = 410


def install(services: Services) -> Extension:
    notifier = Notifier(services, services.settings.section("notify", NotifySettings))
    return Extension(
        periodic=[(_LOOK_EVERY, notifier.send_due), (600, notifier.prune)], prepare=notifier.prepare, api=notifier
    )


class Notifier:
    def __init__(self, services: Services, settings: NotifySettings) -> None:
        self._services, self._settings = services, settings
        self._database, self._clock = services.database, services.clock
        self._wording = Wording(services.product, services.builtin)
        self._keys: list[bytes] = []

    def prepare(self) -> None:
        if self._settings.url is None:
            raise PolicyError("notify.url", "it is missing; write it in broker.yaml, or set BROKER_NOTIFY__URL")
        if self._services.settings.url is None:
            # Without it a link would be made from the Host header, which the requester chooses.
            raise PolicyError("notify", "its links need the app's public address; set `url` in broker.yaml")
        variable = self._settings.secret_env
        try:
            self._keys = keys_in(os.environ.get(variable, ""))
        except ValueError:
            fix = f'make one with `export {variable}="whsec_$(openssl rand -base64 32)"`'
            raise PolicyError("notify.secret_env", f"{variable} must hold 24 to 64 bytes in base64; {fix}") from None

    async def send_due(self) -> None:
        try:
            found = await self._database.read(partial(store.due, now=self._clock(), most=_AT_ONCE))
        except StoreDown:
            return
        for ending in await asyncio.gather(*map(self._attempt, found), return_exceptions=True):
            # What the store did not record is due again when its claim ends.
            if isinstance(ending, BaseException) and not isinstance(ending, StoreDown):
                raise ending

    async def prune(self) -> None:
        await self._database.prune(store.prune, before=self._clock() - _LONGEST_PAUSE)

    async def _attempt(self, due: Notification) -> None:
        now = self._clock()
        if not await self._database.write(partial(store.claim, seen=due, now=now, until=now + 2 * _TIMEOUT)):
            return
        pause = await self._post(due)
        if pause is None:
            await self._database.write(partial(store.finish, id=due.id))
        else:
            await self._database.write(partial(store.put_off, claimed=due, until=self._clock() + pause))

    async def _post(self, due: Notification) -> float | None:
        """Gives the seconds until the next attempt, or None if none is needed."""
        approval = await self._services.approvals.get(due.id, None)
        if approval is None or self._settings.url is None:
            return None
        title = self._wording.action(approval.route, approval.tool).title
        body = body_of(approval, title, approval_link(self._services.settings, {}, approval.id))
        headers = {"content-type": "application/json"} | signature_headers(self._keys, approval.id, self._clock(), body)
        pause = min(_FIRST_PAUSE * 2 ** min(due.attempts, 10), _LONGEST_PAUSE) * random.uniform(0.8, 1)
        try:
            # An operator wrote this address, so it may be a private one.
            reply = await self._services.egress.request(
                "POST", self._settings.url, allow_private=True, timeout=_TIMEOUT, headers=headers, content=body
            )
        except EgressError as error:
            log.warning("The notification of %s will be tried again: %s", approval.id, error)
            return pause
        if reply.is_success:
            return None
        if reply.status_code == _GONE:
            log.error("The notification of %s is given up, since `notify.url` answers 410 Gone", approval.id)
            return None
        log.warning("The notification of %s will be tried again: it was answered %d", approval.id, reply.status_code)
        asked = reply.headers.get("retry-after", "")
        if asked.isdecimal() and len(asked) < 10:
            return max(pause, min(int(asked), _LONGEST_PAUSE))
        return float(pause)
