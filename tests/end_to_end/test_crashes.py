"""A server that is killed in the middle of a write never gives two effects, or an outcome that is untrue."""

import asyncio
import signal

import httpx2
import pytest

from tests.end_to_end.office import AUDIENCE, MESSAGE, office_in

pytestmark = pytest.mark.slow


@pytest.fixture
async def office(tmp_path, database):
    async with office_in(tmp_path, database) as office:
        yield office


async def crash(process, call):
    with pytest.raises(httpx2.TransportError):
        await call
    await asyncio.to_thread(process.join)
    assert process.exitcode == -signal.SIGKILL


@pytest.mark.parametrize(
    ("boundary", "at_death", "status", "in_the_end"),
    [
        ("before the intent", 0, "verified", 1),
        # The product's row is written after the mail has gone, so its absence proves nothing.
        ("after the intent", 0, "unknown", 0),
        ("after the effect", 1, "unknown", 1),
        ("before the record", 1, "verified", 1),
    ],
)
async def test_an_approved_mail(office, boundary, at_death, status, in_the_end):
    async with office.replica(dies=boundary) as process:
        id = await office.approved()
        await crash(process, office.send(approval_id=id))
    assert len(office.mails()) == at_death

    async with office.replica():
        outcomes = [await office.send(way=way, approval_id=id) for way in ("tool", "call_api", "rest")]
        assert [outcome["status"] for outcome in outcomes] == [status] * 3
        # A model that has lost the id is not given a second approval either.
        assert (await office.send())["status"] == ("unknown" if status == "unknown" else "refused")
        if status == "unknown":
            ruling = f"/v1/broker/operations/{outcomes[0]['operation_id']}/ruling"
            await office.in_person("POST", ruling, {"happened": bool(office.mails())})
        assert (await office.send(approval_id=id))["effects"] == ("completed" if in_the_end else "none")
    assert office.mails() == [(MESSAGE["subject"], AUDIENCE)] * in_the_end


@pytest.mark.parametrize(
    ("boundary", "verdict", "rows"),
    [
        ("before the intent", ("verified", "completed", "ok"), 1),
        ("after the intent", ("failed", "none", "proved_absent"), 0),
        ("after the effect", ("verified", "completed", "ok"), 1),
        ("before the record", ("verified", "completed", "ok"), 1),
    ],
)
async def test_a_row_that_can_be_read_back(office, boundary, verdict, rows):
    def create():
        return office.wire.api("POST", "/orgs/acme/issues", body={"title": "Once"}, idempotency_key="once")

    async with office.replica(dies=boundary) as process:
        await crash(process, create())
    async with office.replica():
        assert [(await create()).verdict for _ in range(2)] == [verdict] * 2
    with office.demo.engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM issues WHERE title = 'Once'").scalar() == rows
