"""The app of docs/reviewing.md. Its DELETE handler forgets to check the note's owner."""

import os
import time

from fastapi import FastAPI, HTTPException, Request
from pydantic import BaseModel
from sqlalchemy import Column, Float, Integer, MetaData, String, Table, create_engine

from broker import Actor, Broker, current_actor

engine = create_engine(os.environ.get("DATABASE_URL", "sqlite:///notes.db"))
schema = MetaData()
notes = Table("notes", schema, Column("id", Integer, primary_key=True), Column("owner", String), Column("text", String))
tokens = Table(
    "tokens", schema, *(Column(name, String) for name in ("secret", "user", "abilities")), Column("expires", Float)
)
schema.create_all(engine)
api = FastAPI(openapi_url=None)


class NewNote(BaseModel):
    text: str


def rows(statement):
    with engine.begin() as db:
        return [dict(row) for row in db.execute(statement).mappings()]


def one(statement):
    if found := rows(statement):
        return found[0]
    raise HTTPException(404, "No such note.")


def user(request):
    if actor := current_actor(request):
        return actor.subject
    raise HTTPException(401)


@api.get("/v1/notes")
def list_notes(request: Request):
    return rows(notes.select().where(notes.c.owner == user(request)))


@api.post("/v1/notes", status_code=201)
def add_note(request: Request, new: NewNote):
    return one(notes.insert().values(owner=user(request), text=new.text).returning(notes))


@api.get("/v1/notes/{note_id}")
def get_note(request: Request, note_id: int):
    return one(notes.select().where(notes.c.id == note_id, notes.c.owner == user(request)))


@api.delete("/v1/notes/{note_id}", status_code=204)
def delete_note(request: Request, note_id: int):
    user(request)
    one(notes.delete().where(notes.c.id == note_id).returning(notes))


async def authenticate(request):
    secret = request.headers.get("authorization", "").removeprefix("Bearer ")
    for token in rows(tokens.select().where(tokens.c.secret == secret, tokens.c.expires > time.time())):
        return Actor(subject=token["user"], abilities=token["abilities"], delegated=True)
    return None


app = Broker(api, policies="policies", authenticate=authenticate, database="sqlite:///broker.db")
