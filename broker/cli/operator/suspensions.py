"""`broker suspensions` lets an operator stop a connection, a person's assistants or all writes."""

import shlex
from functools import partial
from typing import Annotated

import typer

from broker.cli import Failure
from broker.cli.loading import Data, DatabaseUrl, Policies
from broker.cli.operating import stored
from broker.cli.terminal import one_line, print_table
from broker.console.json_api import timestamp
from broker.extension import Services
from broker.store import seen
from broker.store.sql import Tx
from broker.store.suspensions import Suspension

command = typer.Typer(no_args_is_help=True, help="Stop assistants from their next call, on every replica.")


@command.command("list")
def listing(policies: Policies = None, database: DatabaseUrl = None, data: Data = None) -> None:
    """List the suspensions that are in force."""
    rows = []
    for each in stored(lambda services: services.suspensions.listing(None), policies, database, data):
        tenant = "all" if each.tenant is None else each.tenant
        made = (timestamp(each.created_at), each.created_by or "operator", each.reason)
        rows.append((each.id, each.kind, tenant, each.subject, each.connection, *made))
    print_table(("ID", "KIND", "TENANT", "FOR", "CONNECTION", "SINCE", "BY", "REASON"), rows)


@command.command()
def add(
    subject: Annotated[
        str, typer.Option(help="Suspend all of this person's assistants. It is an id, as in `broker connections`.")
    ] = "",
    connection: Annotated[str, typer.Option(help="With --subject, only this one. `broker connections` has ids.")] = "",
    writes: Annotated[bool, typer.Option("--writes", help="Suspend every assistant's writes.")] = False,
    tenant: Annotated[str | None, typer.Option(help="Only in this tenant. By default it holds in all.")] = None,
    reason: Annotated[str, typer.Option(help="A note for admins. No assistant is shown it.")] = "",
    policies: Policies = None,
    database: DatabaseUrl = None,
    data: Data = None,
) -> None:
    """Suspend a connection, a person's assistants, or all writes."""
    if writes == bool(subject) or (writes and connection):
        raise Failure("give --writes, or --subject, or --subject with --connection")

    async def work(services: Services) -> None:
        suspend = services.suspensions.suspend
        made = await suspend(None, tenant=tenant, subject=subject, connection=connection, reason=reason)
        to_end = f"To end it: broker suspensions lift {made.id}"
        doubt = await services.database.read(partial(_doubt_about, made=made))
        if doubt:
            # It is kept, since someone may be suspended before their first call.
            print(f"{made.id} is stored, but may stop nothing. {one_line(doubt)}\n{to_end}")
        else:
            print(f"{made.id} holds from the next call. {to_end}")

    stored(work, policies, database, data)


def _doubt_about(tx: Tx, made: Suspension) -> str | None:
    """Says which of a suspension's ids the store has never seen, and what may have been meant."""
    equal = {}
    where = ""
    if made.tenant is not None:
        equal["tenant"] = made.tenant
        where = f" in the tenant `{made.tenant}`"
        if not seen.has_seen(tx, equal):
            return f"This database has never seen the tenant `{made.tenant}`."
    if not made.subject:
        return None
    equal["subject"] = made.subject
    if not seen.has_seen(tx, equal):
        named = [_options_for(*actor) for actor in seen.called(tx, made.subject) if made.tenant in (None, actor[0])]
        advice = "A subject is an id, and `broker connections` lists them."
        if named:
            advice = f"That is someone's name; did you mean {', or '.join(named)}?"
        return f"This database has never seen the subject `{made.subject}`{where}. {advice}"
    if made.connection and not seen.has_seen(tx, equal | {"connection": made.connection}):
        advice = "`broker connections` lists them."
        return f"This database has never seen the connection `{made.connection}` of that subject{where}. {advice}"
    return None


def _options_for(tenant: str, subject: str) -> str:
    words = ["--subject", subject]
    if tenant:
        words += ["--tenant", tenant]
    return shlex.join(words)


@command.command()
def lift(id: str, policies: Policies = None, database: DatabaseUrl = None, data: Data = None) -> None:
    """End a suspension. Approvals that have not expired can be used again."""
    lifted = stored(lambda services: services.suspensions.lift(id, None), policies, database, data)
    print(f"{lifted.id} is lifted.")
