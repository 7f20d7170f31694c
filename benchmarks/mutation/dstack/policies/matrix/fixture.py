"""Starts dstack with five people. It writes no case."""

import os

from broker.matrix import Stage


def prepare(stage: Stage) -> None:
    stage.database("dstack")
    os.environ["PRODUCT_DATA"] = str(stage.folder)


async def seed(stage: Stage) -> None:
    from people import add_people

    for name, credentials in (await add_people()).items():
        stage.actor(name, **credentials)
