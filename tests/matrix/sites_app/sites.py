"""Web sites, with rows that no request makes and inputs that no schema has. BUG names one check to leave out."""

import os
import secrets
import sqlite3
from contextlib import closing
from typing import Annotated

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
    "users (id INTEGER PRIMARY KEY, token)",
    "themes (id INTEGER PRIMARY KEY, name, released)",
    "sites (id INTEGER PRIMARY KEY, owner_id, theme_id, title)",
    "pages (id INTEGER PRIMARY KEY, site_id, text, edition_id)",
    "editions (id INTEGER PRIMARY KEY, site_id)",
    "backups (id INTEGER PRIMARY KEY, site_id, name)",
    "saved_texts (backup_id, text)",
    # Only a job makes these. The list of alerts wants a level that no draft could guess.
    "crawls (id INTEGER PRIMARY KEY, site_id INTEGER NOT NULL REFERENCES sites, log TEXT NOT NULL, at DATE NOT NULL)",
    "alerts (id INTEGER PRIMARY KEY, user_id INTEGER NOT NULL REFERENCES users, level TEXT NOT NULL)",
):
    sql(f"CREATE TABLE IF NOT EXISTS {table}")
sql("INSERT OR IGNORE INTO themes VALUES (1, 'Plain', true), (2, 'Unfinished', false)")


def add_person():
    return sql("INSERT INTO users (token) VALUES (?) RETURNING token", secrets.token_urlsafe())[0]["token"]


async def signed_in(request: Request):
    if current_actor(request) is None:
        raise HTTPException(401)
    return int(current_actor(request).subject)


User = Annotated[int, Depends(signed_in)]


def found(rows):
    if not rows:
        raise HTTPException(404, "Not found.")
    return rows[0]


def site_of(user, site_id, bug=""):
    return found(sql("SELECT * FROM sites WHERE id = ? AND (owner_id = ? OR ?)", site_id, user, bug == BUG))


class NewSite(BaseModel):
    title: str
    theme: int


class Page(BaseModel):
    text: str


class Backup(BaseModel):
    name: str


@api.get("/themes")
async def themes(user: User):
    return sql("SELECT id, name FROM themes WHERE released OR ?", BUG == "lists-unfinished")


@api.get("/alerts")
async def alerts(user: User):
    return sql("SELECT * FROM alerts WHERE user_id = ? AND level = 'severe'", user)


@api.get("/sites")
async def sites(user: User, request: Request):
    is_everyones = request.query_params.get("everything") == "true" and BUG == "everything"
    found = sql("SELECT * FROM sites WHERE owner_id = ? OR ?", user, is_everyones)
    if request.query_params.get("preview"):
        pages = "SELECT text FROM pages WHERE site_id = ? OR ? ORDER BY id LIMIT 1"
        return [site | {"preview": sql(pages, site["id"], BUG == "first-page")} for site in found]
    return found


@api.post("/sites")
async def add_site(user: User, site: NewSite):
    found(sql("SELECT id FROM themes WHERE id = ? AND (released OR ?)", site.theme, BUG == "takes-unfinished"))
    return sql("INSERT INTO sites VALUES (NULL, ?, ?, ?) RETURNING *", user, site.theme, site.title)[0]


@api.get("/sites/{site_id}")
async def site(user: User, site_id: int):
    return site_of(user, site_id)


@api.post("/sites/{site_id}/copy-title")
async def copy_title(user: User, site_id: int, request: Request):
    given = await request.json()
    source = site_of(user, given.get("from_site_id", site_id), "copies-any")
    sql("UPDATE sites SET title = ? WHERE id = ?", f"Copy of {source['title']}", site_of(user, site_id)["id"])


@api.get("/sites/{site_id}/backups")
async def backups(user: User, site_id: int):
    return sql("SELECT * FROM backups WHERE site_id = ?", site_of(user, site_id)["id"])


@api.post("/sites/{site_id}/backups")
async def add_backup(user: User, site_id: int, backup: Backup):
    (made,) = sql("INSERT INTO backups VALUES (NULL, ?, ?) RETURNING *", site_of(user, site_id)["id"], backup.name)
    sql("INSERT INTO saved_texts SELECT ?, text FROM pages WHERE site_id = ?", made["id"], site_id)
    return made


@api.get("/sites/{site_id}/crawls")
async def crawls(user: User, site_id: int):
    return sql("SELECT * FROM crawls WHERE site_id = ? OR ?", site_of(user, site_id)["id"], BUG == "every-crawl")


@api.delete("/sites/{site_id}/crawls/{crawl_id}")
async def delete_crawl(user: User, site_id: int, crawl_id: int):
    statement = "DELETE FROM crawls WHERE id = ? AND (site_id = ? OR ?) RETURNING id"
    return found(sql(statement, crawl_id, site_of(user, site_id)["id"], BUG == "any-crawl"))


@api.get("/sites/{site_id}/pages")
async def pages(user: User, site_id: int):
    return sql("SELECT * FROM pages WHERE site_id = ? AND edition_id IS NULL", site_of(user, site_id)["id"])


@api.post("/sites/{site_id}/pages")
async def add_page(user: User, site_id: int, page: Page):
    return sql("INSERT INTO pages VALUES (NULL, ?, ?, NULL) RETURNING *", site_of(user, site_id)["id"], page.text)[0]


@api.delete("/sites/{site_id}/pages/{page_id}")
async def delete_page(user: User, site_id: int, page_id: int):
    statement = "DELETE FROM pages WHERE id = ? AND site_id = ? AND (edition_id IS NULL OR ?) RETURNING id"
    return found(sql(statement, page_id, site_of(user, site_id)["id"], BUG == "edits-an-edition"))


@api.post("/sites/{site_id}/release")
async def release(user: User, site_id: int):
    (edition,) = sql("INSERT INTO editions VALUES (NULL, ?) RETURNING id", site_of(user, site_id)["id"])
    sql("INSERT INTO pages SELECT NULL, site_id, text, ? FROM pages WHERE site_id = ?", edition["id"], site_id)


@api.get("/sites/{site_id}/costs")
async def costs(user: User, site_id: int):
    """Only the staff may see these, and they are none of the actors."""
    if BUG != "owner-is-staff":
        raise HTTPException(404, "Not found.")
    return {"cents": 120 * site_of(user, site_id)["id"]}


async def authenticate(request):
    token = request.headers.get("authorization", "").removeprefix("Bearer ")
    for user in sql("SELECT id FROM users WHERE token = ?", token):
        return Actor(subject=user["id"], abilities=["*"], delegated=True)
    return None


app = Broker(api, policies="policies", authenticate=authenticate)
