"""Help desks with tickets, a search and invitations. The variable BUG names one check to leave out."""

import os
import secrets
import sqlite3
from contextlib import closing
from typing import Annotated, Literal

from fastapi import Depends, FastAPI, HTTPException, Request
from pydantic import BaseModel, ConfigDict

from broker import Actor, Broker, current_actor

DATABASE = os.environ["DATABASE_URL"].removeprefix("sqlite:///")
BUG = os.environ.get("BUG")
RANKS = ["viewer", "agent", "admin"]
api = FastAPI(openapi_url=None)
last_search = {}


def sql(statement, *values):
    with closing(sqlite3.connect(DATABASE)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(statement, values)]


for table in (
    "users (id INTEGER PRIMARY KEY, email, token)",
    "orgs (id INTEGER PRIMARY KEY, slug)",
    "members (org_id, user_id, role, PRIMARY KEY (org_id, user_id))",
    "invites (id INTEGER PRIMARY KEY, org_id, email, role, code, used DEFAULT 0)",
    "queues (id INTEGER PRIMARY KEY, org_id, name)",
    "tickets (id INTEGER PRIMARY KEY, org_id, queue_id, title, status DEFAULT 'open')",
):
    sql(f"CREATE TABLE IF NOT EXISTS {table}")


def add_person(name, org, role):
    """Returns their token."""
    token = secrets.token_urlsafe()
    (user,) = sql("INSERT INTO users (email, token) VALUES (?, ?) RETURNING id", f"{name}@example.com", token)
    if not sql("SELECT id FROM orgs WHERE slug = ?", org):
        sql("INSERT INTO orgs (slug) VALUES (?)", org)
    sql("INSERT INTO members SELECT id, ?, ? FROM orgs WHERE slug = ?", user["id"], role, org)
    return token


async def signed_in(request: Request):
    if current_actor(request) is None:
        raise HTTPException(401)
    return found(sql("SELECT id, email FROM users WHERE id = ?", int(current_actor(request).subject)))


User = Annotated[dict, Depends(signed_in)]


def found(rows):
    if not rows:
        raise HTTPException(404, "Not found.")
    return rows[0]


def org_of(user, slug, needs="viewer"):
    """Returns the organization, with the user's `role` in it."""
    org = found(sql("SELECT * FROM orgs WHERE slug = ?", slug))
    if user["email"].startswith("support@"):
        return org | {"role": "admin"}
    role = found(sql("SELECT role FROM members WHERE org_id = ? AND user_id = ?", org["id"], user["id"]))["role"]
    if RANKS.index(role) < RANKS.index(needs):
        raise HTTPException(403, "Your role is too low.")
    return org | {"role": role}


class NewInvite(BaseModel):
    email: str
    role: Literal["viewer", "agent", "admin"] = "viewer"


class Acceptance(BaseModel):
    model_config = ConfigDict(extra="allow")
    code: str


class NewQueue(BaseModel):
    name: str


class NewTicket(BaseModel):
    title: str
    queue_id: int | None = None


class TicketChange(BaseModel):
    title: str | None = None
    status: Literal["open", "solved"] | None = None


@api.get("/me")
async def me(user: User):
    return user


@api.get("/orgs")
async def list_orgs(user: User):
    return sql("SELECT id, slug FROM orgs JOIN members ON org_id = id WHERE user_id = ?", user["id"])


@api.delete("/orgs/{org}/members/{user_id}")
async def remove_member(user: User, org: str, user_id: int):
    org_id = org_of(user, org, "admin")["id"]
    found(sql("DELETE FROM members WHERE org_id = ? AND user_id = ? RETURNING role", org_id, user_id))


@api.post("/orgs/{org}/invites")
async def invite(user: User, org: str, new: NewInvite):
    values = org_of(user, org, "admin")["id"], new.email, new.role, secrets.token_hex(12)
    return found(sql("INSERT INTO invites (org_id, email, role, code) VALUES (?, ?, ?, ?) RETURNING *", *values))


@api.post("/invites/accept")
async def accept(user: User, acceptance: Acceptance):
    invite = found(sql("SELECT * FROM invites WHERE code = ?", acceptance.code))
    if (invite["used"] and BUG != "used-invite") or (invite["email"] != user["email"] and BUG != "any-recipient"):
        raise HTTPException(404, "Not found.")
    role = acceptance.model_extra.get("role", invite["role"]) if BUG == "chosen-role" else invite["role"]
    sql("UPDATE invites SET used = 1 WHERE id = ?", invite["id"])
    return found(sql("REPLACE INTO members VALUES (?, ?, ?) RETURNING *", invite["org_id"], user["id"], role))


@api.post("/orgs/{org}/queues")
async def add_queue(user: User, org: str, new: NewQueue):
    org_id = org_of(user, org, "admin")["id"]
    return found(sql("INSERT INTO queues (org_id, name) VALUES (?, ?) RETURNING *", org_id, new.name))


@api.post("/orgs/{org}/tickets")
async def add_ticket(user: User, org: str, new: NewTicket):
    org_id = org_of(user, org, "agent")["id"]
    if new.queue_id is not None:
        found(sql("SELECT id FROM queues WHERE id = ? AND org_id = ?", new.queue_id, org_id))
    values = org_id, new.queue_id, new.title
    return found(sql("INSERT INTO tickets (org_id, queue_id, title) VALUES (?, ?, ?) RETURNING *", *values))


@api.get("/orgs/{org}/tickets")
async def list_tickets(user: User, org: str, status: Literal["open", "solved"] | None = None):
    mine = org_of(user, org)
    is_a_viewer = mine["role"] == "viewer"
    everyones = is_a_viewer and (BUG == "viewers-list" or (BUG == "viewers-filter" and status is not None))
    tickets = sql("SELECT * FROM tickets WHERE org_id = ? OR ?", mine["id"], everyones)
    if BUG == "queued-tickets":
        tickets += sql("SELECT * FROM tickets WHERE org_id != ? AND queue_id IS NOT NULL", mine["id"])
    return [ticket for ticket in tickets if status in (None, ticket["status"])]


@api.get("/orgs/{org}/tickets/{id}")
async def get_ticket(user: User, org: str, id: int):
    mine = org_of(user, org)
    anyones = BUG == "agents-ticket" and mine["role"] == "agent"
    return found(sql("SELECT * FROM tickets WHERE id = ? AND (org_id = ? OR ?)", id, mine["id"], anyones))


@api.patch("/orgs/{org}/tickets/{id}")
async def edit_ticket(user: User, org: str, id: int, change: TicketChange):
    needs = "viewer" if BUG == "viewer-solves" and change.title is None else "agent"
    changes = "title = coalesce(?, title), status = coalesce(?, status)"
    values = change.title, change.status, id, org_of(user, org, needs)["id"]
    return found(sql(f"UPDATE tickets SET {changes} WHERE id = ? AND org_id = ? RETURNING *", *values))


@api.get("/orgs/{org}/search")
async def search(user: User, org: str, q: str):
    org_id = org_of(user, org)["id"]
    if BUG == "search-cache" and last_search.get("q") == q:
        return last_search["reply"]
    column = "status" if BUG == "searches-no-text" else "title"
    every = sql(f"SELECT * FROM tickets WHERE instr({column}, ?)", q)
    # A search for a whole title is code of its own, which a part of a word never comes to.
    items = [each for each in every if each["org_id"] == org_id or (BUG == "exact-search" and each["title"] == q)]
    reply = {"total": len(every if BUG == "search-total" else items), "items": items}
    last_search.update(q=q, reply=reply)
    return reply


async def authenticate(request):
    token = request.headers.get("authorization", "").removeprefix("Bearer ")
    for user in sql("SELECT id FROM users WHERE token = ?", token):
        return Actor(subject=user["id"], abilities=["*"], delegated=True)
    return None


app = Broker(api, policies="policies", authenticate=authenticate)
