"""Has release 0.1.0 fill its databases through its own features, and saves them as text in `v0_1_0/`.

This script imports that release and its test support, and none of today's code. Run it in a checkout of 659c58f:

    PYTHONPATH=. .ci/postgres python PATH/TO/record.py

It logs one traceback for each database, from a write that it fails on purpose.
Every token, key and password that it saves was made for this recording, and opens nothing else.
"""

import asyncio
import base64
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

from tests.oauth.flow import Flow, browser
from tests.oauth.test_sign_in import Provider, sign_in
from tests.selection.support import Scripted, choose, fill

from broker import Broker
from product_api.app import POLICIES, create_product
from product_api.demo import demo
from tests.end_to_end.office import MESSAGE
from tests.support import Wire, bearer, in_process, serving

OUTPUT = Path(__file__).parent / "v0_1_0"
URL = "http://localhost"
REVEAL = "/v1/orgs/acme/secrets/guest-wifi/reveal"


async def use_the_demo(running, http):
    """Returns what a client would still hold afterwards: its tokens, and the ids that it was given."""
    tokens = running.info["tokens"]
    wire = Wire(http, token=tokens["owner"])
    wire.broker = running.app

    async def decide(approval_id, decision):
        path = f"/v1/broker/approvals/{approval_id}/{decision}"
        (await http.post(path, headers=bearer(tokens["interactive"]))).raise_for_status()

    async def ask(tool, **arguments):
        return (await wire.call(tool, {"org": "acme", **arguments})).outcome["approval_id"]

    async def run_approved(tool, **arguments):
        approval_id = await ask(tool, **arguments)
        await decide(approval_id, "approve")
        outcome = (await wire.call(tool, {"org": "acme", **arguments, "approval_id": approval_id})).outcome
        assert outcome["effects"] == "completed", outcome
        return {"tool": tool, "arguments": {"org": "acme", **arguments, "approval_id": approval_id}, "outcome": outcome}

    writes = {}
    arguments = {"org": "acme", "title": "Café ☕ won't open", "idempotency_key": "by-tool"}
    outcome = (await wire.call("create_issue", arguments)).outcome
    writes["key"] = {"tool": "create_issue", "arguments": arguments, "outcome": outcome}
    arguments = {"method": "POST", "path": "/v1/orgs/acme/issues", "body": {"title": "Third"}, "idempotency_key": "api"}
    outcome = (await wire.call("call_api", arguments)).outcome
    writes["generic key"] = {"tool": "call_api", "arguments": arguments, "outcome": outcome}
    headers = bearer(tokens["owner"]) | {"idempotency-key": "by-rest"}
    rest = (await http.post("/v1/orgs/acme/issues", json={"title": "Fourth"}, headers=headers)).raise_for_status()

    writes["mail"] = await run_approved("send_message", **MESSAGE)
    writes["deletion"] = await run_approved("delete_issue", number=3)
    upload_url = (await wire.call("create_upload")).json()["url"]
    artifact = (await http.put(upload_url, content=b"release\x00\xff")).json()["sha256"]
    writes["deployment"] = await run_approved(
        "deploy_release", destination="hosting", environment="staging", artifact=artifact
    )
    unused_upload_url = (await wire.call("create_upload")).json()["url"]

    approvals = {
        "pending with terms": (await wire.api("POST", REVEAL)).outcome["approval_id"],
        "pending without terms": await ask("delete_issue", number=1),
        "approved without terms": await ask("delete_issue", number=2),
        "denied": await ask("delete_issue", number=4),
    }
    await decide(approvals["approved without terms"], "approve")
    await decide(approvals["denied"], "deny")

    flow = Flow(wire)
    flow.client_id = (await flow.register()).json()["client_id"]
    oauth = await flow.connect(("read", "issues"), headers=browser(tokens["interactive"]))
    return {
        "writes": writes,
        "rest_operation": rest.headers["broker-operation"],
        "approvals": approvals,
        "upload_url": unused_upload_url,
        "oauth": {"client_id": flow.client_id, **oauth},
    }


async def use_what_the_demo_leaves_off(product_url, broker_url, token):
    """A routing model proposes a write, and a person signs in to the console through an identity provider."""
    product, model, provider = create_product(product_url), Scripted(), Provider()
    async with serving(provider.app) as provider.url:
        settings = {
            "BROKER_SELECTION__EXPOSE": "[execute]",
            "BROKER_SELECTION__ALLOW__M": "all",
            "BROKER_SELECTION__ROUTING__DEFAULT": "m",
            "BROKER_CONSOLE__OIDC__ISSUER": provider.url,
            "BROKER_CONSOLE__OIDC__CLIENT_ID": "console",
        }
        with patch.dict(os.environ, settings):
            options = {"database": broker_url, "url": URL, "models": {"m": model}}
            broker = Broker(product, policies=POLICIES, authenticate=product.state.authenticate, **options)
        async with broker, in_process(broker) as http:
            model.script = [choose("create_issue"), fill(org="acme", title="Proposed")]
            arguments = {"request": "create the issue Proposed in acme", "idempotency_key": "by-model"}
            outcome = (await Wire(http, token=token).call("execute", arguments)).outcome
            assert outcome["effects"] == "completed", outcome
            unknown_operation = await fail_a_write(Wire(http, token=token))
            await sign_in(http, provider)
            proposal = {"tool": "execute", "arguments": arguments, "outcome": outcome}
            return {
                "proposal": proposal,
                "unknown_operation": unknown_operation,
                "console_session": http.cookies["broker-session"],
            }


async def fail_a_write(wire):
    """The product answers 500, so the operation stays `unknown` until a person rules on it. Returns its id."""
    with patch("sqlalchemy.orm.Session.flush", side_effect=OSError("the disk is gone")):
        outcome = (await wire.api("PATCH", "/v1/orgs/acme/issues/4", body={"body": "Lost"})).outcome
    assert outcome["status"] == "unknown", outcome
    return outcome["operation_id"]


def dump_sqlite(file):
    with closing(sqlite3.connect(file)) as connection:
        return "\n".join(connection.iterdump()) + "\n"


def dump_postgres(url):
    command = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    # Comments name the server's build, and only psql understands a line that starts with a backslash.
    return "\n".join(line for line in lines if line and not line.startswith(("--", "\\", "SET "))) + "\n"


def dump_folder(data):
    """Maps each file beside the databases to its content in base64, and each folder to None."""
    entries = {}
    for path in sorted(data.rglob("*")):
        name = path.relative_to(data).as_posix()
        if path.is_dir():
            entries[name] = None
        elif not name.startswith(("broker.db", "product.db")):
            entries[name] = base64.b64encode(path.read_bytes()).decode()
    return entries


async def record(kind, data, postgres=None):
    async with demo(data, URL, database=postgres) as running, running.app, in_process(running.app) as http:
        held = running.info | await use_the_demo(running, http)
    product_url = postgres or f"sqlite:///{data}/product.db"
    broker_url = postgres or f"sqlite:///{data}/broker.db"
    held |= await use_what_the_demo_leaves_off(product_url, broker_url, held["tokens"]["owner"])
    held |= {"vault_key": (data / "vault.key").read_text().strip(), "recorded_at": time.time()}

    folder = OUTPUT / kind
    folder.mkdir(parents=True)
    (folder / "held.json").write_text(json.dumps(held, indent=1) + "\n")
    if postgres:
        (folder / "database.sql").write_text(dump_postgres(postgres))
    else:
        (folder / "broker.sql").write_text(dump_sqlite(data / "broker.db"))
        (folder / "product.sql").write_text(dump_sqlite(data / "product.db"))
        (folder / "files.json").write_text(json.dumps(dump_folder(data), indent=1) + "\n")


def main():
    shutil.rmtree(OUTPUT, ignore_errors=True)
    shutil.copytree(POLICIES, OUTPUT / "policies", ignore=shutil.ignore_patterns("matrix*"))
    # A mail's headers and its file's name would otherwise hold the name of this machine.
    with (
        tempfile.TemporaryDirectory() as temporary,
        patch("socket.gethostname", lambda: "localhost"),
        patch("socket.getfqdn", lambda name="": "localhost"),
    ):
        asyncio.run(record("sqlite", Path(temporary, "sqlite")))
        asyncio.run(record("postgres", Path(temporary, "postgres"), os.environ["POSTGRES_URL"]))


if __name__ == "__main__":
    main()
