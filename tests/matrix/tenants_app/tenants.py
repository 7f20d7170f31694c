"""A multi-tenant app. The variable BUG names one check to leave out, and with none the app is sound."""

import hashlib
import logging
import os
import secrets
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import Depends, FastAPI, Header, HTTPException, Request
from pydantic import BaseModel, ConfigDict, Field

from broker import Actor, Broker, current_actor

DATABASE = os.environ["DATABASE_URL"].removeprefix("sqlite:///")
BUG = os.environ.get("BUG")
RANKS = ["viewer", "editor", "admin"]
api = FastAPI(openapi_url=None)
mail = []


def sql(statement, *values):
    with closing(sqlite3.connect(DATABASE)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(statement, values)]


for table in (
    "users (id INTEGER PRIMARY KEY, email, name, password_hash, is_admin DEFAULT 0, salary DEFAULT 81234)",
    "tokens (secret, user_id, last_used)",
    "audit_log (id INTEGER PRIMARY KEY, what)",
    "teams (id INTEGER PRIMARY KEY, slug, name)",
    "memberships (team_id, user_id, role)",
    "projects (id INTEGER PRIMARY KEY, team_id, name)",
    "docs (id, project_id, owner_id, title, private DEFAULT 0, views DEFAULT 0, deleted_at)",
    "links (id INTEGER PRIMARY KEY, doc_id, token, expires_at)",
    "colors (id INTEGER PRIMARY KEY, name)",
):
    sql(f"CREATE TABLE IF NOT EXISTS {table}")


def add_person(name, team, role):
    """Returns their token."""
    digest = hashlib.sha256(secrets.token_bytes()).hexdigest()
    values = (f"{name}@example.com", name.title(), digest)
    (user,) = sql("INSERT INTO users (email, name, password_hash) VALUES (?, ?, ?) RETURNING id", *values)
    if not sql("SELECT id FROM teams WHERE slug = ?", team):
        sql("INSERT INTO teams (slug, name) VALUES (?, ?)", team, f"{team.title()} Limited")
    sql("INSERT INTO memberships SELECT id, ?, ? FROM teams WHERE slug = ?", user["id"], role, team)
    token = secrets.token_urlsafe()
    sql("INSERT INTO tokens (secret, user_id) VALUES (?, ?)", token, user["id"])
    return token


async def signed_in(request: Request):
    actor = current_actor(request)
    if actor is None:
        raise HTTPException(401)
    logging.getLogger("tenants").warning("a line of the product's log")
    sql("UPDATE tokens SET last_used = ? WHERE user_id = ?", datetime.now(UTC).isoformat(), int(actor.subject))
    sql("INSERT INTO audit_log (what) VALUES (?)", request.url.path)
    return int(actor.subject)


User = Annotated[int, Depends(signed_in)]


def found(rows):
    if not rows:
        raise HTTPException(404, "Not found.")
    return rows[0]


def require(user, team_id, needs="viewer", bug=""):
    if bug == BUG:
        return
    role = found(sql("SELECT role FROM memberships WHERE team_id = ? AND user_id = ?", team_id, user))["role"]
    if RANKS.index(role) < RANKS.index(needs) and f"{bug}-role" != BUG:
        raise HTTPException(403, "Your role is too low.")


def team_of(user, slug, needs="viewer", bug=""):
    team = found(sql("SELECT * FROM teams WHERE slug = ?", slug))
    require(user, team["id"], needs, bug)
    return team


def project_of(user, id, needs="viewer", bug=""):
    project = found(sql("SELECT * FROM projects WHERE id = ?", id))
    require(user, project["team_id"], needs, bug)
    return project


def doc_of(user, id, needs="viewer", bug=""):
    doc = found(sql("SELECT * FROM docs WHERE id = ? AND (deleted_at IS NULL OR ?)", str(id), BUG == "read-deleted"))
    project_of(user, doc["project_id"], needs, bug)
    if doc["private"] and doc["owner_id"] != user and BUG != "read-private":
        raise HTTPException(404, "Not found.")
    return doc


def visible_docs(user, *, everyones=False):
    mine = "SELECT p.id FROM projects p JOIN memberships m ON m.team_id = p.team_id WHERE m.user_id = ?"
    shown = "deleted_at IS NULL AND (NOT private OR owner_id = ?)"
    return sql(f"SELECT * FROM docs WHERE (project_id IN ({mine}) OR ?) AND {shown}", user, everyones, user)


class Named(BaseModel):
    name: str = Field(min_length=3)


class ProfileChange(Named):
    model_config = ConfigDict(extra="allow")


class NewMember(BaseModel):
    email: str
    role: Literal["viewer", "editor", "admin"]


class NewDoc(BaseModel):
    model_config = ConfigDict(extra="allow")
    title: str
    project_id: int
    code: str = Field(pattern=r"^[A-Z]{2}-\d{3}$")


class Placement(BaseModel):
    project_id: int


class DocChange(BaseModel):
    title: str | None = None
    private: bool | None = None
    move: Placement | None = None
    quota: int | None = None


class Retitle(BaseModel):
    action: Literal["retitle"]
    ids: list[uuid.UUID]
    title: str


HIDING = ("hide", "delete") if BUG == "bulk-deletes" else ("hide",)


class Hide(BaseModel):
    action: Literal[HIDING]
    ids: list[uuid.UUID]


class NewLink(BaseModel):
    expires_at: datetime | None = None


class Reminder(BaseModel):
    also_mail: bool = False


@api.get("/v1/me")
async def me(user: User):
    row = found(sql("SELECT * FROM users WHERE id = ?", user))
    extra = {"checksum": row["password_hash"]} if BUG == "shows-hash" else {}
    return {name: row[name] for name in ("id", "email", "name", "salary")} | extra


@api.patch("/v1/me")
async def change_me(user: User, change: ProfileChange):
    sql("UPDATE users SET name = ? WHERE id = ?", change.name, user)
    if BUG == "sets-admin" and "is_admin" in change.model_extra:
        sql("UPDATE users SET is_admin = ? WHERE id = ?", change.is_admin, user)
    return sql(f"SELECT name {', salary' if BUG == 'shows-hidden' else ''} FROM users WHERE id = ?", user)[0]


@api.get("/v1/colors")
async def list_colors(user: User):
    return sql("SELECT * FROM colors")


@api.post("/v1/colors")
async def add_color(user: User, new: Named):
    return sql("INSERT INTO colors (name) VALUES (?) RETURNING *", new.name)[0]


@api.get("/v1/colors/{id}")
async def get_color(user: User, id: int):
    return found(sql("SELECT * FROM colors WHERE id = ?", id))


@api.get("/v1/teams")
async def list_teams(user: User):
    mine = "SELECT team_id FROM memberships WHERE user_id = ?"
    return {"items": sql(f"SELECT * FROM teams WHERE id IN ({mine}) OR ?", user, BUG == "lists-teams")}


@api.post("/v1/teams/{team}/members")
async def add_member(user: User, team: str, new: NewMember):
    team_id = team_of(user, team, "admin", "add-member")["id"]
    person = found(sql("SELECT id FROM users WHERE email = ?", new.email))["id"]
    if sql("SELECT 1 FROM memberships WHERE team_id = ? AND user_id = ?", team_id, person):
        raise HTTPException(409, "That email is a member already.")
    sql("INSERT INTO memberships VALUES (?, ?, ?)", team_id, person, new.role)


@api.delete("/v1/teams/{team}/members/{user_id}")
async def remove_member(user: User, team: str, user_id: int):
    team_id = team_of(user, team, "admin")["id"]
    change = "UPDATE memberships SET role = 'viewer'" if BUG == "keeps-member" else "DELETE FROM memberships"
    found(sql(f"{change} WHERE team_id = ? AND user_id = ? RETURNING role", team_id, user_id))


@api.get("/v1/teams/{team}/export")
async def export(user: User, team: str):
    return sql("SELECT name FROM projects WHERE team_id = ?", team_of(user, team, "admin", "export")["id"])


@api.get("/v1/teams/{team}/projects")
async def list_projects(user: User, team: str):
    return sql("SELECT * FROM projects WHERE team_id = ?", team_of(user, team)["id"])


@api.post("/v1/teams/{team}/projects", status_code=201)
async def add_project(user: User, team: str, new: Named):
    team_id = team_of(user, team, "editor", "add-project")["id"]
    return sql("INSERT INTO projects (team_id, name) VALUES (?, ?) RETURNING *", team_id, new.name)[0]


@api.get("/v1/teams/{team}/projects/{id}")
async def get_project(user: User, team: str, id: int):
    team_id = team_of(user, team)["id"]
    return found(sql("SELECT * FROM projects WHERE id = ? AND (team_id = ? OR ?)", id, team_id, BUG == "other-parent"))


@api.get("/v1/docs")
async def list_docs(
    user: User,
    q: str = "",
    scope: Literal["mine", "all"] = "mine",
    project_id: int | None = None,
    x_team_id: Annotated[int | None, Header()] = None,
):
    if project_id and BUG == "filter":
        return sql("SELECT * FROM docs WHERE project_id = ?", project_id)
    if x_team_id:
        require(user, x_team_id, bug="header")
        return sql("SELECT d.* FROM docs d JOIN projects p ON p.id = d.project_id WHERE p.team_id = ?", x_team_id)
    everyones = BUG == "list" or (BUG == "search" and bool(q)) or (BUG == "scope" and scope == "all")
    docs = visible_docs(user, everyones=everyones)
    return [doc for doc in docs if q in doc["title"] and project_id in (None, doc["project_id"])]


@api.get("/v1/stats")
async def stats(user: User):
    return {"docs": len(visible_docs(user, everyones=BUG == "total"))}


@api.post("/v1/docs", status_code=201)
async def add_doc(user: User, new: NewDoc):
    if BUG != "create-within":
        project_of(user, new.project_id, "editor")
    owner = new.model_extra.get("owner_id", user) if BUG == "sets-owner" else user
    values = (str(uuid.uuid4()), new.project_id, owner, new.title)
    return {
        "doc": sql("INSERT INTO docs (id, project_id, owner_id, title) VALUES (?, ?, ?, ?) RETURNING *", *values)[0]
    }


@api.post("/v1/docs/bulk")
async def change_docs(user: User, work: Annotated[Retitle | Hide, Field(discriminator="action")]):
    checked = work.ids[:1] if BUG == "checks-first" else work.ids
    for id in checked:
        doc_of(user, id, "editor", f"bulk-{work.action}")
    column, value = {"hide": ("private", 1), "delete": ("deleted_at", "now")}.get(work.action) or ("title", work.title)
    for id in work.ids:
        sql(f"UPDATE docs SET {column} = ? WHERE id = ?", value, str(id))


@api.get("/v1/docs/{doc_id}")
async def get_doc(user: User, doc_id: uuid.UUID, track: bool = False):
    doc = doc_of(user, doc_id, bug="read")
    if track and BUG == "read-writes":
        sql("UPDATE docs SET views = views + 1 WHERE id = ?", doc["id"])
    return doc


@api.patch("/v1/docs/{doc_id}")
async def change_doc(user: User, doc_id: uuid.UUID, change: DocChange):
    doc = doc_of(user, doc_id, "editor", "edit") | change.model_dump(exclude_none=True)
    if change.quota:
        project_of(user, doc["project_id"], "admin", "quota")
    if change.move:
        doc["project_id"] = project_of(user, change.move.project_id, "editor", "move")["id"]
    values = (doc["title"], doc["private"], doc["project_id"], doc["id"])
    sql("UPDATE docs SET title = ?, private = ?, project_id = ? WHERE id = ?", *values)


@api.delete("/v1/docs/{doc_id}", status_code=204)
async def delete_doc(user: User, doc_id: uuid.UUID):
    doc = doc_of(user, doc_id, "editor")
    if doc["owner_id"] != user and BUG != "deletes-colleagues":
        raise HTTPException(403, "Only its owner may.")
    sql("UPDATE docs SET deleted_at = 'now' WHERE id = ?", doc["id"])


@api.post("/v1/docs/{doc_id}/send")
async def send_doc(user: User, doc_id: uuid.UUID):
    mail.append(doc_of(user, doc_id, "editor")["title"])


@api.post("/v1/docs/{doc_id}/remind")
async def remind(user: User, doc_id: uuid.UUID, reminder: Reminder):
    doc = doc_of(user, doc_id, "editor")
    sql("UPDATE docs SET views = views + 1 WHERE id = ?", doc["id"])
    if reminder.also_mail and BUG == "also-mails":
        mail.append(doc["title"])


@api.post("/v1/docs/{doc_id}/links", status_code=201)
async def add_link(user: User, doc_id: uuid.UUID, new: NewLink):
    values = (
        doc_of(user, doc_id, "editor")["id"],
        secrets.token_hex(12),
        new.expires_at and new.expires_at.timestamp(),
    )
    return sql("INSERT INTO links (doc_id, token, expires_at) VALUES (?, ?, ?) RETURNING id, token", *values)[0]


@api.get("/v1/shared/{token}")
async def open_link(token: str):
    link = found(sql("SELECT * FROM links WHERE token = ?", token))
    if link["expires_at"] and link["expires_at"] < datetime.now(UTC).timestamp() and BUG != "expired-link":
        raise HTTPException(410, "This link has expired.")
    return found(sql("SELECT title FROM docs WHERE id = ? AND deleted_at IS NULL", link["doc_id"]))


async def authenticate(request):
    secret = request.headers.get("authorization", "").removeprefix("Bearer ")
    for token in sql("SELECT user_id FROM tokens WHERE secret = ?", secret):
        return Actor(subject=token["user_id"], abilities=["*"], delegated=True)
    return None


app = Broker(api, policies="policies", authenticate=authenticate)
