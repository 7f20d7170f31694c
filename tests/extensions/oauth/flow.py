"""A client and a person who go through the flow by hand, one request at a time."""

import base64
import hashlib
import re
from urllib.parse import parse_qsl, urlsplit

from sqlalchemy import select

from broker.store.sql import Query
from tests.notes import ROUTES, TOOLS

ON = "login_url: /login\nuser_tokens: {enabled: true}\noauth: {enabled: true}\n"
ROOT = "/v1/broker/oauth"
CALLBACK = "http://127.0.0.1:7777/callback"
VERIFIER = "v" * 43
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")


def browser(session="alice_in_person"):
    return {"accept": "text/html", "sec-fetch-site": "same-origin"} | (
        {"cookie": f"session={session}"} if session else {}
    )


def query_of(response):
    return dict(parse_qsl(urlsplit(response.headers["location"]).query))


def challenge_of(response):
    return dict(re.findall(r'(\w+)="([^"]*)"', response.headers["www-authenticate"]))


def error_of(response):
    return response.status_code, response.json()["error"]


def _present(values):
    return {name: value for name, value in values.items() if value is not None}


class Flow:
    """A keyword that is None leaves that parameter out."""

    def __init__(self, wire, client_id=None):
        self.wire, self.http, self.broker, self.client_id = wire, wire.http, wire.broker, client_id

    @classmethod
    async def start(cls, mount, notes, settings=ON, **options):
        flow = cls(await mount(notes.app, ROUTES, TOOLS, settings, **options))
        flow.client_id = (await flow.register()).json().get("client_id")
        return flow

    async def register(self, **changes):
        metadata = {"client_name": "Editor", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
        return await self.http.post(f"{ROOT}/register", json=_present(metadata | changes))

    def request(self, **changes):
        usual = {"response_type": "code", "client_id": self.client_id, "redirect_uri": CALLBACK, "state": "a b&c"}
        return _present(usual | {"code_challenge": CHALLENGE, "code_challenge_method": "S256"} | changes)

    async def ask(self, headers=None, **changes):
        return await self.http.get(f"{ROOT}/authorize", params=self.request(**changes), headers=headers or browser())

    async def answer(self, ticked=("read", "write", "notes"), decision="allow", headers=None, **changes):
        form, params = {"decision": decision, "ability": list(ticked)}, self.request(**changes)
        return await self.http.post(f"{ROOT}/authorize", params=params, data=form, headers=headers or browser())

    async def code(self, *ticked, **changes):
        return query_of(await self.answer(*ticked, **changes))["code"]

    async def post(self, path, auth=None, **form):
        return await self.http.post(f"{ROOT}/{path}", data=_present({"client_id": self.client_id} | form), auth=auth)

    async def redeem(self, code, **changes):
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER, "redirect_uri": CALLBACK}
        return await self.post("token", **form | changes)

    async def connect(self, *ticked, **changes):
        return (await self.redeem(await self.code(*ticked, **changes))).raise_for_status().json()

    async def refresh(self, tokens, **changes):
        return await self.post("token", grant_type="refresh_token", refresh_token=tokens["refresh_token"], **changes)

    async def works(self, tokens):
        status = (await self.wire.post("tools/list", token=tokens["access_token"])).status_code
        assert status in (200, 401)
        return status == 200

    async def connections(self):
        """Alice's live connections."""
        listed = (await self.http.get("/v1/broker/tokens", headers={"cookie": "session=alice_in_person"})).json()
        return [item for item in listed["items"] if not item["revoked_at"]]

    async def rows(self, table):
        return await self.broker.database.read(lambda tx: tx.rows(Query(select(table))))
