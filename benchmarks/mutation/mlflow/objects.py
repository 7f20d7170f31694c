"""Starts MLflow for the mutants' own requests, with a newcomer who has no permission."""

from contextlib import AsyncExitStack
from pathlib import Path

import mlflow.server.handlers  # Imported here, these are loaded once for all the mutants.
import mlflow.store.tracking.sqlalchemy_store
from a2wsgi import WSGIMiddleware

import broker.app  # noqa: F401
from benchmarks.mutation.confirm import Started


async def start(data: Path, stack: AsyncExitStack) -> Started:
    from people import add_people, add_person
    from product import server, tracking

    credentials = add_people() | {"newcomer": add_person("newcomer")}
    actors = {name: {"authorization": f"Bearer {each['person']}"} for name, each in credentials.items()}
    started = Started(WSGIMiddleware(server), actors | {"nobody": {}})
    experiment = tracking.get_experiment_by_name("Glacier survey").experiment_id
    (run,) = tracking.search_runs([experiment], "", mlflow.entities.ViewType.ALL)
    started.values = {"experiment": experiment, "run": run.info.run_id}
    return started
