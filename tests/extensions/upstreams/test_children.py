import asyncio
import logging
import os
import signal
import sys

import pytest

from tests.extensions.upstreams import servers
from tests.support import eventually

pytestmark = pytest.mark.slow

COMMAND = [sys.executable, servers.__file__]
RULE = "POST /v1/broker/tools/up/act: {subjects: all, repeatable: true}"


def alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


async def test_a_child_gets_only_its_declared_environment_and_ends_with_the_broker(federate, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "broker")
    monkeypatch.setenv("DATABASE_PASSWORD", "not the child's")
    wire = await federate(None, RULE, command=COMMAND, env={"LC_ALL": "C.UTF-8"}, secret="up", secret_env="UP_KEY")
    await wire.broker.vault.set("up", "first-secret", bound={"upstream:up": " ".join(COMMAND)})
    answers = [each.json() for each in await asyncio.gather(*(wire.call("up__act") for _ in range(5)))]
    assert answers == answers[:1] * 5
    assert answers[0]["env"] == {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "UP_KEY": "[secret]"}
    await eventually(lambda: "[secret]" in caplog.text)
    assert "first-secret" not in caplog.text

    await wire.broker.vault.rotate("up", "second-secret")
    second = (await wire.call("up__act")).json()["pid"]
    await eventually(lambda: not alive(answers[0]["pid"]))
    assert alive(second)
    await wire.broker.aclose()
    assert not alive(second)


@pytest.mark.parametrize("end", [{"die": True}, {"pad": 200_000}])
async def test_a_child_that_ends_in_a_write_is_restarted_and_the_write_is_not_repeated(federate, tmp_path, end):
    rule = RULE.replace(", repeatable: true", "")
    wire = await federate(None, rule, command=COMMAND, limits={"response_bytes": 100_000})
    write = {"record": str(tmp_path / "calls"), **end}
    for _ in range(2):
        assert (await wire.call("up__act", write)).verdict == ("unknown", "unknown", "upstream_lost")
    assert (await wire.call("up__act")).verdict == ("accepted", "completed", "ok")
    assert (tmp_path / "calls").read_text() == "called\n"


async def test_a_child_that_never_speaks_is_ended_with_the_broker(federate, tmp_path):
    script = "trap '' TERM; echo $$ > pid; while :; do sleep 1; done"
    wire = await federate(None, RULE, command=["sh", "-c", script], cwd=str(tmp_path), timeout="100ms")
    assert (await wire.call("up__act")).verdict == ("unavailable", "not_started", "upstream_unavailable")
    pid = int(await eventually(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))
    await wire.broker.aclose()
    assert not alive(pid)


async def test_a_child_that_dies_when_asked_for_the_stateless_era_is_given_the_handshake(federate):
    script = 'read -r first; case $first in *server/discover*) exit 1;; esac; { echo "$first"; cat; } | "$@"'
    wire = await federate(None, RULE, command=["sh", "-c", script, "sh", *COMMAND])
    assert (await wire.call("up__act")).verdict == ("accepted", "completed", "ok")


async def test_a_child_that_hangs_while_idle_is_replaced(federate, clock):
    async def pid():
        clock.now += 31
        result = await wire.call("up__act")
        return result.outcome["status"] == "accepted" and result.json()["pid"]

    wire = await federate(None, RULE, command=COMMAND, timeout="1s")
    first = await eventually(pid, 120)
    os.kill(first, signal.SIGSTOP)
    assert await eventually(pid, 120) != first
    await eventually(lambda: not alive(first))
