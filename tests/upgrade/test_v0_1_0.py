"""What release 0.1.0 stored opens whole today. That release wrote `v0_1_0/` itself; see record.py."""

import asyncio
import base64
import json
import sqlite3
import sys
from contextlib import AsyncExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import pytest
from sqlalchemy import NullPool, create_engine, inspect

from broker import Actor, Broker
from broker.cli import main
from broker.store.database import parse_url
from product_api.app import create_product
from product_api.demo import demo
from tests.support import Wire, bearer, in_process

pytestmark = pytest.mark.slow

RECORDED = Path(__file__).parent / "v0_1_0"
POLICIES = RECORDED / "policies"
URL = "http://localhost"
REVEAL = "/v1/orgs/acme/secrets/guest-wifi/reveal"
TITLES = ["Café ☕ won't open", "Export drops the last row", "Fourth", "Proposed"]


@dataclass
class Restored:
    """The databases as the release left them. `held` has the tokens and ids that its clients were given."""

    product_url: str
    broker_url: str
    held: dict

    def rows(self):
        """Maps the name of each table to its rows."""
        tables = {}
        for url in {self.product_url, self.broker_url}:
            with create_engine(parse_url(url), poolclass=NullPool).connect() as connection:
                for name in inspect(connection).get_table_names():
                    result = connection.exec_driver_sql(f'SELECT * FROM "{name}"')
                    tables[name] = [dict(row) for row in result.mappings()]
        return tables


def held_by_clients(kind):
    return json.loads((RECORDED / kind / "held.json").read_text())


def restore_sqlite(folder):
    for name in ("product", "broker"):
        with closing(sqlite3.connect(folder / f"{name}.db")) as connection:
            connection.executescript((RECORDED / "sqlite" / f"{name}.sql").read_text(encoding="utf-8"))
    return Restored(f"sqlite:///{folder}/product.db", f"sqlite:///{folder}/broker.db", held_by_clients("sqlite"))


def restore_postgres(url):
    with closing(create_engine(parse_url(url), poolclass=NullPool).raw_connection()) as connection:
        connection.cursor().execute((RECORDED / "postgres" / "database.sql").read_text(encoding="utf-8"))
        connection.commit()
    return Restored(url, url, held_by_clients("postgres"))


@pytest.fixture
def restored(database, tmp_path, monkeypatch):
    restored = restore_sqlite(tmp_path) if database.startswith("sqlite") else restore_postgres(database)
    monkeypatch.setenv("BROKER_VAULT_KEY", restored.held["vault_key"])
    return restored


@pytest.fixture
async def upgrade(restored, clock):
    """Starts today's product and broker on the old databases and policies, at the time of the recording."""
    clock.now = restored.held["recorded_at"] + 1
    async with AsyncExitStack() as stack:

        async def start(**options):
            product = create_product(restored.product_url)
            options |= {"database": restored.broker_url, "url": URL, "clock": clock}
            broker = Broker(product, policies=POLICIES, authenticate=product.state.authenticate, **options)
            product.state.effects = broker.effects
            product.state.vault = broker.vault
            http = await stack.enter_async_context(in_process(await stack.enter_async_context(broker)))
            wire = Wire(http, token=restored.held["tokens"]["owner"])
            wire.broker = broker
            return wire

        yield start


async def sign_in(wire, restored):
    """The product reads the real clock, by which the recorded session ends. The recorded password does not."""
    answer = await wire.http.post("/v1/sessions", json=restored.held["sign_in"])
    return bearer(answer.raise_for_status().json()["token"])


def titles(restored):
    return sorted(row["title"] for row in restored.rows()["issues"] if row["org_id"] == 1)


async def test_every_table_had_rows_and_the_migration_changes_none_of_them(restored, upgrade):
    before = restored.rows()
    assert len(before) == 27 and [name for name, rows in before.items() if not rows] == []
    assert before.pop("broker_version") == [{"version_num": "0005"}]
    assert before.pop("product_version") == [{"version_num": "0001"}]

    await (await upgrade()).broker.aclose()

    after = restored.rows()
    assert after["broker_version"] != [{"version_num": "0005"}]
    for name, old_rows in before.items():
        kept = [{column: row[column] for column in old_rows[0]} for row in after[name]]
        assert sorted(kept, key=repr) == sorted(old_rows, key=repr), name


async def test_old_tokens_keep_their_authority_and_gain_none(restored, upgrade):
    wire, tokens = await upgrade(), restored.held["tokens"]
    new_issue = {"org": "acme", "title": "New"}
    assert (await wire.post("tools/list", token=tokens["revoked"])).status_code == 401
    assert (await wire.call("create_issue", new_issue, token=tokens["outsider"])).outcome["http_status"] == 404
    assert (await wire.call("create_issue", new_issue, token=tokens["readonly"])).outcome["code"] == "missing_ability"
    assert titles(restored) == TITLES
    assert (await wire.call("create_issue", new_issue)).json()["number"] == 6


async def test_descriptors_are_found_where_the_old_manual_said(upgrade):
    wire = await upgrade()
    reader = Actor(subject="1", abilities=["read", "issues"], delegated=True)
    names = [tool.name for tool in await wire.broker.toolbox.descriptors(reader, sources=["product"])]
    assert "get_issue" in names
    assert "create_issue" not in names


async def test_an_old_oauth_connection_works_and_refreshes(restored, upgrade):
    wire, oauth = await upgrade(), restored.held["oauth"]
    form = {"grant_type": "refresh_token", "client_id": oauth["client_id"], "refresh_token": oauth["refresh_token"]}
    issue = {"org": "acme", "number": 1}
    assert "Export" in (await wire.call("get_issue", issue, token=oauth["access_token"])).text
    refreshed = (await wire.http.post("/v1/broker/oauth/token", data=form)).raise_for_status().json()
    assert "Export" in (await wire.call("get_issue", issue, token=refreshed["access_token"])).text


async def test_old_secrets_decrypt(upgrade):
    vault = (await upgrade()).broker.vault
    assert await vault.reveal("acme/guest-wifi") == "correct horse battery"
    # Resealing decrypts each secret, and raises if one does not open.
    assert await vault.reseal() == 4


async def test_old_keys_and_spent_approvals_replay_and_run_nothing(restored, upgrade):
    wire = await upgrade()
    before = restored.rows()
    for name, write in restored.held["writes"].items():
        outcome = (await wire.call(write["tool"], write["arguments"])).outcome
        assert outcome.get("replayed") and outcome["operation_id"] == write["outcome"]["operation_id"], (name, outcome)
    headers = bearer(wire.token) | {"idempotency-key": "by-rest"}
    answer = await wire.http.post("/v1/orgs/acme/issues", json={"title": "Fourth"}, headers=headers)
    assert (answer.status_code, answer.headers["broker-operation"]) == (201, restored.held["rest_operation"])
    after = restored.rows()
    for name in ("issues", "messages", "broker_operations", "broker_leases", "broker_permits"):
        assert after[name] == before[name], name


async def test_an_old_unknown_write_is_not_run_again_by_a_repeat(restored, upgrade):
    result = await (await upgrade()).api("PATCH", "/v1/orgs/acme/issues/4", body={"body": "Lost"})
    assert result.outcome["status"] == "unknown"
    assert result.outcome["operation_id"] == restored.held["unknown_operation"]
    assert "Lost" not in [row["body"] for row in restored.rows()["issues"]]


async def test_an_old_proposal_replays_without_asking_the_model(restored, upgrade, monkeypatch):
    class UnaskedModel:
        async def answer(self, question):
            raise AssertionError("the stored proposal was not found")

    monkeypatch.setenv("BROKER_SELECTION__EXPOSE", "[execute]")
    monkeypatch.setenv("BROKER_SELECTION__ALLOW__M", "all")
    monkeypatch.setenv("BROKER_SELECTION__ROUTING__DEFAULT", "m")
    wire, proposal = await upgrade(models={"m": UnaskedModel()}), restored.held["proposal"]
    outcome = (await wire.call("execute", proposal["arguments"])).outcome
    assert outcome.get("replayed") and outcome["operation_id"] == proposal["outcome"]["operation_id"], outcome
    assert titles(restored) == TITLES


async def test_an_old_pending_approval_with_terms_is_approved_and_used(restored, upgrade):
    wire, approval_id = await upgrade(), restored.held["approvals"]["pending with terms"]
    person = await sign_in(wire, restored)
    assert (await wire.api("POST", REVEAL, approval_id=approval_id)).outcome["status"] == "approval_required"
    (await wire.http.post(f"/v1/broker/approvals/{approval_id}/approve", headers=person)).raise_for_status()
    assert "correct horse battery" in (await wire.api("POST", REVEAL, approval_id=approval_id)).text


@pytest.mark.parametrize(
    ("which", "number"), [("pending without terms", 1), ("approved without terms", 2), ("denied", 4)]
)
async def test_an_old_approval_that_bound_no_object_deletes_nothing_and_can_be_asked_for_again(
    restored, upgrade, which, number
):
    wire, issue = await upgrade(), {"org": "acme", "number": number}
    person = await sign_in(wire, restored)
    if which.startswith("pending"):
        path = f"/v1/broker/approvals/{restored.held['approvals'][which]}/approve"
        (await wire.http.post(path, headers=person)).raise_for_status()
    result = await wire.call("delete_issue", issue | {"approval_id": restored.held["approvals"][which]})
    assert result.verdict[:2] == ("refused", "not_started") and titles(restored) == TITLES

    approval_id = (await wire.call("delete_issue", issue)).outcome["approval_id"]
    (await wire.http.post(f"/v1/broker/approvals/{approval_id}/approve", headers=person)).raise_for_status()
    assert (await wire.call("delete_issue", issue | {"approval_id": approval_id})).outcome["effects"] == "completed"


async def test_an_old_upload_address_and_an_old_upload_can_be_used(restored, upgrade):
    wire = await upgrade()
    assert (await wire.http.put(restored.held["upload_url"], content=b"another")).is_success
    arguments = restored.held["writes"]["deployment"]["arguments"]
    body = {name: arguments[name] for name in ("destination", "environment", "artifact")}
    # A preview needs the destination, a permit and the upload, and sends nothing.
    assert (await wire.api("POST", "/v1/orgs/acme/deployments/preview", body=body)).outcome["status"] == "accepted"


async def test_the_console_shows_the_old_rows(restored, upgrade):
    wire, rows = await upgrade(), restored.rows()
    pages = {
        "": "guest-wifi",
        "connections": "Editor",
        "destinations": "acme/hosting",
        "activity": restored.held["rest_operation"],
        "operations": restored.held["unknown_operation"],
    }
    pages |= {f"approvals/{row['id']}": "acme" for row in rows["broker_approvals"]}
    pages |= {f"operations/{row['id']}": row["id"] for row in rows["broker_operations"]}
    pages |= {f"operations/{row['id']}/records": row["id"] for row in rows["broker_operations"]}
    headers = await sign_in(wire, restored) | {"accept": "text/html"}
    for path, text in pages.items():
        page = await wire.http.get(f"/v1/broker/{path}", headers=headers)
        assert page.status_code == 200 and text in page.text, path


async def test_an_old_sign_in_to_the_console_holds(restored, upgrade, monkeypatch):
    monkeypatch.setenv("BROKER_CONSOLE__OIDC__ISSUER", "http://localhost/never-asked")
    monkeypatch.setenv("BROKER_CONSOLE__OIDC__CLIENT_ID", "console")
    wire = await upgrade()
    for session, status in [(restored.held["console_session"], 200), ("another", 401)]:
        answer = await wire.http.get("/v1/broker/tokens", headers={"cookie": f"broker-session={session}"})
        assert answer.status_code == status


async def test_the_operators_commands_show_the_old_rows(restored, monkeypatch, capsys):
    def run():
        with pytest.raises(SystemExit) as end:
            main()
        assert not end.value.code
        return capsys.readouterr().out

    rows = restored.rows()
    commands = {
        "approvals list --all": [row["id"] for row in rows["broker_approvals"]],
        "operations list --state all": [row["id"] for row in rows["broker_operations"]],
        "audit --json": [row["id"] for row in rows["broker_events"]],
        "secrets list": [row["name"] for row in rows["broker_secrets"]],
        "destinations list": [row["name"] for row in rows["broker_destinations"]],
        "permits list": [row["id"] for row in rows["broker_permits"]],
    }
    commands |= {f"approvals show {row['id']}": [row["route"]] for row in rows["broker_approvals"]}
    commands |= {f"operations show {row['id']}": [row["run_key"]] for row in rows["broker_operations"]}
    for line, texts in commands.items():
        options = ["--policies", str(POLICIES), "--database", restored.broker_url]
        monkeypatch.setattr(sys, "argv", ["broker", *line.split(), *options])
        printed = await asyncio.to_thread(run)
        assert [text for text in texts if text not in printed] == [], line


async def test_the_demo_starts_on_its_old_data_folder(tmp_path):
    for name, content in json.loads((RECORDED / "sqlite" / "files.json").read_text()).items():
        if content is None:
            (tmp_path / name).mkdir()
        else:
            (tmp_path / name).write_bytes(base64.b64decode(content))
    restored = restore_sqlite(tmp_path)
    folders = {path for path in tmp_path.iterdir() if path.is_dir()}

    async with demo(tmp_path, URL) as running, running.app, in_process(running.app) as http:
        assert running.info["sign_in"] == restored.held["sign_in"]
        assert [mail["subject"] for mail in running.mailbox] == ["The export is fixed"]
        assert running.app.vault.keys() == [restored.held["vault_key"]]
        listed = await Wire(http, token=running.info["tokens"]["owner"]).api("GET", "/v1/orgs/acme/issues")
        assert sorted(issue["title"] for issue in listed.json()["items"]) == TITLES
    # A new folder would mean that the demo has left its old mail or git repository behind.
    assert {path for path in tmp_path.iterdir() if path.is_dir()} == folders
