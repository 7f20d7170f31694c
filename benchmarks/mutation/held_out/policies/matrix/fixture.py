"""Starts Fractal with six people. It writes no case."""

import os

from broker.matrix import Stage


def prepare(stage: Stage) -> None:
    stage.database("fractal")
    os.environ["PRODUCT_DATA"] = str(stage.folder)


def seed(stage: Stage) -> None:
    from people import add_people

    for name, credentials in add_people().items():
        stage.actor(name, **credentials)
