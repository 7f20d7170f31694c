"""Ends what a restored backup may have brought back to life."""

from sqlalchemy import bindparam

from broker.core.states import APPROVAL, sources
from broker.extensions.effects.store import permits
from broker.extensions.oauth import store as oauth
from broker.store import approvals, tokens
from broker.store.sql import Query, Tx, one_of

_a, _p, _t = approvals.table, permits.table, tokens.table
_ENDINGS = {
    "approvals withdrawn": _a.update()
    .where(one_of(_a.c.state, sources(APPROVAL, "withdrawn")), _a.c.expires_at > bindparam("now"))
    .values(state="withdrawn", decided_at=bindparam("now"), decided_by="operator"),
    "permits withdrawn": _p.update().where(_p.c.withdrawn_at.is_(None)).values(withdrawn_at=bindparam("now")),
    "tokens revoked": _t.update().where(_t.c.revoked_at.is_(None)).values(revoked_at=bindparam("now")),
    "sign-ins ended": oauth.sign_ins.delete(),
}


def end_authority(tx: Tx, now: float) -> dict[str, int]:
    """How many rows each step changed."""
    return {name: tx.run(Query(statement), now=now) for name, statement in _ENDINGS.items()}
