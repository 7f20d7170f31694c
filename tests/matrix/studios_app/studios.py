"""Photo studios with shoots, time slots, share links and invitations. The variable BUG names one check to leave out."""

import os
import secrets
import sqlite3
from contextlib import closing
from typing import Annotated, Literal

from fastapi import Depends, FastAPI, HTTPException, Request
from pydantic import BaseModel

from broker import Actor, Broker, current_actor

DATABASE = os.environ["DATABASE_URL"].removeprefix("sqlite:///")
BUG = os.environ.get("BUG")
api = FastAPI(openapi_url=None)


def sql(statement, *values):
    with closing(sqlite3.connect(DATABASE)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(statement, values)]


for table in (
    "users (id INTEGER PRIMARY KEY, email, token)",
    "members (id INTEGER PRIMARY KEY, team_id, user_id, role, UNIQUE (team_id, user_id))",
    "slots (id INTEGER PRIMARY KEY, team_id, start_offset, end_offset, approved_by_id)",
    "shoots (id INTEGER PRIMARY KEY, team_id, author_id, title, fee, status DEFAULT 'planned', tree_id)",
    "links (id INTEGER PRIMARY KEY, team_id, shoot_id, token, revoked DEFAULT 0, expires_at DEFAULT 4000000000)",
    "invites (id INTEGER PRIMARY KEY, team_id, email, role, token, status, expires_at DEFAULT '2096-02-29 12:00:00')",
):
    sql(f"CREATE TABLE IF NOT EXISTS {table}")


def add_person(name, team_id, role):
    """Returns their token."""
    token = secrets.token_urlsafe()
    (user,) = sql("INSERT INTO users VALUES (NULL, ?, ?) RETURNING id", f"{name}@example.com", token)
    sql("INSERT INTO members VALUES (NULL, ?, ?, ?)", team_id, user["id"], role)
    return token


def found(rows):
    if not rows:
        raise HTTPException(404, "Not found.")
    return rows[0]


async def signed_in(request: Request):
    if current_actor(request) is None:
        raise HTTPException(401)
    return found(sql("SELECT id, email FROM users WHERE id = ?", int(current_actor(request).subject)))


User = Annotated[dict, Depends(signed_in)]


async def in_the_team(user: User, team_id: int, request: Request):
    checked = int(request.query_params.get("team_id", team_id)) if BUG == "query-first" else team_id
    member = found(sql("SELECT * FROM members WHERE team_id = ? AND user_id = ?", checked, user["id"]))
    return member | {"team_id": team_id}


Member = Annotated[dict, Depends(in_the_team)]


def require_admin(member, bug=""):
    if member["role"] != "admin" and bug != BUG:
        raise HTTPException(403, "This is for administrators.")


def shoot_of(member, shoot_id):
    columns = "id, author_id, title, fee, status"
    return found(sql(f"SELECT {columns} FROM shoots WHERE id = ? AND team_id = ?", shoot_id, member["team_id"]))


class NewShoot(BaseModel):
    title: str
    fee: float = 0


class ShootChange(BaseModel):
    title: str | None = None
    status: Literal["planned", "paid"] | None = None


class Bulk(BaseModel):
    shoot_ids: list[int]
    action: Literal["archive", "delete"]


class NewInvite(BaseModel):
    email: str
    role: Literal["assistant", "admin"] = "assistant"


class NewRole(BaseModel):
    user_id: int


class NewSlot(BaseModel, extra="allow"):
    start_offset: int
    end_offset: int


class Acceptance(BaseModel):
    token: str


@api.get("/me")
async def me(user: User):
    return user


@api.get("/teams")
async def teams(user: User):
    return sql("SELECT team_id AS id FROM members WHERE user_id = ?", user["id"])


@api.get("/teams/{team_id}/shoots")
async def shoots(member: Member, archived: bool = False):
    statement = "SELECT id, title FROM shoots WHERE (team_id = ? OR ?) AND (status = 'archived') = ?"
    return sql(statement, member["team_id"], archived and BUG == "every-archive", archived)


@api.post("/teams/{team_id}/shoots")
async def add_shoot(member: Member, new: NewShoot):
    statement = "INSERT INTO shoots (team_id, author_id, title, fee, tree_id) VALUES (?, ?, ?, ?, 0) RETURNING id"
    (made,) = sql(statement, member["team_id"], member["user_id"], new.title, new.fee)
    # A library for trees numbers everyone's rows afresh in this way.
    sql("UPDATE shoots SET tree_id = tree_id + 1")
    return shoot_of(member, made["id"])


@api.post("/teams/{team_id}/shoots/bulk")
async def bulk(member: Member, request: Bulk):
    statement = "UPDATE shoots SET status = 'archived' WHERE id = ?"
    if request.action == "delete":
        require_admin(member, "assistant-deletes")
        statement = "DELETE FROM shoots WHERE id = ?"
    for each in [shoot_of(member, shoot_id) for shoot_id in request.shoot_ids]:
        sql(statement, each["id"])
    if not request.shoot_ids and BUG == "none-means-all":
        sql("UPDATE shoots SET status = 'archived'")


@api.get("/teams/{team_id}/shoots/{shoot_id}")
async def shoot(member: Member, shoot_id: int):
    return shoot_of(member, shoot_id)


@api.patch("/teams/{team_id}/shoots/{shoot_id}")
async def change_shoot(member: Member, shoot_id: int, change: ShootChange):
    if shoot_of(member, shoot_id)["author_id"] != member["user_id"]:
        require_admin(member)
    if change.status == "paid":
        require_admin(member, "marks-own-paid")
    statement = "UPDATE shoots SET title = coalesce(?, title), status = coalesce(?, status) WHERE id = ?"
    sql(statement, change.title, change.status, shoot_id)


@api.put("/teams/{team_id}/shoots/{shoot_id}")
async def replace_shoot(member: Member, shoot_id: int, new: NewShoot):
    if shoot_of(member, shoot_id)["author_id"] != member["user_id"]:
        require_admin(member, "put-is-no-write")
    sql("UPDATE shoots SET title = ?, fee = ? WHERE id = ?", new.title, new.fee, shoot_id)


@api.delete("/teams/{team_id}/shoots/{shoot_id}")
async def delete_shoot(member: Member, shoot_id: int):
    require_admin(member)
    sql("DELETE FROM shoots WHERE id = ?", shoot_of(member, shoot_id)["id"])


@api.get("/teams/{team_id}/totals")
async def totals(member: Member):
    return sql("SELECT total(fee) AS fees FROM shoots WHERE team_id = ? OR ?", member["team_id"], BUG == "every-fee")[0]


@api.post("/teams/{team_id}/shoots/{shoot_id}/links")
async def add_link(member: Member, shoot_id: int):
    statement = "INSERT INTO links (team_id, shoot_id, token) VALUES (?, ?, ?) RETURNING id, token"
    return sql(statement, member["team_id"], shoot_of(member, shoot_id)["id"], secrets.token_urlsafe())[0]


@api.delete("/teams/{team_id}/links/{link_id}")
async def revoke_link(member: Member, link_id: int):
    found(sql("UPDATE links SET revoked = 1 WHERE id = ? AND team_id = ? RETURNING id", link_id, member["team_id"]))


@api.get("/shared/{token}")
async def shared(token: str):
    statement = "SELECT * FROM links WHERE token = ? AND (NOT revoked OR ?) AND (expires_at > 1700000000 OR ?)"
    link = found(sql(statement, token, BUG == "revoked-link", BUG == "expired-link"))
    shown = shoot_of(link, link["shoot_id"])
    return shown if BUG == "link-shows-fee" else {"title": shown["title"]}


@api.get("/teams/{team_id}/invites")
async def invites(member: Member):
    columns = "*" if BUG == "lists-tokens" else "id, email, role"
    return sql(f"SELECT {columns} FROM invites WHERE team_id = ?", member["team_id"])


@api.post("/teams/{team_id}/invites")
async def invite(member: Member, new: NewInvite):
    if new.role == "admin":
        require_admin(member, "invites-an-admin")
    statement = "INSERT INTO invites (team_id, email, role, token, status) VALUES (?, ?, ?, ?, 'open') RETURNING *"
    return sql(statement, member["team_id"], new.email, new.role, secrets.token_urlsafe())[0]


@api.delete("/teams/{team_id}/invites/{invite_id}")
async def cancel_invite(member: Member, invite_id: int):
    require_admin(member)
    statement = "UPDATE invites SET status = 'cancelled' WHERE id = ? AND team_id = ? RETURNING id"
    found(sql(statement, invite_id, member["team_id"]))


@api.post("/invites/accept")
async def accept(user: User, acceptance: Acceptance):
    invite = found(sql("SELECT * FROM invites WHERE token = ? AND email = ?", acceptance.token, user["email"]))
    is_open = invite["status"] == "open" or (invite["status"] == "cancelled" and BUG == "cancelled-invite")
    if not is_open or (invite["expires_at"] < "2020" and BUG != "expired-invite"):
        raise HTTPException(410, "The invitation has ended.")
    if sql("SELECT role FROM members WHERE team_id = ? AND user_id = ?", invite["team_id"], user["id"]):
        raise HTTPException(409, "You are a member already.")
    sql("UPDATE invites SET status = 'used' WHERE id = ?", invite["id"])
    sql("INSERT INTO members VALUES (NULL, ?, ?, ?)", invite["team_id"], user["id"], invite["role"])


@api.get("/teams/{team_id}/roles")
async def roles(member: Member):
    return sql("SELECT id, user_id, role FROM members WHERE team_id = ? OR ?", member["team_id"], BUG == "every-role")


@api.post("/teams/{team_id}/roles")
async def give_role(member: Member, new: NewRole):
    require_admin(member)
    found(sql("SELECT id FROM users WHERE id = ?", new.user_id))
    statement = "INSERT OR IGNORE INTO members VALUES (NULL, ?, ?, 'assistant') RETURNING id, user_id, role"
    return found(sql(statement, member["team_id"], new.user_id))


@api.delete("/teams/{team_id}/roles/{role_id}")
async def take_role(member: Member, role_id: int):
    require_admin(member)
    found(sql("DELETE FROM members WHERE id = ? AND team_id = ? RETURNING id", role_id, member["team_id"]))


@api.get("/teams/{team_id}/slots")
async def slots(member: Member):
    """A slot holds no text, and so bears no mark."""
    return sql("SELECT * FROM slots WHERE team_id = ? OR ?", member["team_id"], BUG == "every-slot")


@api.post("/teams/{team_id}/slots")
async def add_slot(member: Member, new: NewSlot):
    if new.start_offset >= new.end_offset:
        raise HTTPException(400, "That is no span of time.")
    if sql("SELECT id FROM slots WHERE team_id = ? AND end_offset > ?", member["team_id"], new.start_offset):
        raise HTTPException(409, "That time is taken.")
    given = {"team_id": member["team_id"], "approved_by_id": None}
    if BUG == "takes-any-column":
        given |= new.model_extra
    values = (given["team_id"], new.start_offset, new.end_offset, given["approved_by_id"])
    return sql("INSERT INTO slots VALUES (NULL, ?, ?, ?, ?) RETURNING *", *values)[0]


@api.delete("/teams/{team_id}/slots/{slot_id}")
async def delete_slot(member: Member, slot_id: int):
    found(sql("DELETE FROM slots WHERE id = ? AND team_id = ? RETURNING id", slot_id, member["team_id"]))


async def authenticate(request):
    token = request.headers.get("authorization", "").removeprefix("Bearer ")
    for user in sql("SELECT id FROM users WHERE token = ?", token):
        return Actor(subject=user["id"], abilities=["*"], delegated=True)
    return None


app = Broker(api, policies="policies", authenticate=authenticate)
