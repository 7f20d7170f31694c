"""`broker serve` and `broker tools` on a bare app, as processes."""

import asyncio
import re
import signal
import sys
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx2
import pytest

from tests.support import Wire, eventually, over_tcp

pytestmark = pytest.mark.slow

SETTINGS = "governs: mcp-only\nidentity: {whoami: {route: GET /v1/me, subject: username}}\n"
ROOT = Path(__file__).parents[2]


@asynccontextmanager
async def command(name, folder, *options):
    """The process, and a function that waits for a line of its output."""
    arguments = (name, "tests.cli.recipes:app", "--policies", folder, *options)
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
    process = await asyncio.create_subprocess_exec(
        Path(sys.executable).parent / "broker", *arguments, cwd=ROOT, **pipes
    )

    async def says(pattern):
        said = ""
        async with asyncio.timeout(60):
            while not (found := re.search(pattern, said)):
                line = await process.stdout.readline()
                assert line, said
                said += line.decode()
        return found

    try:
        yield process, says
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.communicate()


@pytest.mark.parametrize("options", [["--reload"], []], ids=["--reload", "SIGHUP"])
async def test_an_edit_takes_effect_whole_or_not_at_all(policies, tmp_path, options):
    settings = f"{SETTINGS}database: sqlite:///{tmp_path}/broker.db\n"
    async with (
        command("serve", policies("", "", settings), "--port", "0", *options) as (process, says),
        over_tcp((await says(r"MCP is at (\S+)/v1/mcp"))[1]) as http,
    ):

        async def up():
            with suppress(httpx2.ConnectError):
                return await wire.tools()

        async def edit(routes, tools, settings, expected):
            policies(routes, tools, settings)
            if not options:
                process.send_signal(signal.SIGHUP)
            await says(expected)

        wire, tool = Wire(http), "recipes: {route: GET /v1/recipes}"
        assert "recipes" not in await eventually(up)
        await edit("GET /v1/recipes: {}", tool, settings, "Reloaded")
        assert (await wire.call("recipes")).json() == ["Dal"]
        await edit("GET /v1/me: {}", tool, settings, r"last good policy stays.*tools.yaml:1: `recipes` could never run")
        assert (await wire.call("recipes")).json() == ["Dal"]
        assert (await wire.api("GET", "/me")).outcome["code"] == "unlisted_route"
        await edit("GET /v1/me: {}", "", settings + "name: New", "broker.yaml has changed.*restart")
        assert (await wire.api("GET", "/me")).json() == {"username": "alice"}


@pytest.mark.parametrize(("proxy", "scheme"), [("127.0.0.1", "https"), ("192.0.2.1", "http")])
async def test_only_a_named_proxy_is_believed(policies, tmp_path, proxy, scheme):
    folder = policies("", "", f"{SETTINGS}database: sqlite:///{tmp_path}/broker.db\n")
    async with (
        command("serve", folder, "--port", "0", "--forwarded-allow-ips", proxy) as (_, says),
        over_tcp((await says(r"MCP is at (\S+)/v1/mcp"))[1]) as http,
    ):
        redirect = await http.get("/v1/recipes/", headers={"x-forwarded-proto": "https"})
    assert redirect.headers["location"].startswith(f"{scheme}://")


async def test_the_generic_tools_list_in_under_a_thousand_tokens(policies):
    async with command("tools", policies("", "", SETTINGS)) as (_, says):
        table = (await says(r"(?s).*Sizes are estimates"))[0]
    sizes = [int(re.search(rf"(?m)^{name}_api .* (\d+) *$", table)[1]) for name in ("call", "read", "search")]
    assert 300 < sum(sizes) < 1000
