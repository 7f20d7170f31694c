"""The expectations for the built-in routes, and the approvals and operations that those routes act on."""

import secrets
from functools import partial
from pathlib import Path

from broker.app import Broker
from broker.core.ids import new_id
from broker.core.request import PLACEHOLDER
from broker.extensions.selection.settings import SelectionSettings
from broker.matrix.actors import CALLER, OUTSIDER, Actors
from broker.matrix.expectations import Expectations, RouteExpectation
from broker.matrix.stage import Stage
from broker.store import approvals

BUILT_IN = Expectations.read([Path(__file__).with_name("builtin.yaml")])
_SELECTION = {"filter_tools": "/selection/filter", "execute": "/selection/propose"}
_UNEXPOSED = {"closed": "unlisted_route", "body": {}}


def builtin_entries(broker: Broker) -> dict[str, RouteExpectation]:
    """Returns the expectation for each built-in route that this broker serves."""
    builtin = broker.services.builtin
    entries = {route.replace(" ", f" {builtin.prefix}", 1): entry for route, entry in BUILT_IN.routes.items()}
    for route, served in builtin.routes.items():
        if served.access == "person":
            params = dict.fromkeys(PLACEHOLDER.findall(route), "x")
            entries[route] = RouteExpectation.model_validate({"closed": "non_delegable", "params": params})
    for tool, path in _SELECTION.items():
        if tool not in broker.settings.section("selection", SelectionSettings).expose:
            entries[f"POST {builtin.prefix}{path}"] = RouteExpectation.model_validate(_UNEXPOSED)
    return {route: entry for route, entry in entries.items() if route in builtin.routes}


def add_to(expectations: Expectations, stage: Stage, actors: Actors) -> set[str]:
    """Adds the built-in expectations that the user has neither written nor waived, and returns their routes."""
    entries = builtin_entries(stage.broker)
    added = entries.keys() - expectations.routes.keys() - expectations.waivers.keys()
    expectations.routes |= {route: entries[route] for route in sorted(added)}
    for whose, actor in (("own", CALLER), ("foreign", OUTSIDER)):
        if actor in stage.actors:
            stage.values[f"{whose}_approval"] = partial(_approval, stage, actors, actor)
            stage.values[f"{whose}_operation"] = partial(_operation, stage, actors, actor)
    return added


async def _approval(stage: Stage, actors: Actors, name: str) -> str:
    """Stores a pending approval for this actor, and returns its id."""
    actor = await actors.identify(actors.token(name), name)
    now = stage.broker.services.clock()
    unique = secrets.token_hex()
    new = approvals.Approval(
        id=new_id(approvals.KIND, now),
        tenant=actor.tenant,
        subject=actor.subject,
        connection=actor.connection,
        client=actor.client,
        tool=None,
        route="POST /example",
        request="{}",
        body=None,
        terms=None,
        fingerprint=unique,
        binding=unique,
        state="pending",
        created_at=now,
        expires_at=now + 900,
    )
    await stage.broker.database.write(partial(approvals.request, new=new, cap=1000))
    return new.id


async def _operation(stage: Stage, actors: Actors, name: str) -> str | None:
    """Makes an operation for this actor by withdrawing an approval, which is a write that every broker has."""
    approval_id = await _approval(stage, actors, name)
    path = f"{stage.broker.services.builtin.prefix}/approvals/{approval_id}/withdraw"
    reply = await stage.http.post(path, headers=stage.credential_headers(actors.token(name)))
    operation_id: str | None = reply.headers.get("broker-operation")
    return operation_id
