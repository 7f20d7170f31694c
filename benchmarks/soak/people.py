"""The people who sign in, give their assistants tokens, and decide on approvals."""

import asyncio
import re
import time
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode, urlsplit

from benchmarks.load import http
from benchmarks.soak.cluster import Cluster
from benchmarks.soak.log import Log
from benchmarks.soak.provider import Provider
from benchmarks.soak.webhook import Webhook
from benchmarks.soak.wire import Line, Reply, told_by

_TOKEN_FORM = b"name=soak&ability=read&ability=write&life=86400"


class Person:
    """With a `provider`, they sign in there, which links their credential. Otherwise the product knows them."""

    def __init__(self, cluster: Cluster, subject: str, log: Log, provider: Provider | None = None) -> None:
        self.subject, self.port = subject, cluster.nginx.port
        self._log, self._provider = log, provider
        self._headers = {"sec-fetch-site": "same-origin"}
        self._cookies: dict[str, str] = {}
        if provider is None:
            self._headers["authorization"] = f"Bearer {cluster.environment['SOAK_SIGN_IN']}{subject}"

    async def sign_in(self) -> None:
        if self._provider:
            leaving = await self._send("GET", "/v1/broker/link")
            state = dict(parse_qsl(urlsplit(leaving.headers["location"]).query))["state"]
            answer = urlencode({"code": self._provider.grant(self.subject), "state": state})
            back = await self._send("GET", f"/v1/broker/link/callback?{answer}")
            await self._send("GET", back.headers["location"])

    async def make_token(self) -> str:
        page = await self._send("POST", "/v1/broker/connections", _TOKEN_FORM)
        return str(re.findall(r'id="token">([^<]+)', page.body.decode())[0])

    async def decide(self, approval_id: str, decision: str, *, may_be_refused: bool = False) -> None:
        await self._send("POST", f"/v1/broker/approvals/{approval_id}/{decision}", may_be_refused=may_be_refused)

    async def _send(self, method: str, path: str, form: bytes = b"", *, may_be_refused: bool = False) -> Reply:
        """Tries until the broker answers. An approver is asked by many at once, so each request has its own line."""
        headers = dict(self._headers)
        if form:
            headers |= {"content-type": "application/x-www-form-urlencoded", "content-length": str(len(form))}
        if self._cookies:
            headers["cookie"] = "; ".join(self._cookies.values())
        with closing(Line(self.port)) as line:
            while True:
                reply = await line.send(http(method, path, headers) + form)
                if reply.status not in (0, 502, 503):
                    break
                await asyncio.sleep(0.5)
        self._cookies |= {cookie.partition("=")[0]: cookie for cookie in reply.cookies}
        if reply.status >= 400 and not may_be_refused:
            self._log.wrong.append(f"{self.subject} at {path}: {told_by(reply, time.time())}")
        return reply


@dataclass(frozen=True)
class Team:
    """Those who decide on others' transfers, and the webhook by which they hear of one."""

    approvers: list[Person]
    webhook: Webhook
