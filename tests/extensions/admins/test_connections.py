"""Admins are shown the connections that have not ended, however many there are."""

import pytest

from broker import Actor
from broker.console.connections import MOST
from broker.store import people, tokens
from broker.store.tokens import Token
from tests.notes import ROUTES, TOOLS
from tests.support import bearer
from tests.team import add_team, visit

EVERYONE_AND_ONE = pytest.mark.parametrize("query", ["", "?subject=ann"])


@pytest.fixture
async def wire(mount, notes, callers, database):
    add_team(callers)
    return await mount(notes.app, ROUTES, TOOLS, "admins: {roles: [finance]}", database=database)


@pytest.fixture
def issue(wire, clock):
    """Stores tokens. Each is given as its connection and what differs from a live token of Ann's."""

    def row(n, connection, fields):
        live = Token(f"t{n}", f"h{n}", "", "ann", connection, "Editor", "read", None, clock.now - 99, clock.now + 99)
        return live._replace(**fields)

    async def store(*given):
        await wire.broker.database.write(lambda tx: [tokens.add(tx, row(n, *each)) for n, each in enumerate(given)])

    return store


async def listed(wire, query="", who="carol"):
    return [each["connection"] for each in (await visit(wire, who, f"/oversight{query}")).json()["connections"]]


@EVERYONE_AND_ONE
async def test_live_connections_are_listed_once_by_their_last_use(wire, issue, clock, query):
    now = clock.now
    await issue(
        ("unused", {}),
        ("older", {"used_at": now - 30}),
        ("refreshed", {}),
        ("refreshed", {"used_at": now - 20, "expires_at": now - 10}),
        ("expired", {"used_at": now, "expires_at": now - 1}),
        ("revoked", {"used_at": now, "revoked_at": now}),
        ("abroad", {"tenant": "other"}),
    )
    assert await listed(wire, query) == ["refreshed", "older", "unused"]
    assert await listed(wire, query, "elsewhere") == ["abroad"]


@EVERYONE_AND_ONE
@pytest.mark.parametrize("by_mcp", [True, False])
async def test_a_use_lists_a_connection_unless_its_tokens_have_ended(wire, issue, callers, clock, query, by_mcp):
    await issue(("revoked", {"revoked_at": clock.now}), ("live", {}), ("idle", {"used_at": clock.now - 5}))
    for connection in ("revoked", "hosts-own", "live"):
        clock.now += 1
        callers[connection] = Actor(subject="ann", abilities=["*"], delegated=True, connection=connection)
        if by_mcp:
            await wire.call("list_notes", token=connection)
        else:
            await wire.http.get("/v1/notes", headers=bearer(connection))
    assert await listed(wire, query) == ["live", "hosts-own", "idle"]


async def test_a_long_list_has_the_most_lately_used_with_their_names(wire, issue, clock):
    numbers = range(MOST + 20)
    await issue(*((f"c{n}", {"subject": f"s{n}", "used_at": clock.now - n}) for n in numbers))
    await wire.broker.database.write(lambda tx: [people.keep(tx, ("", f"s{n}"), f"Name {n}.", 0) for n in numbers])
    assert await listed(wire) == [f"c{n}" for n in range(MOST)]
    page = (await wire.http.get("/v1/broker/oversight", headers=bearer("carol") | {"accept": "text/html"})).text
    assert [n for n in numbers if f"Name {n}. (account s{n})" in page] == list(range(MOST))
    assert "These are the most lately used" in page
