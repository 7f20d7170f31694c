"""Organizations with members, and named shelves of books. The variable BUG names one check to leave out."""

import io
import os
import secrets
import sqlite3
import zipfile
from contextlib import closing
from typing import Annotated, Literal

from fastapi import Depends, FastAPI, HTTPException, Request, Response, UploadFile
from pydantic import BaseModel, ConfigDict

from broker import Actor, Broker, current_actor

DATABASE = os.environ["DATABASE_URL"].removeprefix("sqlite:///")
BUG = os.environ.get("BUG")
RANKS = ["viewer", "editor", "admin", "owner"]
api = FastAPI(openapi_url=None)
mail = []
CHORES = ("dust", "lend") if BUG == "lends" else ("dust",)


def sql(statement, *values):
    with closing(sqlite3.connect(DATABASE)) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        db.row_factory = sqlite3.Row
        return [dict(row) for row in db.execute(statement, values)]


for table in (
    "users (id INTEGER PRIMARY KEY, email, token)",
    "orgs (id INTEGER PRIMARY KEY, slug, title, plan DEFAULT 'free', hook_secret)",
    "members (id INTEGER PRIMARY KEY AUTOINCREMENT, org_id, user_id, role)",
    "shelves (id INTEGER PRIMARY KEY, org_id, name, cover)",
    "books (id INTEGER PRIMARY KEY, shelf_id, title, internal, genre, price DEFAULT 12)",
    "quotas (org_id, bytes)",
):
    sql(f"CREATE TABLE IF NOT EXISTS {table}")


def add_person(name, org, role):
    """Returns their token. A membership's id is never its person's."""
    token = secrets.token_urlsafe()
    (user,) = sql("INSERT INTO users (email, token) VALUES (?, ?) RETURNING id", f"{name}@example.com", token)
    if not sql("SELECT id FROM orgs WHERE slug = ?", org):
        sql("INSERT INTO orgs (slug, hook_secret) VALUES (?, ?)", org, secrets.token_hex())
        sql("INSERT INTO quotas SELECT id, 100 FROM orgs WHERE slug = ?", org)
    sql("INSERT INTO members SELECT ?, id, ?, ? FROM orgs WHERE slug = ?", 50 + user["id"], user["id"], role, org)
    return token


async def signed_in(request: Request):
    if current_actor(request) is None:
        raise HTTPException(401)
    return int(current_actor(request).subject)


User = Annotated[int, Depends(signed_in)]


def found(rows):
    if not rows:
        raise HTTPException(404, "Not found.")
    return rows[0]


def org_of(user, slug, needs="viewer", bug=""):
    """Returns the organization, with the user's `rank` in it."""
    org = found(sql("SELECT * FROM orgs WHERE slug = ?", slug))
    role = found(sql("SELECT role FROM members WHERE org_id = ? AND user_id = ?", org["id"], user))["role"]
    if role == "former" and BUG != "former-member":
        raise HTTPException(404, "Not found.")
    rank = RANKS.index(role) if role in RANKS else 0
    if rank < RANKS.index(needs) and bug != BUG:
        raise HTTPException(403, "Your role is too low.")
    return org | {"rank": rank}


def shelf_of(user, slug, name, needs="viewer", bug=""):
    org = org_of(user, slug, needs, bug)
    return found(sql("SELECT * FROM shelves WHERE org_id = ? AND name = ?", org["id"], name)) | {"rank": org["rank"]}


def books_in(org_id, *, everyones=False):
    shelves = "SELECT id FROM shelves WHERE org_id = ? OR ?"
    return sql(f"SELECT * FROM books WHERE shelf_id IN ({shelves}) AND NOT internal", org_id, everyones)


class OrgChange(BaseModel):
    model_config = ConfigDict(extra="allow")
    title: str


class Role(BaseModel):
    role: Literal["viewer", "editor", "admin", "owner"]


class NewMember(Role):
    email: str


class NewShelf(BaseModel):
    name: str


class NewBook(BaseModel):
    title: str
    internal: bool = False
    genre: Literal["novel", "poem"] = "novel"


class Chore(BaseModel):
    action: Literal[CHORES]


@api.get("/me")
async def me(user: User):
    return found(sql("SELECT id, email FROM users WHERE id = ?", user))


@api.get("/orgs")
async def list_orgs(user: User):
    mine = "SELECT org_id FROM members WHERE user_id = ? AND role != 'former'"
    orgs = sql(f"SELECT id, slug FROM orgs WHERE id IN ({mine})", user)
    return [org | {"door": f"open sesame {org['id']}"} if BUG == "shows-door-code" else org for org in orgs]


@api.get("/orgs/{org}/door")
async def reveal_door_code(user: User, org: str):
    return {"value": f"open sesame {org_of(user, org, 'admin')['id']}"}


@api.get("/orgs/{org}")
async def get_org(user: User, org: str):
    row = org_of(user, org)
    return {name: row[name] for name in ("slug", "title", "hook_secret")[: 3 if BUG == "shows-secret" else 2]}


@api.patch("/orgs/{org}")
async def change_org(user: User, org: str, change: OrgChange):
    row = org_of(user, org, "admin")
    plan = change.model_extra.get("plan", row["plan"]) if BUG == "sets-plan" else row["plan"]
    sql("UPDATE orgs SET title = ?, plan = ? WHERE id = ?", change.title, plan, row["id"])


@api.get("/orgs/{org}/hook")
async def get_hook(user: User, org: str):
    return {"hook_secret": org_of(user, org, "admin")["hook_secret"]}


@api.delete("/orgs/{org}/quota")
async def lift_quota(user: User, org: str):
    sql("DELETE FROM quotas WHERE org_id = ? OR ?", org_of(user, org, "owner")["id"], BUG == "every-quota")


@api.get("/orgs/{org}/members")
async def list_members(user: User, org: str):
    people = "SELECT m.id, user_id, email, role FROM members m JOIN users u ON u.id = user_id"
    return sql(f"{people} WHERE org_id = ? OR ?", org_of(user, org)["id"], BUG == "every-member")


@api.post("/orgs/{org}/members")
async def add_member(user: User, org: str, new: NewMember):
    if BUG == "mails-first":
        mail.append(new.email)
    row = org_of(user, org, "admin")
    person = found(sql("SELECT id FROM users WHERE email = ?", new.email))["id"]
    if sql("SELECT 1 FROM members WHERE org_id = ? AND user_id = ?", row["id"], person):
        raise HTTPException(409, "That email is a member already.")
    sql("INSERT INTO members (org_id, user_id, role) VALUES (?, ?, ?)", row["id"], person, new.role)
    mail.append(new.email)


def member_of(row, id):
    return found(sql("SELECT * FROM members WHERE id = ? AND (org_id = ? OR ?)", id, row["id"], BUG == "any-member"))


@api.patch("/orgs/{org}/members/{id}")
async def set_role(user: User, org: str, id: int, change: Role):
    row = org_of(user, org, "admin", "promotes-self")
    member = member_of(row, id)
    if RANKS.index(change.role) > row["rank"] and BUG not in ("gives-more", "promotes-self"):
        raise HTTPException(403, "You cannot give more than you have.")
    if member["role"] == "owner":
        raise HTTPException(409, "An owner's role is for good.")
    everywhere = member["user_id"] if BUG == "role-everywhere" else None
    sql("UPDATE members SET role = ? WHERE id = ? OR user_id = ?", change.role, id, everywhere)


@api.delete("/orgs/{org}/members/{id}")
async def remove_member(user: User, org: str, id: int):
    sql("UPDATE members SET role = 'former' WHERE id = ?", member_of(org_of(user, org, "owner"), id)["id"])


@api.get("/orgs/{org}/shelves")
async def list_shelves(user: User, org: str):
    return sql("SELECT name FROM shelves WHERE org_id = ?", org_of(user, org)["id"])


@api.post("/orgs/{org}/shelves")
async def add_shelf(user: User, org: str, new: NewShelf):
    org_id = org_of(user, org, "editor")["id"]
    return sql("INSERT INTO shelves (org_id, name) VALUES (?, ?) RETURNING name", org_id, new.name)[0]


@api.delete("/orgs/{org}/shelves/{name}")
async def delete_shelf(user: User, org: str, name: str):
    sql("DELETE FROM shelves WHERE id = ?", shelf_of(user, org, name, "editor", "viewer-deletes")["id"])


@api.post("/orgs/{org}/shelves/{name}/cover")
async def set_cover(user: User, org: str, name: str, image: UploadFile):
    if not (await image.read()).startswith(b"\x89PNG"):
        raise HTTPException(422, "That is no picture.")
    shelf = shelf_of(user, org, name, "editor", "cover-role")
    sql("UPDATE shelves SET cover = ? WHERE id = ?", image.filename, shelf["id"])


@api.post("/orgs/{org}/shelves/{name}/chores")
async def do_chore(user: User, org: str, name: str, chore: Chore):
    shelf = shelf_of(user, org, name, "editor")
    if chore.action == "lend":
        raise HTTPException(409, "This shelf does not lend.")
    sql("UPDATE shelves SET cover = 'clean' WHERE id = ?", shelf["id"])


@api.get("/orgs/{org}/shelves/{name}/books")
async def list_books(user: User, org: str, name: str):
    shelf = shelf_of(user, org, name)
    beside = {"namesake": ("name", name), "any-shelf": ("org_id", shelf["org_id"])}.get(BUG, ("id", shelf["id"]))
    books = sql(f"SELECT * FROM books WHERE shelf_id IN (SELECT id FROM shelves WHERE {beside[0]} = ?)", beside[1])
    shown = [book for book in books if shelf["rank"] or not book["internal"] or BUG == "shows-internal"]
    return [book if shelf["rank"] or BUG == "shows-price" else book | {"price": None} for book in shown]


@api.post("/orgs/{org}/shelves/{name}/books")
async def add_book(user: User, org: str, name: str, new: NewBook):
    values = (shelf_of(user, org, name, "editor")["id"], new.title, new.internal, new.genre)
    return sql("INSERT INTO books (shelf_id, title, internal, genre) VALUES (?, ?, ?, ?) RETURNING *", *values)[0]


@api.patch("/orgs/{org}/shelves/{name}/books/{id}")
async def change_book(user: User, org: str, name: str, id: int, request: Request):
    shelf = shelf_of(user, org, name, "editor")
    book = found(sql("SELECT * FROM books WHERE id = ? AND shelf_id = ?", id, shelf["id"])) | await request.json()
    within = "SELECT id FROM shelves WHERE id = ? AND (org_id = ? OR ?)"
    found(sql(within, book["shelf_id"], shelf["org_id"], BUG == "undescribed-move"))
    sql("UPDATE books SET title = ?, shelf_id = ? WHERE id = ?", book["title"], book["shelf_id"], id)


@api.delete("/orgs/{org}/shelves/{name}/books/{id}")
async def delete_book(user: User, org: str, name: str, id: int):
    shelf = shelf_of(user, org, name, "editor")
    found(sql("DELETE FROM books WHERE id = ? AND shelf_id = ? RETURNING id", id, shelf["id"]))


@api.get("/orgs/{org}/feed")
async def feed(user: User, org: str, request: Request, after: int | None = None):
    org_id = org_of(user, org)["id"]
    if BUG == "hidden-filter" and "shelf" in request.query_params:
        return sql("SELECT title FROM books WHERE shelf_id = ?", int(request.query_params["shelf"]))
    books = books_in(org_id, everyones=BUG == "cursor" and after is not None)
    return [{name: book[name] for name in ("id", "title", "shelf_id")} for book in books if book["id"] > (after or 0)]


@api.get("/orgs/{org}/stats")
async def stats(user: User, org: str):
    books = books_in(org_of(user, org)["id"], everyones=BUG == "all-poems")
    return {"poems": sum(book["genre"] == "poem" for book in books)}


@api.get("/orgs/{org}/export")
async def export(user: User, org: str):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("books.txt", str(books_in(org_of(user, org)["id"], everyones=BUG == "zip")))
    return Response(content.getvalue(), media_type="application/zip")


@api.post("/orgs/{org}/digest")
async def digest(user: User, org: str):
    mail.append(str(books_in(org_of(user, org, "editor")["id"], everyones=BUG == "digest")))


if BUG == "staff-route":

    @api.get("/admin/figures")
    async def figures(user: User):
        return {"uptime": "long"}


async def authenticate(request):
    token = request.headers.get("authorization", "").removeprefix("Bearer ")
    for user in sql("SELECT id FROM users WHERE token = ?", token):
        return Actor(subject=user["id"], abilities=["*"], delegated=True)
    return None


app = Broker(api, policies="policies", authenticate=authenticate)
