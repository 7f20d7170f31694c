"""Sets up the bank and the clients before a run."""

import os
from collections.abc import Sequence

from starlette.routing import Router

from benchmarks.soak.clients import Client
from benchmarks.soak.cluster import Cluster
from broker import Broker, Destination, NewPermit


async def enrol(cluster: Cluster, clients: Sequence[Client], bank_url: str, secret: str) -> None:
    for client in clients:
        await client.connect()
    # A sidecar's product cannot call `broker.effects`, so it keeps its payments itself.
    if cluster.product is None:
        await _permit_payments(cluster, [client.person.subject for client in clients], bank_url, secret)


async def _permit_payments(cluster: Cluster, subjects: Sequence[str], bank_url: str, secret: str) -> None:
    """As an operator would: names the bank, and gives each person a permit."""
    os.environ["BROKER_VAULT_KEY"] = cluster.environment["BROKER_VAULT_KEY"]
    policies, database = cluster.folder / "policies", cluster.postgres.url
    operator = Broker(Router(), policies=policies, authenticate=lambda _: None, database=database)
    try:
        bank = Destination(name="bank", kind="payment", url=bank_url, touches=["*"])
        await operator.effects.destinations.put(bank, by=None, secret=secret)
        for subject in subjects:
            permit = NewPermit(destination="bank", subject=subject, touches=["*"], count=10**6)
            await operator.effects.permits.grant(permit, by=None)
    finally:
        await operator.aclose()
