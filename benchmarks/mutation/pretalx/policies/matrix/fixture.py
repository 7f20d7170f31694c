"""Starts pretalx with six people. It writes no case."""

import os

from broker.matrix import Stage


def prepare(stage: Stage) -> None:
    os.environ["PRODUCT_DATA"] = str(stage.folder)
    stage.django("site_settings")


def seed(stage: Stage) -> None:
    from people import add_people

    for name, credentials in add_people().items():
        stage.actor(name, **credentials)
