import json
import os
import subprocess
import sys

import pytest
from alembic import command
from alembic.config import Config

from product_api.accounts import add_user, find_user, password_fits
from product_api.database import MIGRATIONS, connect, migrate, open_session
from product_api.demo import demo
from tests.support import bearer, in_process

pytestmark = pytest.mark.slow

URL = "http://127.0.0.1:8000"


@pytest.fixture
def engine(database):
    engine = connect(database)
    yield engine
    engine.dispose()


def test_models_and_migrations_agree_beside_the_brokers_tables(engine):
    migrate(engine)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE broker_example (id INTEGER)")
        config = Config(MIGRATIONS / "alembic.ini", attributes={"connection": connection})
        command.check(config)
        connection.exec_driver_sql("ALTER TABLE issues DROP COLUMN body")
        with pytest.raises(Exception, match="add_column"):
            command.check(config)


def test_processes_that_start_together_migrate_once_and_add_accounts(engine, database, tmp_path):
    environment = os.environ | {"PRODUCT_DATABASE": database, "PRODUCT_DATA": str(tmp_path / "data")}
    add = [sys.executable, "-m", "product_api", "--password", "a longer password"]
    runs = [subprocess.Popen([*add, f"user{n}@example.com", "User"], env=environment) for n in range(3)]
    assert [run.wait(120) for run in runs] == [0, 0, 0]
    with open_session(engine) as db:
        assert all(password_fits(find_user(db, f"user{n}@example.com"), "a longer password") for n in range(3))


async def test_a_second_start_keeps_data_tokens_and_the_delivery_route(tmp_path):
    async def visit():
        async with demo(tmp_path, URL) as started, started.app, in_process(started.app, URL) as http:
            http.headers.update(bearer(started.info["tokens"]["interactive"]))
            issue = await http.post("/v1/orgs/acme/issues", json={"title": "New"})
            terms = await http.post("/v1/orgs/acme/messages/preview", json={"to": ["team"], "subject": "a", "body": ""})
            return started.info, terms.json()["route"], issue.json()["number"]

    info, route, number = await visit()
    assert await visit() == (info, route, number + 1)
    file = tmp_path / "demo.json"
    assert (json.loads(file.read_text()), file.stat().st_mode & 0o777) == (info, 0o600)
    assert (info["url"], info["mcp_url"]) == (URL, f"{URL}/v1/mcp")


async def test_a_start_renews_the_credentials_that_stopped_working(tmp_path):
    async with demo(tmp_path, URL) as first, first.app, in_process(first.app, URL) as http:
        old = first.info["tokens"]
        await http.delete("/v1/sessions/current", headers=bearer(old["interactive"]))
        with connect(f"sqlite:///{tmp_path}/broker.db").begin() as connection:
            connection.exec_driver_sql("UPDATE broker_tokens SET expires_at = 1 WHERE name LIKE '%readonly%'")
    async with demo(tmp_path, URL) as second, second.app, in_process(second.app, URL) as http:
        new = second.info["tokens"]
        read = {name: (await http.get("/v1/orgs/acme/issues/1", headers=bearer(new[name]))).status_code for name in new}
        write = await http.post("/v1/orgs/acme/issues", json={"title": "New"}, headers=bearer(new["readonly"]))
    assert {name for name in new if new[name] != old[name]} == {"interactive", "readonly"}
    assert read == {"owner": 200, "readonly": 200, "outsider": 404, "revoked": 401, "interactive": 200}
    assert write.json()["code"] == "missing_ability"


async def test_the_demo_takes_over_no_account_in_a_database_of_real_users(tmp_path):
    migrate(engine := connect(f"sqlite:///{tmp_path}/product.db"))
    with open_session(engine) as db, db.begin():
        add_user(db, "real@example.org", "Real", "a longer password")
    with pytest.raises(ValueError, match="Use an empty one"):
        async with demo(tmp_path, URL):
            pass
    assert not (tmp_path / "demo.json").exists()
