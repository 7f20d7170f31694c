"""`broker serve --workers` is one server to its clients and to its operator."""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, contextmanager, suppress
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from broker.store.database import Database
from broker.store.vault import Vault
from tests.cli.running import BROKER, broker
from tests.deployment import worker_apps
from tests.deployment.test_processes import refuses
from tests.support import Wire, bearer, eventually, over_tcp, serving

pytestmark = pytest.mark.slow

ROUTES = "GET /v1/notes: {subjects: all}\nPOST /v1/notes: {subjects: all}"
TOOLS = "read_notes: {route: GET /v1/notes}\nadd_note: {route: POST /v1/notes}"
RENAMED = "renamed: {route: GET /v1/notes}"
PATTERNS = "patterns: {GET /v1/notes: {}, POST /v1/notes: {}}"


class RunningWorkers:
    """Two workers, with all their output in `log`."""

    def __init__(self, folder):
        self.folder = folder
        self.process = None

    def launch(self, app="asgi", *options, **variables):
        command = [*BROKER, "serve", f"tests.deployment.worker_apps:{app}()", "--port", "0", "--workers", "2"]
        command += options
        environment = {"PATH": os.defpath, "PYTHONPATH": str(Path(__file__).parents[2]), **variables}
        with (self.folder / "log").open("ab") as log:
            options = {"cwd": self.folder, "env": environment, "stdout": log, "stderr": log}
            self.process = subprocess.Popen(command, start_new_session=True, **options)

    async def start(self, app="asgi", *options, **variables):
        self.launch(app, *options, **variables)
        await eventually(lambda: "MCP is at" in self.said() or self.process.poll() is not None, 180)
        assert self.process.poll() is None, self.said()
        self.url = httpx2.URL(re.search(r"MCP is at (\S+)/v1/mcp", self.said())[1])

    def said(self):
        return (self.folder / "log").read_text()

    async def says(self, text, times=1):
        await eventually(lambda: self.said().count(text) >= times, 120)

    def alive(self):
        ids = [int(path.name.removeprefix("worker-")) for path in self.folder.glob("worker-*")]
        return [id for id in ids if is_running(id)]

    async def replace(self, id):
        times = self.said().count("is serving") + 1
        os.kill(id, signal.SIGKILL)
        await self.says("is serving", times)

    async def tools_of_each(self):
        names = []
        for id in self.alive():
            with self.only(id):
                async with over_tcp(self.url) as http:
                    names.append({"read_notes", "renamed"}.intersection(await Wire(http).tools()))
        return names

    async def ends(self):
        return await asyncio.to_thread(self.process.wait, 120)

    @contextmanager
    def only(self, id):
        """Pauses the other workers, so that this one takes each new connection."""
        others = [other for other in self.alive() if other != id]
        for other in others:
            os.kill(other, signal.SIGSTOP)
        try:
            yield
        finally:
            for other in others:
                os.kill(other, signal.SIGCONT)

    async def call_each(self, tool, arguments=None):
        results = []
        for id in self.alive():
            with self.only(id):
                async with over_tcp(self.url) as http:
                    results.append(await Wire(http).call(tool, arguments))
            # A worker that was paused in the middle of a commit would hold up the other's.
            await asyncio.sleep(1)
        return results


def is_running(id):
    """An orphan that has ended stays a zombie in a container with no init."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{id}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@pytest.fixture
def workers(tmp_path, policies, monkeypatch):
    if not Path("/proc/self/stat").exists():
        pytest.skip("needs /proc")
    monkeypatch.chdir(tmp_path)
    policies(ROUTES, TOOLS)
    # Git then ignores the new database already, so the command has nothing to say about it.
    subprocess.run(["git", "init", "--quiet"], check=True)
    (tmp_path / ".gitignore").write_text("broker.db*\n")
    running = RunningWorkers(tmp_path)
    yield running
    if running.process:
        running.process.kill()
        running.process.wait()
    for id in running.alive():
        os.kill(id, signal.SIGKILL)


@pytest.mark.parametrize("app", ["asgi", "wsgi", "sidecar"])
async def test_each_worker_serves_and_all_share_one_ledger(workers, policies, database, tmp_path, app):
    async with AsyncExitStack() as stack:
        if app == "wsgi":
            pytest.importorskip("a2wsgi")
            policies(ROUTES, TOOLS, f"product:\n  {PATTERNS}")
        if app == "sidecar":
            pytest.importorskip("aiohttp")
            product = await stack.enter_async_context(serving(worker_apps.asgi_app))
            policies(ROUTES, TOOLS, f"product:\n  url: {product}\n  {PATTERNS}")
        await workers.start(app, BROKER_DATABASE=database)
        assert len(workers.alive()) == 2

        written = await workers.call_each("add_note", {"idempotency_key": "once"})
        assert [each.outcome.get("replayed", False) for each in written] == [False, True]
        assert (tmp_path / "written").read_text() == "a note\n"
        if app != "sidecar":
            assert [each.json()["process"] for each in await workers.call_each("read_notes")] == workers.alive()

        async with httpx2.AsyncClient(headers=bearer("alice"), trust_env=False) as http:
            transport = streamable_http_client(f"{workers.url}/v1/mcp", http_client=http)
            async with Client(transport) as client:
                assert not (await client.call_tool("read_notes")).is_error

        workers.process.terminate()
        assert (await workers.ends(), workers.alive()) == (0, [])
        assert workers.said() == f"MCP is at {workers.url}/v1/mcp\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
async def test_a_stop_closes_the_port_and_lets_a_running_write_finish(workers, tmp_path, number):
    await workers.start()
    (tmp_path / "hold").touch()
    async with over_tcp(workers.url) as http:
        call = asyncio.create_task(Wire(http).call("add_note"))
        await eventually((tmp_path / "begun").exists)
        # A terminal signals the whole group.
        os.killpg(workers.process.pid, number)
        await eventually(lambda: refuses(workers.url.port))
        assert workers.process.poll() is None
        (tmp_path / "hold").unlink()
        assert (await call).outcome["status"] == "accepted"
    assert (await workers.ends(), workers.alive()) == (0, [])
    assert workers.said().count("\n") == 1 and not list(tmp_path.glob("broker.db-worker-*"))


async def test_a_stop_during_the_start_is_quiet(workers):
    workers.launch()
    await eventually(workers.alive, 120)
    os.killpg(workers.process.pid, signal.SIGINT)
    assert (await workers.ends(), workers.alive(), workers.said()) == (0, [], "")


@pytest.mark.parametrize("way", ["SIGHUP", "SIGHUP to a worker", "app.reload() in a worker", "--reload"])
async def test_a_reload_reaches_every_worker(workers, policies, way):
    await workers.start("asgi", *[way] * (way == "--reload"))
    before = workers.alive()
    policies(ROUTES, RENAMED)
    if way == "SIGHUP":
        workers.process.send_signal(signal.SIGHUP)
    elif way != "--reload":
        os.kill(before[1], signal.SIGHUP if way == "SIGHUP to a worker" else signal.SIGUSR1)
    await workers.says("Reloaded")
    assert (await workers.tools_of_each(), workers.alive()) == ([{"renamed"}] * 2, before)


async def test_a_replacement_has_the_settings_of_the_start_and_the_rules_in_force(workers, policies, tmp_path):
    await workers.start()
    policies(ROUTES, RENAMED, "database: sqlite:///other.db")
    (tmp_path / "variable").write_text("sqlite:///another.db")
    await workers.replace(workers.alive()[0])
    assert await workers.tools_of_each() == [{"read_notes"}] * 2
    await workers.call_each("add_note", {"idempotency_key": "once"})
    assert (tmp_path / "written").read_text() == "a note\n" and not list(tmp_path.glob("*other.db"))

    workers.process.send_signal(signal.SIGHUP)
    await workers.says("Reloaded")
    policies("GET /v1/nowhere: {}", "[", "[")
    workers.process.send_signal(signal.SIGHUP)
    await workers.says("Not reloaded")
    await workers.replace(workers.alive()[0])
    assert await workers.tools_of_each() == [{"renamed"}] * 2
    assert workers.said().count("MCP is at") == 1 and "could not start" not in workers.said()


async def test_a_replacement_needs_neither_the_policies_folder_nor_the_openapi_in_it(workers, policies):
    folder = policies(ROUTES, TOOLS, "product: {openapi: api.json}")
    (folder / "api.json").write_text(json.dumps({"openapi": "3.1.0", "paths": {"/v1/notes": {"$ref": "notes.json"}}}))
    (folder / "notes.json").write_text(json.dumps({"get": {}, "post": {}}))
    await workers.start("wsgi")
    shutil.rmtree(folder)
    await workers.replace(workers.alive()[0])
    assert [each.json()["process"] for each in await workers.call_each("read_notes")] == workers.alive()


async def test_a_sidecars_replacement_starts_while_the_product_that_gave_the_openapi_is_down(workers, policies):
    pytest.importorskip("aiohttp")
    document = JSONResponse({"openapi": "3.1.0", "paths": {"/v1/notes": {"get": {}, "post": {}}}})
    async with serving(Starlette(routes=[Route("/api.json", document)])) as product:
        policies(ROUTES, TOOLS, f"product: {{url: '{product}', openapi: GET /api.json}}")
        await workers.start("sidecar")
    await workers.replace(workers.alive()[0])
    assert await workers.tools_of_each() == [{"read_notes"}] * 2


async def test_a_worker_that_is_starting_during_a_reload_takes_it_before_it_serves(workers, policies, tmp_path):
    await workers.start()
    before = workers.alive()
    (tmp_path / "slow").touch()
    os.kill(before[0], signal.SIGKILL)
    await eventually(lambda: set(workers.alive()) - set(before), 120)
    policies(ROUTES, RENAMED)
    workers.process.send_signal(signal.SIGHUP)
    await workers.says("Reloaded")
    (tmp_path / "slow").unlink()
    await workers.says("is serving")
    assert await workers.tools_of_each() == [{"renamed"}] * 2


async def test_rules_that_one_worker_refuses_are_taken_by_none(workers, policies, tmp_path):
    await workers.start()
    (tmp_path / "new-release").touch()
    await workers.replace(workers.alive()[0])
    policies(f"{ROUTES}\nGET /v1/labels: {{}}", RENAMED)
    workers.process.send_signal(signal.SIGHUP)
    await workers.says("no route GET /v1/labels")
    assert await workers.tools_of_each() == [{"read_notes"}] * 2


async def test_a_worker_that_has_hung_is_replaced_and_does_not_keep_the_old_rules_in_force(workers, policies):
    await workers.start()
    hung = workers.alive()[0]
    os.kill(hung, signal.SIGSTOP)
    policies(ROUTES, RENAMED)
    workers.process.send_signal(signal.SIGHUP)
    await workers.says(f"The reload is waiting for worker {hung}")
    await workers.says("is serving")
    assert hung not in workers.alive() and await workers.tools_of_each() == [{"renamed"}] * 2


async def test_a_crash_is_one_line_of_json_logs(workers, tmp_path):
    (tmp_path / "argument").mkdir()
    workers.launch("asgi", "--json-logs")
    assert await workers.ends() == 1
    assert "IsADirectoryError" in json.loads(workers.said().splitlines()[0])["exception"]


async def test_a_worker_whose_app_names_another_database_does_not_serve(workers, tmp_path):
    await workers.start()
    (tmp_path / "argument").write_text("sqlite:///other.db")
    os.kill(workers.alive()[0], signal.SIGKILL)
    await workers.says("could not start. Trying again")
    assert "another `database`" in workers.said() and not (tmp_path / "other.db").exists()
    (tmp_path / "argument").unlink()
    await workers.says("is serving")


async def test_the_command_fails_when_no_worker_is_left_and_none_can_start(workers, tmp_path):
    await workers.start()
    (tmp_path / "argument").write_text("not a URL")
    for id in workers.alive():
        os.kill(id, signal.SIGKILL)
    assert await workers.ends() == 1
    assert "every worker has ended" in workers.said() and refuses(workers.url.port)


async def test_workers_stop_when_their_supervisor_is_killed(workers):
    await workers.start()
    workers.process.kill()
    await eventually(lambda: not workers.alive(), 60)
    assert refuses(workers.url.port)


async def test_a_bad_policy_is_reported_once_and_nothing_is_served(workers, policies):
    policies("GET /v1/nowhere: {}")
    workers.launch()
    assert (await workers.ends(), workers.alive()) == (1, [])
    assert workers.said().count("no route GET /v1/nowhere") == 1
    assert "MCP is at" not in workers.said() and "Traceback" not in workers.said()


@pytest.mark.parametrize("count", [0, -1, 1000, "many"])
def test_a_senseless_number_of_workers_is_refused(count):
    ran = broker("serve", "main:app", "--workers", count)
    assert ran.returncode == 2 and "workers" in ran.stderr


def test_workers_that_first_need_a_vault_key_at_one_moment_all_get_the_same_one(tmp_path):
    """Each has a vault of its own, as a process does, and only the key's file is shared."""
    vaults = [Vault(Database(f"sqlite:///{tmp_path}/broker.db"), time.time) for _ in range(16)]
    together = threading.Barrier(len(vaults))

    def key_used_by(vault):
        vault.keys = list
        together.wait()
        vault.ensure_key()
        return vault.sealed("name", "value", bound={"upstream:a": "https://a.example"}).key_id

    with ThreadPoolExecutor(len(vaults)) as pool:
        assert len(set(pool.map(key_used_by, vaults))) == 1
