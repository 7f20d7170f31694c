"""A product whose routes perform any effect, and a check after each test that the secret got nowhere."""

import base64
import itertools
import logging
import tempfile
from dataclasses import replace
from urllib.parse import quote

import pytest
from fastapi import FastAPI, Request

from broker import Destination, Effect, NewPermit
from broker.egress import Egress
from broker.extensions.effects.extension import reconcile
from broker.store.vault import new_key
from product_api.demo_destinations import run_destinations
from tests.support import bearer, serving

SECRET = "pl4nted+s3cret/for=tests"
FORMS = [
    SECRET,
    quote(SECRET, safe=""),
    SECRET.encode().hex(),
    *(base64.b64encode(bytes(n) + SECRET.encode()).decode()[4:-4] for n in range(3)),
]
ROUTES = """
POST /v1/preview/{kind}: {base: read}
POST /v1/run/{kind}: {}
POST /v1/approved/{kind}: {approval: {terms: "POST /v1/preview/{kind}"}}
"""


class Bench:
    """Alice owns the destination `there`. `heard` has every reply that the broker gave."""

    def __init__(self):
        self.app, self.mail, self.in_handler, self.heard = FastAPI(), None, lambda: None, []
        self._keys = itertools.count()

        async def effect_of(kind, request):
            return Effect(kind, "there", self.mail or await request.json())

        @self.app.post("/v1/preview/{kind}")
        async def preview(kind: str, request: Request):
            return await request.app.state.effects.preview(request, await effect_of(kind, request))

        @self.app.post("/v1/run/{kind}", status_code=201)
        @self.app.post("/v1/approved/{kind}", status_code=201)
        async def perform(kind: str, request: Request):
            waiting = self.in_handler()
            if waiting:
                await waiting
            return await request.app.state.effects.perform(request, await effect_of(kind, request))

    def use(self, wire):
        async def hear(response):
            self.heard.append(await response.aread() + repr(response.headers.raw).encode())

        self.wire, self.http, self.broker = wire, wire.http, wire.broker
        self.effects = self.app.state.effects = wire.broker.effects
        wire.http.event_hooks["response"].append(hear)

    async def name(self, kind, url, *, permit=True, **fields):
        defaults = {"name": "there", "touches": ["*"], "account": "acme", "owners": ["alice"]}
        new = Destination(**defaults | fields | {"kind": kind, "url": url})
        self.destination = await self.effects.destinations.put(new, by=None, secret=SECRET)
        if permit:
            await self.permit(count=100)

    async def rename(self, **change):
        await self.name(**self.destination.model_dump() | change)

    async def permit(self, **bounds):
        new = NewPermit(**{"destination": "there", "subject": "alice", "touches": ["*"]} | bounds)
        return await self.effects.permits.grant(new, by=None)

    async def upload(self, content, token="alice"):
        url = (await self.wire.call("create_upload", token=token)).json()["url"]
        return (await self.http.put(url, content=content)).json()["sha256"]

    async def run(self, kind, arguments, *, approve=False, between=None, token="alice"):
        path, call = f"/v1/{'approved' if approve else 'run'}/{kind}", {"body": arguments, "token": token}
        if not approve:
            return await self.wire.api("POST", path, **call, idempotency_key=str(next(self._keys)))
        id = (await self.wire.api("POST", path, **call)).outcome["approval_id"]
        (await self.in_person("POST", f"/v1/broker/approvals/{id}/approve")).raise_for_status()
        if between:
            await between()
        return await self.wire.api("POST", path, **call, approval_id=id)

    async def in_person(self, method, path, body=None, by="alice_in_person"):
        return await self.http.request(method, path, json=body, headers=bearer(by))

    async def status(self, result):
        """The operation's status, as `get_operation` reports it."""
        return (await self.wire.call("get_operation", {"operation_id": result.outcome["operation_id"]})).json()[
            "status"
        ]

    async def reconcile(self, result):
        """What the ledger holds after a pass with no caller."""
        await reconcile(self.broker.services, self.effects, everything=True)
        return (await self.broker.services.operations.get(result.outcome["operation_id"], None)).state

    def resolve(self, name, *answers):
        """Makes `name` resolve to each of `answers` in turn, and to the last one from then on."""
        left = list(answers)

        async def resolver(host, port):
            assert host == name
            return [left.pop(0) if len(left) > 1 else left[0]]

        self.effects.reconciler.egress = replace(Egress(), resolver=resolver)

    def stall(self, kind, meanwhile):
        """`meanwhile` runs once, after an effect has passed its checks and before its adapter starts."""
        adapter = self.effects.adapters[kind]

        async def stalled(*arguments):
            del adapter.execute
            waiting = meanwhile()
            if waiting:
                await waiting
            return await adapter.execute(*arguments)

        adapter.execute = stalled


@pytest.fixture
def settings():
    return "effects: {enabled: true}"


@pytest.fixture
def store(tmp_path):
    """The broker's database. A module puts `database` in its place to run on PostgreSQL too."""
    return f"sqlite:///{tmp_path}/broker.db"


@pytest.fixture
async def bench(mount, settings, store, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("BROKER_VAULT_KEY", new_key())
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    caplog.set_level(logging.DEBUG, "broker")
    bench = Bench()
    bench.use(await mount(bench.app, ROUTES, "", settings, database=store))
    yield bench

    for page in ("destinations", "activity", "operations", ""):
        await bench.http.get(f"/v1/broker/{page}", headers=bearer("alice_in_person") | {"accept": "text/html"})
    logged = [caplog.handler.format(each) for each in caplog.get_records("call") if each.name.startswith("broker")]
    kept = [*bench.heard, *map(str.encode, logged), *(file.read_bytes() for file in tmp_path.glob("broker.db*"))]
    assert not [form for form in FORMS for each in kept if form.encode() in each]
    assert not list(temporary.glob("broker-git-*"))


class Front:
    """A proxy in front of an ASGI app. It records the requests, and spoils the answers to those that `when` picks."""

    def __init__(self, app):
        self.app, self.requests = app, []
        self.when = lambda scope: scope["method"] != "GET" and not scope["path"].endswith("upload-pack")
        self.instead = None
        """An ASGI app that answers in its place."""
        self.lose = None
        """Which message is lost: `request` or `reply`."""

    async def __call__(self, scope, receive, send):
        async def nowhere(message):
            pass

        self.requests.append(scope)
        if not self.when(scope) or not self.lose:
            await ((self.when(scope) and self.instead) or self.app)(scope, receive, send)
            return
        if self.lose == "reply":
            await self.app(scope, receive, nowhere)
        send.__self__.transport.abort()
        while (await receive())["type"] != "http.disconnect":
            pass

    def writes(self):
        return len([scope for scope in self.requests if self.when(scope)])


@pytest.fixture
async def targets(tmp_path):
    """The demo's destinations, behind `front` at `url`."""
    async with run_destinations(tmp_path) as targets:
        targets.secret, targets.front = SECRET, Front(targets)
        async with serving(targets.front, lifespan="off") as targets.url:
            yield targets


@pytest.fixture
async def second(targets):
    """Another server, which would take whatever the first would."""
    front = Front(targets)
    async with serving(front, lifespan="off") as front.url:
        yield front
