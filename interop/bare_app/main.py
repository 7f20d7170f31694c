"""A product that knows nothing of the broker, and needs no package beyond a plain install of it."""

import os
import sqlite3
from contextlib import closing

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.routing import Route

DATABASE = os.environ.get("DATABASE_URL", "sqlite:///notes.db").removeprefix("sqlite:///")


def query(statement, *values):
    with closing(sqlite3.connect(DATABASE)) as connection, connection:
        return [row[0] for row in connection.execute(statement, values)]


def user_of(request):
    token = request.headers.get("authorization", "").removeprefix("Bearer ")
    users = query("SELECT user FROM tokens WHERE secret = ? AND NOT expired", token)
    if not users:
        raise HTTPException(401)
    return users[0]


async def me(request):
    return JSONResponse({"username": user_of(request)})


async def list_notes(request):
    return JSONResponse(query("SELECT text FROM notes WHERE owner = ?", user_of(request)))


query("CREATE TABLE IF NOT EXISTS tokens (secret TEXT, user TEXT, expired BOOLEAN DEFAULT FALSE)")
query("CREATE TABLE IF NOT EXISTS notes (owner TEXT, text TEXT)")
app = Starlette(routes=[Route("/v1/me", me), Route("/v1/notes", list_notes)])
