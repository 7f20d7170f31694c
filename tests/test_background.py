"""Work that repeats beside requests."""

from functools import partial

from broker.background import Background
from tests.support import eventually


async def test_a_job_that_fails_runs_again_and_its_arguments_stay_out_of_the_log(caplog):
    runs = []

    async def reconcile(database):
        runs.append(database)
        raise OSError("the store is down")

    background = Background()
    background.every(0.01, partial(reconcile, "postgresql://broker:hunter2@localhost/broker"))
    background.start()
    await eventually(lambda: len(runs) > 1)
    await background.drain(1)
    assert "reconcile failed, and runs again" in caplog.text
    assert "hunter2" not in caplog.text
