"""A temporary broker for commands. It has no product and no socket, and treats its one caller as the operator."""

import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from starlette.routing import Router

from broker.app import Broker
from broker.core.actor import Actor

OPERATOR = "Bearer operator"


@asynccontextmanager
async def standalone_broker(settings: Mapping[str, Any], rules: str) -> AsyncIterator[Broker]:
    operator = Actor(subject="operator", abilities=["read"], delegated=True)
    with TemporaryDirectory() as folder:
        Path(folder, "broker.yaml").write_text(json.dumps(settings))
        Path(folder, "routes.yaml").write_text(rules)
        database = f"sqlite:///{folder}/broker.db"
        async with Broker(Router(), policies=folder, authenticate=lambda _: operator, database=database) as broker:
            yield broker
