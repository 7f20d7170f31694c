"""broker restored"""

from functools import partial
from typing import Annotated

import typer

from broker.cli import Failure
from broker.cli.loading import Data, DatabaseUrl, Policies
from broker.cli.terminal import stored
from broker.core.outcome import Outcome
from broker.gate.pipeline import Gate
from broker.store.restoration import end_authority

_RESTORED = Outcome("accepted", "completed", "restored", 200)


def command(
    yes: Annotated[bool, typer.Option("--yes", help="Go ahead. It cannot be undone.")] = False,
    policies: Policies = None,
    database: DatabaseUrl = None,
    data: Data = None,
) -> None:
    """After restoring a backup, end every approval, permit, token and sign-in: any may have been spent or revoked."""
    if not yes:
        raise Failure("this ends every open approval, permit, token and sign-in, for everyone; add --yes to go ahead")

    async def work(gate: Gate) -> dict[str, int]:
        ended = await gate.database.write(partial(end_authority, now=gate.clock()))
        await gate.audit.write(gate.audit.event(None, _RESTORED, way="operator", stage="restore"))
        return ended

    for name, count in stored(work, policies, database, data).items():
        print(f"{name}: {count}")
