"""A product with many routes, for the reviewer's commands. They work on a copy of this file in a repository of its own.

Each kind of thing has a table, and four routes that reach only the caller's rows.
"""

import os
import sqlite3
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from pydantic import BaseModel

from broker import Actor, Broker

KINDS = int(os.environ["MANY_ROUTES"]) // 4
product = FastAPI(openapi_url=None)
db = sqlite3.connect(os.environ.get("MANY_DATABASE", ":memory:"), isolation_level=None, check_same_thread=False)
db.row_factory = sqlite3.Row
db.execute("PRAGMA synchronous = OFF")


class NewThing(BaseModel):
    text: str


class Thing(NewThing):
    id: int


def owner_of(request: Request) -> str | None:
    """A token is `token-` and its owner's name."""
    scheme, _, token = request.headers.get("authorization", "").partition(" token-")
    if scheme != "Bearer" or not token:
        return None
    return token


def signed_in(request: Request) -> str:
    owner = owner_of(request)
    if owner is None:
        raise HTTPException(401)
    return owner


def add_kind(table: str) -> None:
    db.execute(f"CREATE TABLE IF NOT EXISTS {table} (id INTEGER PRIMARY KEY, owner TEXT, text TEXT)")

    def one(statement: str, *values: object) -> Any:
        rows = db.execute(statement, values).fetchall()
        if not rows:
            raise HTTPException(404)
        return dict(rows[0])

    @product.get(f"/v1/{table}", operation_id=f"list_{table}")
    async def list_things(request: Request) -> list[Thing]:
        return [Thing(**row) for row in db.execute(f"SELECT * FROM {table} WHERE owner = ?", [signed_in(request)])]

    @product.post(f"/v1/{table}", operation_id=f"create_{table}", status_code=201)
    async def create_thing(new: NewThing, request: Request) -> Thing:
        return one(f"INSERT INTO {table} (owner, text) VALUES (?, ?) RETURNING *", signed_in(request), new.text)

    @product.get(f"/v1/{table}/{{id}}", operation_id=f"get_{table}")
    async def get_thing(id: int, request: Request) -> Thing:
        return one(f"SELECT * FROM {table} WHERE id = ? AND owner = ?", str(id), signed_in(request))

    @product.delete(f"/v1/{table}/{{id}}", operation_id=f"delete_{table}")
    async def delete_thing(id: int, request: Request) -> Thing:
        return one(f"DELETE FROM {table} WHERE id = ? AND owner = ? RETURNING *", str(id), signed_in(request))


async def authenticate(request: Request) -> Actor | None:
    owner = owner_of(request)
    if owner is None:
        return None
    return Actor(subject=owner, abilities=["read", "write"], delegated=True)


for n in range(KINDS):
    add_kind(f"things{n}")
app = Broker(product, policies="policies", authenticate=authenticate)
