"""The reference product with its SMTP server, and the people and clients round it."""

import shutil
from contextlib import asynccontextmanager

from product_api.app import POLICIES
from product_api.demo import demo
from tests.end_to_end.replica import replica
from tests.support import Wire, bearer, listening, over_tcp

MESSAGE = {
    "to": ["team", "dana@example.org"],
    "subject": "The export is fixed",
    "body": "Hello all,\n\nExports now include the last row. The notes are attached.",
    "attachments": ["notes.txt"],
}
AUDIENCE = ["dana@example.org", "member@example.com", "viewer@example.com"]
PATH = "/v1/orgs/acme/messages"


class Office:
    """Nothing serves `sock` until a test does: with `demo.app`, or with a `replica`."""

    def __init__(self, started, http, sock, data, options):
        self.demo, self.http, self.sock, self.data, self.options = started, http, sock, data, options
        self.tokens = started.info["tokens"]
        self.wire = Wire(http, token=self.tokens["owner"])

    def replica(self, sock=None, dies=None):
        return replica(sock or self.sock, self.data, self.options, dies)

    def mails(self):
        """The subject and the envelope's recipients of each mail that the SMTP server took."""
        return [(mail["subject"], mail["x-rcptto"].split(", ")) for mail in self.demo.mailbox]

    async def in_person(self, method, path, body=None):
        answer = await self.http.request(method, path, json=body, headers=bearer(self.tokens["interactive"]))
        assert answer.is_success, answer.text
        return answer

    async def send(self, message=MESSAGE, way="tool", *, wire=None, **controls):
        """The outcome, in so far as `way` tells it."""
        wire = wire or self.wire
        if way == "tool":
            return (await wire.call("send_message", {"org": "acme", **message, **controls})).outcome
        if way == "call_api":
            return (await wire.api("POST", PATH, body=message, **controls)).outcome
        if way == "python":
            arguments = {"org": "acme", **message, **controls}
            result = await self.demo.app.call("send_message", arguments, authorization=f"Bearer {wire.token}")
            return result.outcome.fields()
        headers = bearer(wire.token) | {"broker-approval": controls.get("approval_id", "")}
        answer = await wire.http.post(PATH, json=message, headers=headers)
        told = {name: answer.headers.get(f"broker-{name}") for name in ("status", "effects", "replayed")}
        return told | {"code": answer.json().get("code"), "approval_id": answer.headers.get("broker-approval")}

    async def ask(self, message=MESSAGE):
        outcome = await self.send(message)
        assert outcome["status"] == "approval_required"
        return outcome["approval_id"]

    async def approved(self, message=MESSAGE):
        id = await self.ask(message)
        await self.in_person("POST", f"/v1/broker/approvals/{id}/approve")
        return id


@asynccontextmanager
async def office_in(folder, database=None):
    sock, url = listening()
    options = {
        "policies": shutil.copytree(POLICIES, folder / "policies"),
        "database": database if database and not database.startswith("sqlite") else None,
    }
    with sock:
        async with demo(folder / "data", url, **options) as started, over_tcp(url) as http:
            yield Office(started, http, sock, folder / "data", options | {"url": url})
