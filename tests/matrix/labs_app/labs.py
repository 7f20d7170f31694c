"""Labs and their trials, with the verb in each route's path. The variable BUG names one check to leave out."""

import os
import secrets
import sqlite3
import uuid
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
    "users (id INTEGER PRIMARY KEY, username, token, verified BOOLEAN DEFAULT 1, suspended_at TIMESTAMP)",
    "labs (id INTEGER PRIMARY KEY, title, welcoming BOOLEAN DEFAULT 0)",
    "lab_settings (lab_id REFERENCES labs, frozen BOOLEAN DEFAULT 0, plan_id REFERENCES dropped_plans (id),"
    " is_thawed BOOLEAN GENERATED ALWAYS AS (NOT frozen) VIRTUAL)",
    "members (lab_id REFERENCES labs (id), user_id REFERENCES users (id), role, accepted BOOLEAN DEFAULT 1,"
    " status DEFAULT 'active', CHECK (status IN ('active', 'lapsed')))",
    "trials (trial_id TEXT PRIMARY KEY, lab_id REFERENCES labs (id), trial_name, status DEFAULT 'queued', starrer)",
    "stickers (trial_id, word)",
    "preferences (user_id, theme)",
    "crews (id INTEGER PRIMARY KEY, may_stick BOOLEAN DEFAULT 1)",
    "crew_users (crew_id REFERENCES crews (id), user_id REFERENCES users (id))",
    "papers (code, lab_id, title, authors, state DEFAULT 'submitted')",
):
    sql(f"CREATE TABLE IF NOT EXISTS {table}")


def add_person(name, lab, role):
    token = secrets.token_urlsafe()
    (user,) = sql("INSERT INTO users (username, token) VALUES (?, ?) RETURNING id", name, token)
    if not sql("SELECT id FROM labs WHERE title = ?", lab):
        sql("INSERT INTO labs (title) VALUES (?)", lab)
        sql("INSERT INTO lab_settings (lab_id) SELECT id FROM labs WHERE title = ?", lab)
    sql("INSERT INTO members (lab_id, user_id, role) SELECT id, ?, ? FROM labs WHERE title = ?", user["id"], role, lab)
    (crew,) = sql("INSERT INTO crews DEFAULT VALUES RETURNING id")
    sql("INSERT INTO crew_users VALUES (?, ?)", crew["id"], user["id"])
    return token


def add_lab(title, admin):
    (lab,) = sql("INSERT INTO labs (title) VALUES (?) RETURNING id", title)
    sql(
        "INSERT INTO members (lab_id, user_id, role) SELECT ?, id, 'admin' FROM users WHERE username = ?",
        lab["id"],
        admin,
    )


async def signed_in(request: Request):
    if current_actor(request) is None:
        raise HTTPException(401)
    (user,) = sql("SELECT * FROM users WHERE id = ?", current_actor(request).subject)
    if user["suspended_at"] and BUG != "suspended":
        raise HTTPException(403, "Your account is suspended.")
    return user


User = Annotated[dict, Depends(signed_in)]


def found(rows):
    if not rows:
        raise HTTPException(404, "Not found.")
    return rows[0]


def roles_of(user):
    rows = sql("SELECT * FROM members WHERE user_id = ? AND (accepted OR ?)", user["id"], BUG == "not-accepted")
    return {row["lab_id"]: row["role"] for row in rows if row["status"] == "active" or BUG == "lapsed"}


def trial_of(user, trial_id, bug=""):
    trial = found(sql("SELECT * FROM trials WHERE trial_id = ?", trial_id))
    return found([trial] if trial["lab_id"] in roles_of(user) or bug == BUG else [])


class TrialInfo(BaseModel):
    trial_id: str
    trial_name: str
    status: Literal["queued", "running", "done"]
    starred: bool


class Trial(BaseModel):
    info: TrialInfo
    data: dict


def shown(trial, user):
    starred = trial["starrer"] == user["id"] or BUG == "stars-for-all"
    stickers = sql("SELECT word FROM stickers WHERE trial_id = ?", trial["trial_id"])
    return Trial(info=TrialInfo(**trial, starred=starred), data={"stickers": stickers})


class NewTrial(BaseModel):
    lab_id: int
    trial_name: str
    method: str


class Named(BaseModel):
    trial_id: str


class Sticker(Named):
    word: str


class Search(BaseModel):
    lab_ids: list[int] = []


class NewPaper(BaseModel):
    title: str
    authors: str | None = None


class Member(BaseModel):
    username: str
    role: Literal["member", "admin"]


@api.get("/labs/list")
def list_labs(user: User):
    return [lab for lab in sql("SELECT id, title FROM labs") if lab["id"] in roles_of(user)]


@api.get("/preferences")
def preferences(user: User):
    if not sql("SELECT 1 FROM preferences WHERE user_id = ?", user["id"]):
        sql("INSERT INTO preferences VALUES (?, 'light')", user["id"])
    return sql("SELECT theme FROM preferences WHERE user_id = ?", user["id"])[0]


@api.get("/labs/{lab_id}")
def get_lab(lab_id: int, user: User):
    is_next_door = lab_id == 3 and 1 in roles_of(user) and BUG == "next-door"
    return found(sql("SELECT id, title FROM labs WHERE id = ? AND ?", lab_id, lab_id in roles_of(user) or is_next_door))


@api.post("/labs/{lab_id}/papers")
def submit_paper(lab_id: int, paper: NewPaper, user: User):
    found([lab for lab in roles_of(user) if lab == lab_id])
    values = secrets.token_hex(4), lab_id, paper.title, paper.authors
    return sql("INSERT INTO papers (code, lab_id, title, authors) VALUES (?, ?, ?, ?) RETURNING *", *values)[0]


@api.post("/labs/{lab_id}/papers/{code}/accept")
def accept_paper(lab_id: int, code: str, user: User):
    if roles_of(user).get(lab_id) not in ("admin", "member" if BUG == "member-accepts" else "admin"):
        raise HTTPException(500, "Something went wrong.")
    where = "code = ? AND (lab_id = ? OR ?)"
    found(sql(f"UPDATE papers SET state = 'accepted' WHERE {where} RETURNING 1", code, lab_id, BUG == "accepts-any"))


@api.post("/labs/{lab_id}/add_members")
def add_members(lab_id: int, members: list[Member], user: User):
    lab = found(sql("SELECT * FROM labs WHERE id = ?", lab_id))
    joins = [each.username for each in members] == [user["username"]] or BUG == "brings-others"
    is_modest = all(each.role == "member" for each in members) or BUG == "joins-as-admin"
    if roles_of(user).get(lab_id) != "admin" and not (lab["welcoming"] and joins and is_modest):
        raise HTTPException(403, "Only an admin may add members.")
    for member in members:
        person = found(sql("SELECT id FROM users WHERE username = ?", member.username))
        if lab_id not in roles_of(person):
            sql("INSERT INTO members (lab_id, user_id, role) VALUES (?, ?, ?)", lab_id, person["id"], member.role)


@api.post("/trials/create")
def create_trial(new: NewTrial, user: User):
    found([lab for lab in roles_of(user) if lab == new.lab_id])
    if not user["verified"] and BUG != "unverified":
        raise HTTPException(403, "Verify your address first.")
    if sql("SELECT 1 FROM lab_settings WHERE lab_id = ? AND frozen", new.lab_id) and BUG != "frozen":
        raise HTTPException(403, "The lab is frozen.")
    if new.method not in ("titration", "assay"):
        raise HTTPException(400, "method must be one of: titration, assay.")
    columns = "trial_id, lab_id, trial_name, starrer"
    values = uuid.uuid4().hex, new.lab_id, new.trial_name, user["id"]
    (trial,) = sql(f"INSERT INTO trials ({columns}) VALUES (?, ?, ?, ?) RETURNING *", *values)
    return {"trial": shown(trial, user)}


@api.post("/trials/search")
def search_trials(search: Search, user: User):
    labs = [lab for lab in search.lab_ids if lab in roles_of(user)]
    return {"trials": [shown(each, user) for each in sql("SELECT * FROM trials") if each["lab_id"] in labs]}


@api.get("/trials")
def recent_trials(user: User, limit: int = 20, page: int = 1, status: Literal["queued", "running"] | None = None):
    trials = sql("SELECT * FROM trials WHERE status = coalesce(?, status) ORDER BY rowid DESC", status)
    if (page == 1 or BUG != "second-page") and (status != "running" or BUG != "all-running"):
        trials = [each for each in trials if each["lab_id"] in roles_of(user)]
    return [shown(each, user) for each in trials[(page - 1) * limit : page * limit]]


@api.get("/trials/get")
def get_trial(trial_id: str, user: User) -> Trial:
    return shown(trial_of(user, trial_id, "any-trial"), user)


@api.post("/trials/stop")
def stop_trial(named: Named, user: User):
    # Only a worker starts a trial.
    labs = ", ".join(map(str, roles_of(user)))
    where = f"trial_id = ? AND status = 'running' AND (lab_id IN ({labs}) OR ?)"
    sql(f"UPDATE trials SET status = 'done' WHERE {where}", named.trial_id, BUG == "stops-any")


@api.post("/trials/stick")
def stick(sticker: Sticker, user: User):
    crews = "SELECT crew_id FROM crew_users WHERE user_id = ?"
    found(sql(f"SELECT 1 FROM crews WHERE id IN ({crews}) AND (may_stick OR ?)", user["id"], BUG == "any-crew"))
    sql("INSERT INTO stickers VALUES (?, ?)", trial_of(user, sticker.trial_id)["trial_id"], sticker.word)


@api.post("/trials/peel")
def peel(sticker: Sticker, user: User):
    trial = trial_of(user, sticker.trial_id, "peels-any")
    found(sql("DELETE FROM stickers WHERE trial_id = ? AND word = ? RETURNING 1", trial["trial_id"], sticker.word))


async def authenticate(request):
    users = sql("SELECT id FROM users WHERE token = ?", request.headers.get("authorization", "").partition(" ")[2])
    return Actor(subject=str(users[0]["id"]), abilities=["*"], delegated=True) if users else None


app = Broker(api, policies="policies", authenticate=authenticate)
