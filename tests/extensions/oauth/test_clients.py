import ssl

import pytest
from mcp.shared.auth import OAuthClientInformationFull
from starlette.requests import Request
from starlette.responses import JSONResponse

from broker.config.files import PolicyError
from broker.egress import Egress, connect
from broker.extensions.oauth import store as oauth
from tests.extensions.oauth.certificates import self_signed
from tests.extensions.oauth.flow import CALLBACK, ON, ROOT, Flow, browser, error_of
from tests.support import serving

pytestmark = pytest.mark.slow

URL = "https://client.example/oauth/client.json"
DOCUMENT = {"client_id": URL, "client_name": "Hosted", "redirect_uris": [CALLBACK]}


def with_oauth(keys):
    return ON.replace("oauth: {enabled: true}", f"oauth: {{enabled: true, {keys}}}")


async def test_a_registration_that_cannot_be_used_is_refused_with_its_cause(flow):
    uris = [
        *("http://app.example/cb", "http://127.0.0.1.app.example/cb", "https://a@app.example/", "https:///cb"),
        *("javascript://%0aalert(1)", "JavaScript:/x", "data:/text", "file:///cb", "/cb", "https://app.example/#x"),
        *("https://app.example\\.other.example/", "https://app.example:x/", "https://[/", "https://аpp.example/"),
        *("https://%5B/", "https://999.1.1.1/", "app://a:b:c/", "https://app.example/" + "x" * 1000),
    ]
    for bad in [*([uri] for uri in uris), [], None, CALLBACK, [CALLBACK] * 21]:
        assert error_of(await flow.register(redirect_uris=bad)) == (400, "invalid_redirect_uri"), bad
    for name in "<script>alert(1)</script>", "Two\nlines", "\u202eedualC", 7:
        assert error_of(await flow.register(client_name=name)) == (400, "invalid_client_metadata")
    assert len(await flow.rows(oauth.clients)) == 1


async def test_a_body_that_is_no_registration_is_refused(flow):
    for body in b"", b"[]", b"\xff", b"[" * 9000:
        assert error_of(await flow.http.post(f"{ROOT}/register", content=body)) == (400, "invalid_client_metadata")
    assert (await flow.register(token_endpoint_auth_method="private_key_jwt")).status_code == 400
    assert (await flow.register(padding="x" * 20_000)).status_code == 413


async def test_registrations_are_bounded_and_connected_clients_are_kept(mount, notes, database):
    flow = await Flow.start(mount, notes, with_oauth("unused_clients: 2, registration_rate: 6/h"), database=database)
    issued = await flow.connect()
    ids = [(await flow.register()).json()["client_id"] for _ in range(5)]
    refused = await flow.register()
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "600")
    assert {row[0] for row in await flow.rows(oauth.clients)} == {flow.client_id, *ids[-2:]}
    assert (await flow.refresh(issued)).status_code == 200


@pytest.mark.parametrize("registered", ["in advance", "by itself"])
async def test_a_client_with_a_secret_must_show_it(mount, notes, monkeypatch, registered):
    secret = "s3cret"
    monkeypatch.setenv("DESK_SECRET", secret)
    known = f"clients: {{desk: {{name: Desk, redirect_uris: ['{CALLBACK}'], secret_env: DESK_SECRET}}}}"
    flow, id = await Flow.start(mount, notes, with_oauth(known)), "desk"
    if registered == "by itself":
        client = OAuthClientInformationFull(**(await flow.register(token_endpoint_auth_method=None)).json())
        id, secret = client.client_id, client.client_secret
    flow.client_id = id
    code = await flow.code()
    for wrong in {}, {"client_secret": "x"}, {"auth": (id, "x")}, {"auth": (id, secret), "client_id": "other"}:
        assert error_of(await flow.redeem(code, **wrong)) == (401, "invalid_client")
    issued = (await flow.redeem(code, auth=(id, secret), client_id=None)).json()
    assert error_of(await flow.refresh(issued)) == (401, "invalid_client")
    assert await flow.works((await flow.refresh(issued, client_secret=secret)).json())


async def test_a_secret_that_is_not_set_stops_the_start(mount, notes):
    known = f"clients: {{desk: {{name: Desk, redirect_uris: ['{CALLBACK}'], secret_env: UNSET_SECRET}}}}"
    with pytest.raises(PolicyError, match="UNSET_SECRET is not set"):
        await Flow.start(mount, notes, with_oauth(known))


class Publisher:
    """Serves client.example over TLS on loopback. Every connection that `egress` makes ends here."""

    def __init__(self):
        self.address, self.reply, self.connections = "93.184.216.34", JSONResponse(DOCUMENT), 0

    async def __call__(self, scope, receive, send):
        assert Request(scope).headers["host"] == "client.example"
        await self.reply(scope, receive, send)

    async def resolve(self, host, port):
        return [self.address]

    async def connect(self, address, port):
        self.connections += 1
        return await connect("127.0.0.1", self.port)


@pytest.fixture
async def publisher(tmp_path):
    publisher, (certificate, key) = Publisher(), self_signed(tmp_path, "client.example")
    trust = ssl.create_default_context(cafile=certificate)
    publisher.egress = Egress(resolver=publisher.resolve, connector=publisher.connect, ssl_context=trust)
    async with serving(publisher, ssl_certfile=certificate, ssl_keyfile=key, lifespan="off") as url:
        publisher.port = int(url.rpartition(":")[2])
        yield publisher


@pytest.fixture
async def hosted(mount, notes, publisher):
    flow = await Flow.start(mount, notes, egress=publisher.egress)
    flow.client_id = URL
    return flow


@pytest.mark.parametrize(
    "more",
    [{}, {"token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": ["none"]}],
)
async def test_a_client_can_be_known_by_its_url(hosted, publisher, more):
    publisher.reply = JSONResponse(DOCUMENT | more)
    assert "Published by <strong>client.example</strong>" in (await hosted.ask()).text
    assert await hosted.works((await hosted.refresh(await hosted.connect())).json())


async def test_a_document_that_does_not_hold_is_refused(hosted, publisher):
    changes = [
        {"client_id": "https://client.example/other.json"},
        {"client_name": None},
        {"client_name": "<b>Claude</b>"},
        {"redirect_uris": ["https://client.example/elsewhere"]},
        {"client_secret": "shared"},
        {"token_endpoint_auth_method": "private_key_jwt"},
        {"padding": "x" * 20_000},
    ]
    replies = [JSONResponse([]), JSONResponse(DOCUMENT, 404), JSONResponse(DOCUMENT, 302, {"location": URL})]
    for publisher.reply in [*replies, *(JSONResponse(DOCUMENT | change) for change in changes)]:
        answer = await hosted.answer()
        assert (answer.status_code, answer.headers.get("location")) == (400, None), publisher.reply.body
    assert publisher.connections == 10 and not await hosted.rows(oauth.consents)


async def test_nothing_is_fetched_from_a_private_address_or_a_bad_url_or_for_a_stranger(hosted, publisher):
    for url in "https://client.example/", "https://client.example/a/../b", "https://u@client.example/a", f"{URL}#x":
        assert (await hosted.answer(client_id=url)).status_code == 400
    for host in "[", "[ab]", "client.example:99999", "client.example:a":
        assert (await hosted.answer(client_id=f"https://{host}/a")).status_code == 400
    assert (await hosted.answer(client_id=URL.replace("https", "http"))).status_code == 400
    assert (await hosted.ask(browser(None))).headers["location"].startswith("/login?next=")
    assert error_of(await hosted.redeem("code")) == (400, "invalid_grant")
    for publisher.address in "127.0.0.1", "10.0.0.7", "::1":
        said = (await hosted.answer()).text
        assert "public address" in said and "metadata_documents: false" in said
    assert publisher.connections == 0 and not await hosted.rows(oauth.consents)


async def test_documents_and_registration_can_be_turned_off(mount, notes, publisher):
    settings = with_oauth("registration: false, metadata_documents: false")
    flow = await Flow.start(mount, notes, settings, egress=publisher.egress)
    metadata = (await flow.http.get("/.well-known/oauth-authorization-server")).json()
    assert "registration_endpoint" not in metadata and not metadata["client_id_metadata_document_supported"]
    assert (flow.client_id, (await flow.ask(client_id=URL)).status_code, publisher.connections) == (None, 400, 0)
