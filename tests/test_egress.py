import asyncio
import gzip
import logging
import ssl
import traceback
import tracemalloc
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from broker.egress import AddressDeniedError, Egress, NotSentError, ReplyLostError, ReplyTooLargeError, connect

PUBLIC, OTHER = "93.184.216.34", "93.184.216.35"
URL = "http://api.example/x"


def reply(body=b"ok", *headers, status=200):
    return "\r\n".join([f"HTTP/1.1 {status} X", f"Content-Length: {len(body)}", *headers, "", ""]).encode() + body


class Network:
    """A resolver and a connector that record what they are asked. Every connection ends at one loopback server."""

    def __init__(self):
        self.answers, self.down, self.reply = [PUBLIC], set(), reply()
        self.lookups, self.dialled, self.received, self.tasks = [], [], [], []

    async def listen(self, tls=None):
        self.server = await asyncio.start_server(self.serve, "127.0.0.1", 0, ssl=tls)
        self.port = self.server.sockets[0].getsockname()[1]

    async def serve(self, reader, writer):
        self.tasks.append(asyncio.current_task())
        with suppress(asyncio.IncompleteReadError, OSError, asyncio.CancelledError):
            while True:
                self.received.append((await reader.readuntil(b"\r\n\r\n")).decode().lower())
                if callable(self.reply):
                    await self.reply(writer)
                    break
                writer.write(self.reply)
        writer.close()

    async def resolver(self, host, port):
        self.lookups.append(host)
        return self.answers

    async def connector(self, address, port):
        self.dialled.append((address, port))
        if address in self.down:
            raise ConnectionRefusedError
        return await connect("127.0.0.1", self.port)

    def egress(self, **options):
        return Egress(resolver=self.resolver, connector=self.connector, **options)

    async def get(self, url=URL, **options):
        return await self.egress().request("GET", url, **{"allow_private": False, **options})


@pytest.fixture
async def network():
    network = Network()
    await network.listen()
    yield network
    network.server.close()
    for task in network.tasks:
        task.cancel()
    await asyncio.gather(*network.tasks)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1"),
        *("255.255.255.255", "240.0.0.1", "198.18.0.1", "192.0.0.100", "192.88.99.1", "::1", "::", "fe80::1"),
        *("fc00::1", "fec0::1", "ff0e::1", "::ffff:127.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "64:ff9b:1::1"),
        *("2002:a00:1::1", "2001::1", "2001:db8::1", "3fff::1"),
    ],
)
async def test_a_callers_url_reaches_no_private_address(network, address):
    network.answers = [PUBLIC, address]
    for url in URL, httpx2.URL(URL).copy_with(host=address):
        with pytest.raises(AddressDeniedError, match="not a public address"):
            await network.get(url)
    async with network.egress().client(allow_private=False) as client:
        with pytest.raises(AddressDeniedError):
            await client.get(URL)
    assert network.dialled == []


@pytest.mark.parametrize("address", [PUBLIC, "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
async def test_a_public_address_is_given_out_to_pin(network, address):
    network.answers = [address, address]
    assert await network.egress().resolve("git.example", 443, allow_private=False) == (address,)


async def test_an_operators_url_may_be_private(network):
    response = await Egress().request("GET", f"http://localhost:{network.port}/", allow_private=True)
    assert response.text == "ok"


async def test_the_name_is_resolved_once_and_its_addresses_are_tried_in_turn(network):
    network.answers, network.down = [OTHER, PUBLIC], {OTHER}
    assert (await network.get("http://api.example:81/x?a=1")).text == "ok"
    assert (network.lookups, network.dialled) == (["api.example"], [(OTHER, 81), (PUBLIC, 81)])
    assert network.received[0].startswith("get /x?a=1 http/1.1\r\nhost: api.example:81\r\n")


@pytest.mark.parametrize(
    "url",
    ["", "/x", "file:///x", "ftp://a.example", "http://", "http://a.example:99999", "http://[x]", "http://xn--/\n"],
)
async def test_a_malformed_url_is_not_sent(network, url):
    with pytest.raises(NotSentError, match="URL"):
        await network.get(url)
    assert network.lookups == network.dialled == []


async def test_tls_is_verified_against_the_name(network, tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=api.example")
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("api.example")]), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "server.pem").write_bytes(private + certificate)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem")
    network.server.close()
    await network.listen(tls)
    trusting = network.egress(ssl_context=ssl.create_default_context(cadata=certificate.decode()))

    for egress, url in (trusting, "https://other.example"), (network.egress(), "https://api.example"):
        with pytest.raises(NotSentError, match="certificate was refused"):
            await egress.request("GET", url, allow_private=False)
    assert network.received == []
    assert (await trusting.request("GET", "https://api.example", allow_private=False)).text == "ok"


async def test_no_redirect_is_followed(network):
    network.reply = reply(b"", "Location: /elsewhere", status=307)
    assert (await network.get()).status_code == 307
    async with network.egress().client(allow_private=False) as client:
        assert (await client.get(URL)).status_code == 307
        with pytest.raises(httpx2.TooManyRedirects):
            await client.get(URL, follow_redirects=True)
    assert [request.split()[1] for request in network.received] == ["/x"] * 3


async def test_a_client_keeps_its_connection_but_no_cookie_and_uses_no_proxy(network, monkeypatch):
    for name in "http_proxy", "HTTP_PROXY", "ALL_PROXY":
        monkeypatch.setenv(name, f"http://127.0.0.1:{network.port}")
    network.reply = reply(b"ok", "Set-Cookie: session=1")
    async with network.egress().client(allow_private=False) as client:
        assert [(await client.get(URL)).text for _ in range(2)] == ["ok", "ok"]
    assert network.dialled == [(PUBLIC, 80)]
    assert "cookie" not in network.received[1]


@pytest.mark.parametrize(("encode", "headers"), [(bytes, []), (gzip.compress, ["Content-Encoding: gzip"])])
async def test_the_size_limit_counts_decoded_bytes(network, encode, headers):
    network.reply = reply(encode(b"a" * 1000), *headers)
    assert (await network.get(max_bytes=1000)).content == b"a" * 1000
    with pytest.raises(ReplyTooLargeError, match="over 999 bytes"):
        await network.get(max_bytes=999)


async def test_a_reply_that_inflates_hugely_is_never_held_in_memory(network):
    network.reply = reply(gzip.compress(gzip.compress(bytes(2**26), 1)), "Content-Encoding: gzip, gzip")
    tracemalloc.start()
    try:
        with pytest.raises(ReplyTooLargeError):
            await network.get()
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


async def test_a_failed_exchange_gives_its_connection_back(network):
    network.reply = reply(b"too long")
    async with network.egress().client(allow_private=False, max_bytes=2) as client:
        for _ in range(101):
            with pytest.raises(ReplyTooLargeError):
                await client.get(URL)


async def hang_up(writer):
    writer.close()


async def stop_halfway(writer):
    writer.write(reply(b"whole")[:-2])


async def stall(writer):
    await asyncio.Event().wait()


async def drip(writer):
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    while not writer.is_closing():
        writer.write(b".")
        await asyncio.sleep(0.02)


def printed(error):
    return "".join(traceback.format_exception(error.type, error.value, None)) + repr(error.value)


@pytest.mark.parametrize(
    "behaviour", [hang_up, stop_halfway, stall, drip, b"hunter2\r\n\r\n", reply(b"hunter2", "Content-Encoding: gzip")]
)
@pytest.mark.slow
async def test_a_failure_after_sending_is_a_lost_reply_and_is_not_sent_again(network, behaviour):
    network.reply = behaviour
    with pytest.raises(ReplyLostError, match=r"http://api\.example: .* after the request was sent") as error:
        await network.get("http://api.example/hunter2?key=hunter2", timeout=1)
    assert len(network.received) == 1
    assert "hunter2" not in printed(error)


@pytest.mark.parametrize(
    ("state", "options", "cause"),
    [
        ({"answers": []}, {}, "does not resolve"),
        ({"resolver": lambda *_: asyncio.Event().wait()}, {"timeout": 0.01}, "time ran out"),
        ({"down": {PUBLIC}}, {}, "connection failed"),
        ({}, {"headers": {"Authorization": "hunter2\r\nX: y"}}, "illegal method or header"),
        ({}, {"url": "http://me:hunter2@api.example"}, "may not hold credentials"),
        ({}, {"url": "http://me:hunter2/@api.example"}, "malformed"),
    ],
)
async def test_a_failure_before_sending_says_so(network, state, options, cause):
    vars(network).update(state)
    with pytest.raises(NotSentError, match=cause) as error:
        await network.get(**{"url": URL + "?key=hunter2", **options})
    assert network.received == []
    assert "hunter2" not in printed(error)


async def test_a_query_reaches_neither_a_log_nor_a_status_error(network, caplog):
    caplog.set_level(logging.DEBUG)
    network.reply = reply(status=500)
    with pytest.raises(httpx2.HTTPStatusError) as error:
        (await network.get(URL + "?key=hunter2")).raise_for_status()
    async with network.egress().client(allow_private=False) as client:
        await client.get(URL + "?key=hunter2")
    assert URL in caplog.text
    assert "hunter2" not in caplog.text + printed(error)
