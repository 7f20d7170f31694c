"""Who is calling, and what they may do in an organization at this moment."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, get_args

from fastapi import Depends, HTTPException, Request
from sqlalchemy import Engine, bindparam, select, update
from sqlalchemy.orm import Session

from broker import current_actor
from product_api.database import open_session
from product_api.models import Membership, Organization, Role, User

_RANKS: tuple[Role, ...] = get_args(Role)
_MINE = (
    Organization.slug == bindparam("org"),
    Membership.org_id == Organization.id,
    Membership.user_id == bindparam("user"),
)
_ROLE = select(Membership.org_id, Membership.role).where(*_MINE)
# This update changes nothing, but takes the row's lock on PostgreSQL and the write lock on SQLite.
_LOCK = update(Organization).where(*_MINE).values(last_issue=Organization.last_issue)


def _signed_out() -> HTTPException:
    return HTTPException(401, "Sign in, or send a Bearer token.", {"WWW-Authenticate": "Bearer"})


@dataclass(frozen=True, slots=True)
class Member:
    """A caller inside one organization, for one transaction."""

    db: Session
    user_id: int
    org_id: int
    role: Role


@dataclass(frozen=True, slots=True)
class Caller:
    """The signed-in user. A handler opens its transactions through this object.

    They are opened in the handler and not in a dependency, so they commit before the response is sent, and an open
    transaction never waits for a free thread.
    """

    engine: Engine
    user_id: int

    @contextmanager
    def account(self) -> Iterator[tuple[Session, User]]:
        with open_session(self.engine) as db, db.begin():
            yield db, self._user(db)

    @contextmanager
    def reading(self, org: str, needs: Role = "viewer") -> Iterator[Member]:
        with open_session(self.engine) as db:
            yield self._member(db, org, needs)

    @contextmanager
    def writing(self, org: str, needs: Role = "member") -> Iterator[Member]:
        """Writes to one organization take turns, so what a handler checks still holds when it commits."""
        with open_session(self.engine) as db, db.begin():
            db.connection().execute(_LOCK, {"org": org, "user": self.user_id})
            yield self._member(db, org, needs)

    def _user(self, db: Session) -> User:
        user = db.get(User, self.user_id)
        if user is None:
            raise _signed_out()
        return user

    def _member(self, db: Session, org: str, needs: Role) -> Member:
        found = db.connection().execute(_ROLE, {"org": org, "user": self.user_id}).first()
        if found is None:
            # A deleted account gets 401 from this lookup, and anyone else gets 404.
            self._user(db)
            raise HTTPException(404, f"You belong to no organization named {org}.")
        if _RANKS.index(found.role) < _RANKS.index(needs):
            raise HTTPException(403, f"This needs the role {needs} in {org}; yours is {found.role}.")
        return Member(db, self.user_id, found.org_id, found.role)


async def refuse_cross_site(request: Request) -> None:
    """Refuses a write that another site made with the person's cookie.

    A browser says where each request comes from, in headers that no page can change.
    """
    headers = request.headers
    if request.method in ("GET", "HEAD") or "authorization" in headers:
        return
    site = headers.get("sec-fetch-site")
    if site:
        ours = site in ("same-origin", "none")
    else:
        ours = "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host")
    if not ours:
        raise HTTPException(403, "This request came from another site.")


async def _caller(request: Request) -> Caller:
    actor = current_actor(request)
    if actor is None or not actor.subject.isdecimal():
        raise _signed_out()
    await refuse_cross_site(request)
    return Caller(request.app.state.engine, int(actor.subject))


Calling = Annotated[Caller, Depends(_caller)]
