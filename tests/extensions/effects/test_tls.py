"""Git and SMTP connect to a checked address, and still hold the certificate to the destination's name."""

import asyncio
import ssl
from datetime import UTC, datetime

import pytest
from aiosmtpd.smtp import SMTP
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from broker import Destination, Mail
from tests.extensions.effects.test_git import Clone
from tests.extensions.effects.test_mail import Inbox
from tests.support import serving

pytestmark = pytest.mark.slow

HOSTS = [("other.localhost", False), ("there.localhost", True)]


@pytest.fixture
def pem(tmp_path, monkeypatch):
    """A key and a trusted certificate for there.localhost."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=there.localhost")
    life = datetime(2020, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, *life)
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName("there.localhost")]), critical=False)
    form = serialization.Encoding.PEM
    private = key.private_bytes(form, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path = tmp_path / "there.pem"
    path.write_bytes(private + draft.sign(key, hashes.SHA256()).public_bytes(form))
    monkeypatch.setenv("SSL_CERT_FILE", str(path))
    return path


async def test_a_push(bench, targets, pem, tmp_path):
    clone = Clone(bench, targets.folder / "code.git", tmp_path / "clone")
    clone.commit("One")
    async with serving(targets.front, lifespan="off", ssl_certfile=str(pem)) as url:
        for host, fits in HOSTS:
            bench.resolve(host, "127.0.0.1")
            await bench.name("git", url.replace("http://127.0.0.1", f"https://{host}") + "/git/code.git")
            status = (await clone.push()).outcome["status"]
            assert (status, bool(targets.front.requests)) == ("verified" if fits else "unavailable", fits)


@pytest.mark.parametrize("scheme", ["smtps", "smtp"])
async def test_a_mail(bench, pem, scheme):
    inbox, tls, bench.mail = Inbox(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Mail(("a@example.com",), "Hi", "")
    tls.load_cert_chain(pem)
    implicit, starttls = (tls, None) if scheme == "smtps" else (None, tls)
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(inbox, hostname="localhost", tls_context=starttls), "127.0.0.1", 0, ssl=implicit
    )
    async with server:
        for host, fits in HOSTS:
            bench.resolve(host, "127.0.0.1")
            url = f"{scheme}://{host}:{server.sockets[0].getsockname()[1]}"
            new = Destination(name="there", kind="mail", url=url, account="b@example.com", touches=["*"])
            await bench.effects.destinations.put(new, by=None)
            await bench.permit()
            status = (await bench.run("mail", {})).outcome["status"]
            assert (status, len(inbox)) == ("accepted" if fits else "unavailable", fits)
