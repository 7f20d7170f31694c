"""A call with no key is never a success unless it ran, and every next step that a result names works."""

import asyncio

import pytest
from fastapi import FastAPI, HTTPException

from tests.support import bearer, eventually
from tests.ways import approve, every_way, send, tools_for

ROUTES = """
POST /v1/doors/{id}/lock: {}
POST /v1/doors/{id}/unlock: {}
PUT /v1/doors/{id}: {}
PATCH /v1/doors/{id}: {}
DELETE /v1/doors/{id}: {approval: true}
POST /v1/doors/{id}/paint: {approval: true}
POST /v1/counters/{name}: {}
"""
LOCK, UNLOCK, COUNT = ("POST", "/v1/doors/1/lock"), ("POST", "/v1/doors/1/unlock"), ("POST", "/v1/counters/a")
PAINT = ("POST", "/v1/doors/1/paint")


class House:
    """`done` has each effect. The next `failures` requests answer 503 instead."""

    def __init__(self):
        self.app, self.done, self.failures, self.started, self.go = FastAPI(), [], 0, 0, asyncio.Event()
        self.go.set()
        for line in ROUTES.strip().splitlines():
            method, path = line.partition(": ")[0].split()
            self.app.add_api_route(path, self._handler(f"{method} {path.rpartition('/')[2]}", path), methods=[method])

    def _handler(self, what, path):
        async def act():
            self.started += 1
            await self.go.wait()
            if self.failures:
                self.failures -= 1
                raise HTTPException(503, headers={"retry-after": "3"})
            self.done.append(what)

        async def by_id(id: int):
            await act()

        async def by_name(name: str):
            await act()

        return by_id if "{id}" in path else by_name


@pytest.fixture
def house():
    return House()


@pytest.fixture
async def wire(mount, house, database):
    return await mount(house.app, ROUTES, tools_for(ROUTES), database=database)


async def rule(wire, told, happened):
    path = f"/v1/broker/operations/{told.outcome['operation_id']}/ruling"
    (await wire.http.post(path, json={"happened": happened}, headers=bearer("alice_in_person"))).raise_for_status()


@every_way
async def test_lock_unlock_lock_leaves_the_door_locked(wire, house, way):
    for call in (LOCK, UNLOCK, LOCK, UNLOCK, LOCK):
        assert (await send(wire, way, *call)).outcome["status"] == "accepted"
    assert (await send(wire, way, *LOCK)).outcome["code"] == "possible_duplicate"
    assert house.done == ["POST lock", "POST unlock"] * 2 + ["POST lock"]


@pytest.mark.parametrize(
    ("call", "between"),
    [(LOCK, ("POST", "/v1/doors/2/unlock")), (COUNT, ("POST", "/v1/counters/b")), ((*LOCK, {"a": 1}), UNLOCK)],
)
async def test_a_write_to_another_object_or_a_body_leaves_it_a_duplicate(wire, house, call, between):
    for each in (call, between):
        await send(wire, "rest", *each)
    assert (await send(wire, "rest", *call)).outcome["code"] == "possible_duplicate" and len(house.done) == 2


async def test_an_action_may_be_a_parameter_of_the_path(mount, house):
    house.app.post("/v1/gates/{id}/{action}")(lambda id, action: house.done.append(action))
    wire = await mount(house.app, "POST /v1/gates/{id}/{action}: {}")
    for path in ("1/lock", "1/unlock", "1/lock", "2/unlock", "1/lock"):
        await send(wire, "rest", "POST", f"/v1/gates/{path}")
    assert house.done == ["lock", "unlock", "lock", "unlock"]


@every_way
async def test_three_increments_at_once_report_one_success_and_can_all_be_had(wire, house, way):
    house.go.clear()
    calls = [asyncio.create_task(send(wire, way, *COUNT)) for _ in range(3)]
    await eventually(lambda: sum(call.done() for call in calls) == 2)
    for refused in [call.result() for call in calls if call.done()]:
        assert refused.verdict == ("refused", "not_started", "possible_duplicate")
        assert refused.detail.startswith("This call did not run.") and "idempotency_key" not in refused.outcome
        assert refused.outcome["earlier"]["code"] == "in_flight"
    house.go.set()
    assert [told.outcome["status"] for told in await asyncio.gather(*calls)].count("accepted") == len(house.done) == 1
    for refused in await asyncio.gather(send(wire, way, *COUNT), send(wire, way, *COUNT)):
        assert refused.outcome["earlier"]["effects"] == "completed"
        assert refused.outcome["idempotency_key"] in refused.detail
        for _ in range(2):
            await send(wire, way, *COUNT, key=refused.outcome["idempotency_key"])
    assert len(house.done) == 3


@every_way
async def test_a_put_that_failed_may_be_sent_again(wire, house, way):
    house.failures = 1
    first = await send(wire, way, "PUT", "/v1/doors/1")
    assert first.outcome["status"] == "unknown" and "Do not send it again" not in first.text
    assert (await send(wire, way, "PUT", "/v1/doors/1")).outcome["status"] == "accepted" and len(house.done) == 1


@pytest.mark.parametrize("method", ["PUT", "PATCH"])
async def test_a_repeat_is_refused_while_the_first_is_running(wire, house, method):
    house.go.clear()
    first = asyncio.create_task(send(wire, "tool", method, "/v1/doors/1"))
    await eventually(lambda: house.started)
    assert (await send(wire, "tool", method, "/v1/doors/1")).outcome["code"] == "possible_duplicate"
    house.go.set()
    await first
    assert (await send(wire, "tool", method, "/v1/doors/1")).outcome["status"] == "accepted" and len(house.done) == 2


@pytest.mark.parametrize("call", [COUNT, ("PATCH", "/v1/doors/1")])
async def test_an_unknown_post_or_patch_holds_its_repeats_and_names_no_time_to_retry(wire, house, call):
    house.failures = 1
    for told in (await send(wire, "tool", *call), await send(wire, "tool", *call)):
        assert told.outcome["status"] == "unknown" and "Do not send it again" in told.detail
        assert "retry_after" not in told.outcome and "fresh" not in told.detail
    assert house.started == 1


@every_way
async def test_a_delete_that_failed_is_repeated_with_a_new_approval(wire, house, way):
    call, house.failures = ("DELETE", "/v1/doors/1"), 1
    spent = await approve(wire, await send(wire, way, *call))
    await send(wire, way, *call, approval=spent)
    assert "safe to repeat" in (await send(wire, way, *call, approval=spent)).detail and house.started == 1
    fresh = await approve(wire, await send(wire, way, *call))
    await send(wire, way, *call, approval=fresh)
    assert fresh != spent and house.done == ["DELETE {id}"]


async def _ruled_absent(wire, house, way):
    house.failures, id = 1, await approve(wire, await send(wire, way, *PAINT))
    await rule(wire, await send(wire, way, *PAINT, approval=id), happened=False)
    return {"approval": id}, "ruled_absent"


async def _replayed(wire, house, way):
    id = await approve(wire, await send(wire, way, *PAINT, key="k"))
    await send(wire, way, *PAINT, approval=id, key="k")
    return {"approval": id, "key": "k"}, "ok"


async def _duplicate(wire, house, way):
    await _replayed(wire, house, way)
    return {}, "possible_duplicate"


async def _key_of_another_request(wire, house, way):
    await send(wire, way, *COUNT, key="k")
    return {"key": "k"}, "idempotency_conflict"


async def _approval_of_another_request(wire, house, way):
    id = await approve(wire, await send(wire, way, "POST", "/v1/doors/2/paint"))
    return {"approval": id}, "approval_invalid"


async def _spent_approval_of_another_request(wire, house, way):
    controls, _ = await _approval_of_another_request(wire, house, way)
    await send(wire, way, "POST", "/v1/doors/2/paint", **controls)
    return controls, "idempotency_conflict"


async def _expired(wire, house, way):
    id = await approve(wire, await send(wire, way, *PAINT))
    wire.broker.services.clock.now += 901
    return {"approval": id}, "approval_invalid"


async def _invented(wire, house, way):
    return {"approval": "apr_" + "0" * 32}, "approval_invalid"


@every_way
@pytest.mark.parametrize(
    "arrange",
    [
        *(_ruled_absent, _replayed, _duplicate, _key_of_another_request, _approval_of_another_request),
        *(_spent_approval_of_another_request, _expired, _invented),
    ],
)
async def test_the_next_step_of_each_code_works_when_it_is_followed_to_the_letter(mount, house, way, arrange):
    wire = await mount(house.app, ROUTES, tools_for(ROUTES))
    controls, code = await arrange(wire, house, way)
    told, before = await send(wire, way, *PAINT, **controls), len(house.done)
    assert told.outcome["code"] == code
    approval, key = ("Broker-Approval", "Idempotency-Key") if way == "rest" else ("approval_id", "idempotency_key")
    if f"without {approval}" in told.detail:
        del controls["approval"]
    if f"fresh {key}" in told.detail:
        controls["key"] = "fresh"
    if f'with {key} "' in told.detail:
        controls["key"] = told.detail.split('"')[1]
    controls["approval"] = await approve(wire, await send(wire, way, *PAINT, **controls))
    assert (await send(wire, way, *PAINT, **controls)).outcome["effects"] == "completed"
    assert len(house.done) == before + 1
