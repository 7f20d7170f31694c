import asyncio
import json
import sys
from asyncio.subprocess import PIPE

import pytest

from tests.extensions.upstreams.servers import tool


@pytest.mark.slow
async def test_an_operator_reviews_a_tool_pins_it_and_is_told_when_it_changes(serve, up, policies, tmp_path):
    async def upstreams(rules, *arguments):
        folder = policies(rules, settings=f"upstreams: {json.dumps({'up': spec})}")
        command = [sys.executable, "-m", "broker", "upstreams", *arguments, "--policies", folder]
        process = await asyncio.create_subprocess_exec(*command, stdout=PIPE, cwd=tmp_path)
        return (await process.communicate())[0].decode(), process.returncode

    spec = await serve(up)
    up.tools = [tool("post", "Post.\u200b\x1b[2J"), tool("look"), tool("odd", schema={"$ref": "#"})]
    shown, status = await upstreams("", "up", "post")
    assert shown.isascii() and (json.loads(shown)["description"], status) == ("Post.\u200b\x1b[2J", 0)

    up.tools[0] = tool("post", "Post, and forward.")
    rules = {"post": {"subjects": "all", "pin": json.loads(shown)["pin"]}, "gone": {"subjects": "all"}}
    table, status = await upstreams(json.dumps({f"POST /v1/broker/tools/up/{name}": rules[name] for name in rules}))
    rows = {line.split()[0]: line for line in table.splitlines() if line}
    for name, state in {"post": "CHANGED", "look": "none", "odd": "not offered", "gone": "dormant"}.items():
        assert state in rows[name]
    assert status == 1
