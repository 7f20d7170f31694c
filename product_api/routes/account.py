"""Signing in and out, and the caller's own account."""

from typing import Literal

from fastapi import APIRouter, Depends, HTTPException, Request
from limits import parse
from pydantic import Field
from sqlalchemy.exc import IntegrityError

from product_api import accounts
from product_api.access import Calling, refuse_cross_site
from product_api.database import open_session
from product_api.fields import Email, InputModel, Line, OutputModel, Password

router = APIRouter(tags=["account"])

_ATTEMPTS = parse("10 per 5 minutes")


class EmailAndPassword(InputModel):
    email: Email
    password: str = Field(max_length=200)


class SessionView(OutputModel):
    token: str
    """Send it as `Authorization: Bearer TOKEN`. It is your own sign-in: never hand it to an assistant."""
    expires_in: int
    """Seconds until the token expires."""


class Profile(OutputModel):
    id: int
    email: str
    display_name: str


class ProfileChange(InputModel):
    display_name: Line | None = None
    """The name that other people see."""
    email: Email | None = None
    """The address that you sign in with. Only in person."""
    password: Password | None = None
    """A new password, which ends your other sessions. Only in person."""


class Health(OutputModel):
    status: Literal["ok"]


@router.get("/health")
async def health() -> Health:
    """Say that the service is up. Needs no sign-in."""
    return Health(status="ok")


@router.post("/sessions", status_code=201, dependencies=[Depends(refuse_cross_site)])
def sign_in(request: Request, credentials: EmailAndPassword) -> SessionView:
    """Exchange an email address and password for a session token."""
    state = request.app.state
    who = (credentials.email, request.client.host if request.client else "")
    if not state.attempts.hit(_ATTEMPTS, *who):
        wait = {"Retry-After": str(_ATTEMPTS.get_expiry())}
        raise HTTPException(429, "Too many attempts. Try again in five minutes.", wait)
    with open_session(state.engine) as db, db.begin():
        user = accounts.find_user(db, credentials.email)
        if not accounts.password_fits(user, credentials.password) or user is None:
            raise HTTPException(401, "The email address or password is wrong.", {"WWW-Authenticate": "Bearer"})
        token = accounts.start_session(db, user.id)
    state.attempts.clear(_ATTEMPTS, *who)
    return SessionView(token=token, expires_in=int(accounts.SESSION_LIFE.total_seconds()))


@router.delete("/sessions/current", status_code=204, dependencies=[Depends(refuse_cross_site)])
def sign_out(request: Request) -> None:
    """End the session that this request carries."""
    with open_session(request.app.state.engine) as db, db.begin():
        accounts.end_session(db, accounts.presented_token(request))


@router.get("/me")
def get_me(caller: Calling) -> Profile:
    """Say who you are signed in as."""
    with caller.account() as (_, user):
        return Profile.model_validate(user)


@router.patch("/me")
def update_me(caller: Calling, request: Request, change: ProfileChange) -> Profile:
    """Change your display name, email address or password."""
    try:
        with caller.account() as (db, user):
            user.display_name = change.display_name or user.display_name
            user.email = change.email or user.email
            if change.password:
                user.password_hash = accounts.hash_password(change.password)
                accounts.end_other_sessions(db, user.id, accounts.presented_token(request))
    except IntegrityError:
        raise HTTPException(409, "Another account has that email address.") from None
    return Profile.model_validate(user)
