"""Joins the effects to the gate: their audit, their reconciliation, and the routes for uploads."""

from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from broker.config.tools import CuratedTool, ToolSpec
from broker.console.pages import Pages
from broker.console.wire import actor_of, json_response, timestamp
from broker.core.actor import Actor
from broker.core.outcome import Outcome
from broker.core.rules import RuleSpec
from broker.core.sizes import read_body
from broker.egress import Egress
from broker.extensions.effects.executor import Effects
from broker.extensions.effects.store import uploads
from broker.extensions.effects.store.leases import Lease
from broker.extensions.effects.uploads import Uploads
from broker.extensions.effects.views import serve_destinations
from broker.gate.origins import public_url
from broker.gate.pipeline import Gate
from broker.openapi import declared
from broker.store.vault import Vault
from broker.tools.runner import ToolRunner

_ABOUT = (
    "Get a one-use URL to send a file to, such as a git bundle or a package, so that its content need not pass "
    "through you. PUT the file there, as with `curl -T FILE URL`, then name it to other tools by its SHA-256."
)


def serve_effects(gate: Gate, toolbox: ToolRunner, pages: Pages, vault: Vault, egress: Egress) -> Effects:
    async def record(by: Actor | None, outcome: Outcome, tenant: str, destination: str) -> None:
        way = "operator" if by is None else "person" if by.in_person else "service"
        event = gate.audit.event(by, outcome, way=way, stage="effect", route=f"DESTINATION {destination}")
        await gate.audit.write(event._replace(tenant=tenant))

    effects = Effects(gate.settings.effects, gate.database, vault, egress, record, gate.clock)
    gate.operations.provers.append(effects.reconciler.prove)
    gate.background.every(15, partial(reconcile, gate, effects))
    gate.background.every(600, lambda: gate.database.write(partial(uploads.prune, now=gate.clock()), bulky=True))
    if gate.settings.effects.enabled:
        serve_destinations(gate, pages, effects)
        _serve_uploads(gate, toolbox, effects.uploads)
    return effects


async def reconcile(gate: Gate, effects: Effects, *, everything: bool = False) -> list[Lease]:
    """One pass. Gives each open effect that was read back, in the state that it was left in."""

    async def tell(operation_id: str) -> None:
        await gate.operations.prove(await gate.operations.get(operation_id, None), None)

    return await effects.reconciler.run(tell, everything=everything)


def _serve_uploads(gate: Gate, toolbox: ToolRunner, uploads: Uploads) -> None:
    async def create(request: Request) -> Response:
        token, expires_at = await uploads.open(actor_of(request))
        url = f"{public_url(gate.settings, request.scope)}{gate.builtin.prefix}/uploads/{token}"
        limits = {"expires_at": timestamp(expires_at), "max_bytes": uploads.settings.max_bytes}
        return json_response({"method": "PUT", "url": url, **limits}, 201)

    async def receive(request: Request) -> Response:
        read = partial(read_body, request.scope["headers"], request.receive)
        upload = await uploads.receive(request.path_params["token"], read)
        kept = {"sha256": upload.sha256, "size": upload.size, "expires_at": timestamp(upload.expires_at)}
        return json_response(kept, 201)

    # Sensitive, so that the ledger does not keep the URL.
    route = gate.builtin.add("POST", "/uploads", create, "actor", rule=RuleSpec(sensitive=True, repeatable=True))
    gate.builtin.add("PUT", "/uploads/{token}", receive, "anyone")
    tool = CuratedTool("create_upload", ToolSpec(route=route, description=_ABOUT, destructive=False), "built in")
    toolbox.offer(tool, declared("POST", route.removeprefix("POST "), {}))
