"""Says whom the store has seen, so that an operator can be told of an id that names nobody."""

from sqlalchemy import bindparam, select

from broker.core.ids import digest
from broker.store import credentials, events, people, tokens
from broker.store.sql import Query, Tx

_TABLES = (tokens.table, credentials.table, events.table)


def has_seen(tx: Tx, equal: dict[str, str]) -> bool:
    """Whether any token, accepted credential or audit event has these values, such as a `subject` and a `tenant`."""
    for table in _TABLES:
        conditions = [table.c[name] == bindparam(name) for name in equal]
        # An operator's own events name a tenant, but no subject.
        conditions.append(table.c.subject != "")
        if tx.row(Query(select(table.c.subject).where(*conditions), " LIMIT 1"), **equal):
            return True
    return False


def called(tx: Tx, name: str) -> list[tuple[str, str]]:
    """Returns the tenant and subject of each person whose known name is this one, in any case."""
    known = tx.rows(Query(select(people.table.c.id, people.table.c.name)))
    ids = {id for id, known_name in known if known_name.casefold() == name.casefold()}
    if not ids:
        return []
    # A name is stored under a digest, so its owner is found among those who have been seen.
    actors: set[tuple[str, str]] = set()
    for table in _TABLES:
        pairs = tx.rows(Query(select(table.c.subject, table.c.tenant).distinct()))
        actors.update((tenant, subject) for subject, tenant in pairs)
    return sorted(actor for actor in actors if digest(actor) in ids)
