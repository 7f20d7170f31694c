"""Backs up and restores the reference product and its broker, by the commands in docs/deploying.md."""

import asyncio
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from broker import Actor
from broker.core.outcome import Abort
from broker.store.vault import new_key
from tests.cli.running import broker
from tests.end_to_end.office import MESSAGE, office_in
from tests.support import bearer

pytestmark = pytest.mark.slow

GUIDE = Path(__file__).parents[2] / "docs" / "deploying.md"


@pytest.fixture
def follow(database, tmp_path):
    """Runs the guide's block that starts with a comment such as `# Back up SQLite`."""
    kind, program = ("SQLite", "sqlite3") if database.startswith("sqlite") else ("PostgreSQL", "pg_dump")
    if not shutil.which(program):
        pytest.skip(f"needs {program}")

    def follow(step):
        [script] = re.findall(rf"```sh\n(# {step} {kind}\n.*?)```", GUIDE.read_text(), re.DOTALL)
        environment = {"PATH": os.environ["PATH"], "BROKER_DATABASE": database}
        subprocess.run(["sh", "-ec", script], cwd=tmp_path / "data", env=environment, check=True)

    return follow


@pytest.mark.parametrize("told", [False, True])
async def test_a_restore_revives_what_was_spent_until_the_broker_is_told_of_it(tmp_path, database, follow, told):
    async def create(title):
        return (
            await office.wire.api("POST", "/orgs/acme/issues", body={"title": title}, idempotency_key=title)
        ).outcome

    async with office_in(tmp_path, database) as office:
        app = office.demo.app
        async with office.replica():
            id = await office.approved()
            await create("before")
            await asyncio.to_thread(follow, "Back up")
            await create("after")
            assert (await office.send(approval_id=id))["status"] == "verified"
        await app.aclose()
        office.demo.engine.dispose()
        await asyncio.to_thread(follow, "Restore")
        where = ("--data", office.data) if database.startswith("sqlite") else ("--database", database)
        if told:
            assert "add --yes" in (await asyncio.to_thread(broker, "restored", *where)).stderr
            assert "approvals withdrawn: 1\n" in (await asyncio.to_thread(broker, "restored", "--yes", *where)).stdout

        async with office.replica():
            assert (await office.http.get("/v1/me", headers=bearer(office.wire.token))).status_code == (200, 401)[told]
            if told:
                owner = Actor(subject=office.demo.users["owner"], delegated=False)
                office.wire.token = (await app.tokens.mint(owner, name="New", abilities=app.tokens.abilities())).token
            assert (await office.send(approval_id=id))["code"] == ("approval_invalid" if told else "ok")
            assert [(await create(title)).get("replayed", False) for title in ("before", "after")] == [True, False]
            issues = (await office.in_person("GET", "/v1/orgs/acme/issues")).json()["items"]

        assert [subject for subject, _ in office.mails()] == [MESSAGE["subject"]] * (1 if told else 2)
        assert sorted(each["title"] for each in issues if each["title"] in ("before", "after")) == ["after", "before"]
        assert (await app.services.approvals.get(id, None)).state == ("withdrawn" if told else "consumed")
        permits = [permit for _, held in await app.effects.permits.seen_by(None) for permit in held]
        assert {permit.withdrawn_at is not None for permit in permits} == {told}
        assert await app.vault.reveal("acme/guest-wifi") == "correct horse battery"
        app.vault.keys = lambda: [new_key()]
        with pytest.raises(Abort, match="sealed under a key that this process lacks"):
            await app.vault.reveal("acme/guest-wifi")
