import asyncio
from contextvars import ContextVar

import pytest

from broker.core.timers import TimeLimit, Timer
from tests.support import eventually

WHOSE = ContextVar("whose")


@pytest.mark.parametrize("cancelled_after", [None, 0, 0.03])
async def test_a_timer_fires_in_its_makers_context_unless_it_is_cancelled(cancelled_after):
    fired = []

    async def make(name):
        WHOSE.set(name)
        return Timer(0.5, lambda: fired.append(WHOSE.get()))

    first, _ = await asyncio.gather(make("first"), make("second"))
    if cancelled_after is not None:
        await asyncio.sleep(cancelled_after)
        first.cancel()
    await eventually(lambda: "second" in fired)
    await asyncio.sleep(0.02)
    assert sorted(fired) == (["first", "second"] if cancelled_after is None else ["second"])


def test_timers_fire_on_a_new_loop_after_one_has_closed_with_some_unset():
    async def abandon():
        Timer(0, list)

    async def wait():
        fired = asyncio.Event()
        Timer(0, fired.set)
        async with asyncio.timeout(10):
            return await fired.wait()

    asyncio.run(abandon())
    assert asyncio.run(wait())


async def test_a_time_limit_ends_its_block_and_leaves_the_task_uncancelled():
    with pytest.raises(TimeoutError), TimeLimit(0.02):
        await asyncio.Future()
    assert asyncio.current_task().cancelling() == 0


async def test_a_time_limit_lets_another_cancellation_through():
    async def limited():
        with TimeLimit(30):
            await asyncio.Future()

    task = asyncio.create_task(limited())
    await asyncio.sleep(0)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
