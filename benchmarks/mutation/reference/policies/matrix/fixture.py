"""Starts the reference product with its sample people. It writes no case."""

import os

from broker.matrix import Stage


def prepare(stage: Stage) -> None:
    os.environ["PRODUCT_DATABASE"] = stage.database("product")


async def seed(stage: Stage) -> None:
    from people import add_sample

    sample = await add_sample(stage.broker, stage.folder, stage.stack)
    for actor, sign_in in sample.sign_ins.items():
        stage.actor(actor, person=sign_in)
    stage.values["secret"] = "guest-wifi"  # No route lists the secrets.
    stage.observe("mailbox", lambda: sorted(sample.mailbox.keys()), restore=sample.mailbox.clear)
    stage.watch("packages", sample.destinations.packages)
    stage.watch("deployments", sample.destinations.deployments)
