"""One approval gives one mail, however many calls race for it and wherever they land."""

import asyncio
from contextlib import AsyncExitStack
from itertools import cycle, product

import pytest

from tests.end_to_end.office import AUDIENCE, MESSAGE, office_in
from tests.support import Wire, listening, over_tcp

pytestmark = pytest.mark.slow


async def test_fifty_calls_at_once_give_one_mail_in_one_process_on_sqlite_and_in_two_on_postgres(tmp_path, database):
    async with office_in(tmp_path, database) as office, AsyncExitStack() as stack:
        wires = [office.wire]
        await stack.enter_async_context(office.replica())
        if database.startswith("postgres"):
            sock, url = listening()
            await stack.enter_async_context(office.replica(stack.enter_context(sock)))
            http = await stack.enter_async_context(over_tcp(url))
            # As behind a load balancer.
            http.headers["host"] = office.http.base_url.netloc.decode()
            wires.append(Wire(http, token=office.wire.token))
        asked = await asyncio.gather(*(office.send(wire=wire) for wire in wires * 5))
        id = await office.approved()
        assert {outcome["approval_id"] for outcome in asked} == {id}

        paths = zip(range(50), cycle(product(["tool", "call_api", "rest"], wires)))
        outcomes = await asyncio.gather(*(office.send(way=way, wire=wire, approval_id=id) for _, (way, wire) in paths))

        assert office.mails() == [(MESSAGE["subject"], AUDIENCE)]
        assert len((await office.in_person("GET", "/v1/orgs/acme/messages")).json()["items"]) == 1
        assert {(outcome["status"], outcome["effects"]) for outcome in outcomes} == {("verified", "completed")}
        assert sum(not outcome.get("replayed") for outcome in outcomes) == 1
