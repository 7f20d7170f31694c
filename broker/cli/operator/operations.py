"""`broker operations` lets an operator read the ledger and settle unknown outcomes."""

from typing import Annotated

import typer

from broker.app import Broker
from broker.cli import Failure
from broker.cli.loading import Data, DatabaseUrl, Policies
from broker.cli.operating import App, Limit, Subject, operate, stored
from broker.cli.terminal import origin, print_facts, print_parts, print_table, who
from broker.console import contents
from broker.console.json_api import timestamp
from broker.core.states import OPERATION
from broker.extension import Services
from broker.extensions.effects import extension as effects
from broker.extensions.effects.store.leases import Lease
from broker.gate.ledger.intent import Intent
from broker.gate.ledger.records import outcome_of, stored_reply
from broker.store import operations
from broker.store.operations import Operation

command = typer.Typer(no_args_is_help=True, help="Read the ledger, and rule on what is unknown, as the operator.")


@command.command("list")
def listing(
    state: Annotated[str, typer.Option(help=f"all, or one of {', '.join(OPERATION)}.")] = "unknown",
    subject: Subject = None,
    limit: Limit = 100,
    policies: Policies = None,
    database: DatabaseUrl = None,
    data: Data = None,
) -> None:
    """List the operations that need a ruling, newest first."""
    if state not in ("all", *OPERATION):
        raise Failure(f"--state must be all, or one of {', '.join(OPERATION)}")
    equal = {}
    if state != "all":
        equal["state"] = state
    if subject:
        equal["subject"] = subject

    async def find(services: Services) -> list[Operation]:
        # A server that crashed may still be down, so this marks the operations that it left behind.
        await services.operations.recover()
        return await services.database.read(lambda tx: operations.find(tx, limit=limit, before=None, **equal))

    found = stored(find, policies, database, data)
    print_table(
        ("ID", "STATE", "CODE", "STARTED", "FOR", "CLIENT", "ROUTE"),
        ((o.id, o.state, o.code, timestamp(o.created_at), who(o), o.client, o.route) for o in found),
    )


@command.command()
def show(id: str, policies: Policies = None, database: DatabaseUrl = None, data: Data = None) -> None:
    """Print what an operation intended, what was accepted and what was proved."""
    operation = stored(lambda services: services.operations.get(id, None), policies, database, data)
    outcome = outcome_of(operation)
    reply = stored_reply(operation)
    proved = None
    if operation.proved_by:
        proved = f"{timestamp(operation.proved_at)} by the {operation.proved_by}"
    print_facts(
        {
            "operation": operation.id,
            "outcome": f"{outcome.status} ({outcome.code})",
            "effects": outcome.effects,
            "detail": outcome.detail,
            "attempt": "ended" if operation.ended else "may still be running",
            **origin(operation),
            "approval": outcome.approval_id,
            "run key": operation.run_key,
            "intended": timestamp(operation.created_at),
            "accepted": f"status {reply.status}" if reply else None,
            "proved": proved,
        }
    )
    print_parts(contents.request_of(Intent.load(operation.request), operation.body))
    if reply and reply.body:
        print_parts([("Answer", contents.read(reply.body, reply.media_type))])


@command.command()
def rule(
    id: str,
    happened: Annotated[bool, typer.Option("--happened/--did-not-happen", help="What the destination shows.")],
    policies: Policies = None,
    database: DatabaseUrl = None,
    data: Data = None,
) -> None:
    """Settle an unknown operation. After --did-not-happen, an identical call can run again."""
    operation = stored(lambda services: services.operations.rule(id, happened, None), policies, database, data)
    print(f"{operation.id} is {operation.state}.")


@command.command()
def reconcile(app: App = None, policies: Policies = None, database: DatabaseUrl = None, data: Data = None) -> None:
    """Read back every effect that has no known outcome, and settle those that can be. Nothing is sent again."""

    async def work(broker: Broker) -> list[Lease]:
        await broker.services.operations.recover()
        return await effects.reconcile(broker.services, broker.effects, everything=True)

    found = operate(work, policies, database, data, app)
    print_table(
        ("OPERATION", "STATE", "STARTED", "DESTINATION", "EFFECT"),
        ((each.operation_id, each.state, timestamp(each.created_at), each.destination, each.id) for each in found),
    )
