"""`broker restored` ends all the authority that a restored backup could bring back."""

from functools import partial
from typing import Annotated

import typer
from sqlalchemy import BindParameter, bindparam

from broker.cli import Failure
from broker.cli.loading import Data, DatabaseUrl, Policies
from broker.cli.operating import stored
from broker.core.outcome import completed
from broker.core.states import APPROVAL, sources
from broker.extension import Services
from broker.extensions.effects.store import permits
from broker.extensions.oauth import store as oauth
from broker.store import approvals, tokens
from broker.store.sql import Query, Tx, one_of

_RESTORED = completed("restored")


def command(
    yes: Annotated[bool, typer.Option("--yes", help="Go ahead. It cannot be undone.")] = False,
    policies: Policies = None,
    database: DatabaseUrl = None,
    data: Data = None,
) -> None:
    """After restoring a backup, end every approval, permit, token and sign-in: any may have been spent or revoked."""
    if not yes:
        raise Failure("this ends every open approval, permit, token and sign-in, for everyone; add --yes to go ahead")

    async def work(services: Services) -> dict[str, int]:
        ended = await services.database.write(partial(_end_authority, now=services.clock()))
        await services.audit.write(services.audit.event(None, _RESTORED, way="operator", stage="restore"))
        return ended

    for name, count in stored(work, policies, database, data).items():
        print(f"{name}: {count}")


def _end_authority(tx: Tx, now: float) -> dict[str, int]:
    """Returns how many rows each step changed. It ends an extension's rows even if that is not configured now."""
    at: BindParameter[float] = bindparam("now")
    approval = approvals.table.c
    permit = permits.table.c
    token = tokens.table.c
    open_approvals = (one_of(approval.state, sources(APPROVAL, "withdrawn")), approval.expires_at > at)
    withdrawn = {"state": "withdrawn", "decided_at": at, "decided_by": "operator"}
    statements = {
        "approvals withdrawn": approvals.table.update().where(*open_approvals).values(withdrawn),
        "permits withdrawn": permits.table.update().where(permit.withdrawn_at.is_(None)).values(withdrawn_at=at),
        "tokens revoked": tokens.table.update().where(token.revoked_at.is_(None)).values(revoked_at=at),
        "sign-ins ended": oauth.sign_ins.delete(),
    }
    return {name: tx.run(Query(statement), now=now) for name, statement in statements.items()}
