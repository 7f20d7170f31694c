from sqlalchemy import select

from broker.core.ids import new_id
from broker.extensions.effects.store import leases, permits
from broker.extensions.effects.store.leases import Lease
from broker.extensions.effects.store.permits import Permit
from broker.store.sql import Query

DAY = 86400


async def test_pruning_takes_every_old_effect_and_permit_and_leaves_what_is_open_or_recent(
    mount, notes, database, clock
):
    broker = (await mount(notes.app, settings="effects: {}", database=database)).broker
    old, now = clock.now - 40 * DAY, clock.now

    def lease(at, state):
        id = new_id(leases.KIND, at)
        return Lease(id, "", "ann", None, None, "git", "{}", id, "{}", at, at + 60, now + DAY, state=state)

    def permit(at, expires_at):
        return Permit(new_id(permits.KIND, at), "", "ann", None, "git", "1", "*", 1, None, at, expires_at)

    open_leases, live_permit = [lease(old, "unknown"), lease(now - DAY, "verified")], permit(old, now + DAY)

    def fill(tx):
        for each in (*open_leases, *(lease(old, "verified") for _ in range(250))):
            leases.take(tx, each)
        for each in (live_permit, permit(old, old + DAY)):
            permits.add(tx, each)

    def ids(tx):
        return {id for table in (leases.table, permits.table) for (id,) in tx.rows(Query(select(table.c.id)))}

    await broker.database.write(fill)
    for _, work in broker.extensions["effects"].periodic:
        await work()
    assert await broker.database.read(ids) == {each.id for each in (*open_leases, live_permit)}
