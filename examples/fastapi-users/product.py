"""Notes behind fastapi-users, put together as that library's guide does. It knows nothing of the broker."""

import os
import uuid
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Body, Depends, FastAPI, HTTPException
from fastapi_users import BaseUserManager, FastAPIUsers, UUIDIDMixin, schemas
from fastapi_users.authentication import AuthenticationBackend, BearerTransport, CookieTransport, JWTStrategy
from fastapi_users.authentication.strategy.db import DatabaseStrategy
from fastapi_users.db import SQLAlchemyBaseUserTableUUID, SQLAlchemyUserDatabase
from fastapi_users_db_sqlalchemy.access_token import SQLAlchemyAccessTokenDatabase, SQLAlchemyBaseAccessTokenTableUUID
from sqlalchemy import ForeignKey, select
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

SECRET = os.environ["APP_SECRET"]
engine = create_async_engine("sqlite+aiosqlite:///app.db")
sessions = async_sessionmaker(engine, expire_on_commit=False)


class Base(DeclarativeBase):
    pass


class User(SQLAlchemyBaseUserTableUUID, Base):
    display_name: Mapped[str] = mapped_column(default="")


class AccessToken(SQLAlchemyBaseAccessTokenTableUUID, Base):
    pass


class Note(Base):
    __tablename__ = "note"
    id: Mapped[int] = mapped_column(primary_key=True)
    owner_id: Mapped[uuid.UUID] = mapped_column(ForeignKey("user.id"))
    text: Mapped[str]


class UserRead(schemas.BaseUser[uuid.UUID]):
    display_name: str


class UserUpdate(schemas.BaseUserUpdate):
    display_name: str = ""


class UserManager(UUIDIDMixin, BaseUserManager[User, uuid.UUID]):
    reset_password_token_secret = verification_token_secret = SECRET


async def open_session():
    async with sessions() as session:
        yield session


Session = Annotated[AsyncSession, Depends(open_session)]


def user_manager(session: Session):
    return UserManager(SQLAlchemyUserDatabase(session, User))


# Each backend has a strategy of its own. With one for both, a token moved into the cookie would be a sign-in.
def stored_tokens(session: Session):
    return DatabaseStrategy(SQLAlchemyAccessTokenDatabase(session, AccessToken), lifetime_seconds=30 * 86400)


def signed_cookies():
    return JWTStrategy(SECRET, lifetime_seconds=3600)


bearer = AuthenticationBackend("token", BearerTransport("auth/token/login"), stored_tokens)
cookie = AuthenticationBackend("cookie", CookieTransport(), signed_cookies)
users = FastAPIUsers[User, uuid.UUID](user_manager, [bearer, cookie])
Me = Annotated[User, Depends(users.current_user(active=True))]


@asynccontextmanager
async def lifespan(app):
    async with engine.begin() as connection:
        await connection.run_sync(Base.metadata.create_all)
    yield
    await engine.dispose()


app = FastAPI(title="Notes", lifespan=lifespan)
app.include_router(users.get_auth_router(bearer), prefix="/auth/token")
app.include_router(users.get_auth_router(cookie), prefix="/auth/cookie")
app.include_router(users.get_register_router(UserRead, schemas.BaseUserCreate), prefix="/auth")
app.include_router(users.get_reset_password_router(), prefix="/auth")
app.include_router(users.get_verify_router(UserRead), prefix="/auth")
app.include_router(users.get_users_router(UserRead, UserUpdate), prefix="/users")


async def own_note(id: int, me: Me, session: Session):
    note = await session.get(Note, id)
    if note is None or note.owner_id != me.id:
        raise HTTPException(404)
    return note


@app.get("/notes")
async def list_notes(me: Me, session: Session):
    return list(await session.scalars(select(Note).where(Note.owner_id == me.id)))


@app.post("/notes", status_code=201)
async def add_note(text: Annotated[str, Body(embed=True)], me: Me, session: Session):
    note = Note(owner_id=me.id, text=text)
    session.add(note)
    await session.commit()
    return note


@app.get("/notes/{id}")
async def get_note(note: Annotated[Note, Depends(own_note)]):
    return note


@app.delete("/notes/{id}", status_code=204)
async def delete_note(note: Annotated[Note, Depends(own_note)], session: Session):
    await session.delete(note)
    await session.commit()
