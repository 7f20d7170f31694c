"""`broker diff` follows guards and handlers into the app's own functions, and tells a lost check from a plain edit."""

import sys

import pytest

ACCESS = """
import secrets
from fastapi import HTTPException
from roles import RANK

STARTED = secrets.token_hex()
STAFF = {"ada"}
class Membership:
    def __init__(self, role): self.role = role
    def may_publish(self): return self.role == "admin"
class Policy:
    EXPORTERS = ("admin",)
    def allow_export(self, member):
        if member.role not in self.EXPORTERS: raise HTTPException(403)
policy = Policy()
def is_staff(user):
    return user in STAFF and STARTED
def require(db, user, org, role="viewer"):
    member = db.query("staff").filter_by(org=org, user=user).first()
    if not member or not member.active:
        raise HTTPException(404, "Not found.")
    if RANK[member.role] < RANK[role]:
        raise HTTPException(403)
    return member
def require_in_folder(db, user, folder):
    if folder.is_locked: raise HTTPException(423)
    require_in_parent(db, user, folder)
def require_in_parent(db, user, folder):
    if folder.parent: require_in_folder(db, user, folder.parent)
def found(row):
    if row is None: raise HTTPException(404)
    return row
async def within_quota(user):
    assert user.calls < 10
def anything(db, user, org): ...
"""
APP = """
import logging
from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import JSONResponse
from broker import Broker
import access
from access import found, is_staff, policy, require

api = FastAPI()
def session(): ...
def signed_in(db=Depends(session)): return db.user
def staff(user=Depends(signed_in)):
    if not is_staff(user): raise HTTPException(403)
def heading(job):
    return job.title.upper()
def frozen(org):
    if org == "old": return JSONResponse({}, status_code=409)
def visible(db, user):
    return db.query("jobs").where(db.owner == user)

@api.get("/audit", dependencies=[Depends(staff)])
def audit(): return []
@api.get("/{org}/jobs/{job_id}")
def job(org: str, job_id: int, db=Depends(session), user=Depends(signed_in)):
    require(db, user, org)
    row = found(db.query("jobs").filter_by(id=job_id, org=org).first())
    return {"title": heading(row)}
@api.delete("/{org}/jobs/{job_id}")
async def drop(org: str, job_id: int, db=Depends(session), user=Depends(signed_in)):
    mine = access.require(db, user, org, "admin")
    await access.within_quota(user)
    is_own = db.get(job_id).author == user
    if not is_own:
        raise HTTPException(403, "Only its author may.")
    problem = frozen(org)
    if problem: return problem
    if not mine.may_publish(): return JSONResponse({}, status_code=403)
    db.delete(job_id)
@api.get("/{org}/export")
def export(org: str, db=Depends(session), user=Depends(signed_in)):
    policy.allow_export(require(db, user, org))
    return db.execute("SELECT id, title FROM jobs WHERE org = :org AND hidden = 0 ORDER BY id", {"org": org})
@api.get("/notes")
def notes(db=Depends(session), user=Depends(signed_in)):
    return [note for note in db.notes if not note.private or note.author == user]
@api.get("/tags")
def tags(db=Depends(session), user=Depends(signed_in)):
    shown = []
    for each in visible(db, user):
        if each.is_draft: continue
        shown.append(each.tag)
    return shown
@api.get("/folder")
def folder(db=Depends(session), user=Depends(signed_in)): access.require_in_folder(db, user, db.folder)
@api.get("/parent")
def parent(db=Depends(session), user=Depends(signed_in)): access.require_in_parent(db, user, db.folder)
@api.get("/closed")
def closed(user=Depends(signed_in)):
    if user != "root": raise HTTPException(403)
async def authenticate(request): ...
app = Broker(api, policies="policies", authenticate=authenticate)
"""
JOB, DROP, EXPORT = "GET /{org}/jobs/{job_id}", "DELETE /{org}/jobs/{job_id}", "GET /{org}/export"
OPEN = (JOB, DROP, EXPORT, "GET /audit", "GET /notes", "GET /tags", "GET /folder", "GET /parent")
FILES = {
    "notes.py": APP,
    "access.py": ACCESS,
    "roles.py": 'RANK = {"viewer": 0, "admin": 1}',
    "policies/broker.yaml": "api_root: /api",
    "policies/routes.yaml": "".join(f"{route}: {{}}\n" for route in OPEN),
}
REQUIRE = "    require(db, user, org)\n"
RANKED = "    if RANK[member.role] < RANK[role]:\n        raise HTTPException(403)\n"
REQUIRING = [JOB, DROP, EXPORT]


@pytest.fixture
def changed(cli, tmp_path, monkeypatch):
    """Compares the app with itself after some replacements, which are made in every file."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "policies").mkdir()

    def run_on(replacements, *arguments):
        for name, text in FILES.items():
            for old, new in replacements.items():
                text = text.replace(old, new)
            (tmp_path / name).write_text(text)
        ran = cli(*arguments)
        del sys.modules["access"], sys.modules["roles"]
        return ran

    def run(replacements):
        assert all(old in "".join(FILES.values()) for old in replacements)
        checked = run_on({}, "check", "notes:app", "--json", "base.json")
        assert checked.status == 0, checked.output
        return run_on(replacements, "diff", "base.json", "notes:app")

    return run


@pytest.mark.parametrize(
    ("old", "new", "routes", "said"),
    [
        ("user in STAFF and STARTED", "True", ["GET /audit"], "guard `notes.staff` runs `access.is_staff`"),
        ('{"ada"}', '{"ada", "bob"}', ["GET /audit"], "guard `notes.staff` reads `access.STAFF`"),
        (RANKED, "", REQUIRING, "In `access.require`, the check `RANK[member.role] < RANK[role]`"),
        (" or not member.active", "", REQUIRING, "`not member.active`"),
        ("(org=org, user=user)", "(user=user)", REQUIRING, "`org=org`"),
        ('"viewer": 0', '"viewer": 1', REQUIRING, "The constant `roles.RANK`"),
        ('role="viewer"', 'role="guest"', REQUIRING, "In `access.require`"),
        (RANKED, "    if user.is_support: return member\n" + RANKED, REQUIRING, "can now be passed by"),
        (REQUIRE, "", [JOB], "In `notes.job`, the check `require(db, user, org)`"),
        (REQUIRE, "    require(db, user, job_id)\n", [JOB], "`require(db, user, org)`"),
        (REQUIRE, "    access.anything(db, user, org)\n", [JOB], "`require(db, user, org)`"),
        (REQUIRE, "    if job_id: require(db, user, org)\n", [JOB], "`require(db, user, org)`"),
        (REQUIRE, "    job_id or require(db, user, org)\n", [JOB], "`require(db, user, org)`"),
        (REQUIRE, f"    try:{REQUIRE}    except HTTPException: pass\n", [JOB], "`require(db, user, org)`"),
        ("id=job_id, org=org", "id=job_id", [JOB], "`org=org`"),
        ('org, "admin")', 'org, "viewer")', [DROP], "access.require(db, user, org, 'admin')"),
        ("await access", "access", [DROP], "within_quota"),
        ("user.calls < 10", "user.calls < 99", [DROP], "`user.calls < 10`"),
        (".author == user\n", ".author is not None\n", [DROP], "`not is_own`"),
        ("    if not is_own:", "    if job_id > 9: is_own = True\n    if not is_own:", [DROP], "`not is_own`"),
        ('raise HTTPException(403, "Only', 'logging.warning("Only', [DROP], "`not is_own`"),
        ("    if problem: return problem\n", "", [DROP], "`problem`"),
        ("status_code=403", "status_code=200", [DROP], "`not mine.may_publish()`"),
        ('self.role == "admin"', "True", [DROP], "What `access.Membership.may_publish` returns"),
        ('("admin",)', '("admin", "viewer")', [EXPORT], "`access.Policy.EXPORTERS`"),
        ("org = :org AND ", "", [EXPORT], "`org = :org`"),
        ("hidden = 0", "hidden = 0 OR public", [EXPORT], "`org = :org`"),
        (" if not note.private or note.author == user", "", ["GET /notes"], "note.author == user"),
        ("        if each.is_draft: continue\n", "", ["GET /tags"], "`each.is_draft`"),
        (".where(db.owner == user)", "", ["GET /tags"], "visible(db, user)"),
        ("folder.is_locked", "folder.is_locked and user.is_new", ["GET /folder", "GET /parent"], "`folder.is_locked`"),
    ],
)
def test_a_lost_check_widens_exactly_the_routes_behind_which_it_stood(changed, old, new, routes, said):
    ran = changed({old: new})
    assert ran.status == 1, ran.output
    widened = ran.output.partition("### Other changes")[0].partition("### Not compared")[0]
    assert {line.split("`")[1] for line in widened.splitlines() if line.startswith("- `")} == set(routes)
    assert said in widened


@pytest.mark.parametrize(
    "replacements",
    [
        {},
        {"member": "joined", "is_own": "is_theirs", "row": "record", "RANK": "LEVEL"},
        {"job_id": "id"},
        {"def job(org: str, job_id: int, db=Depends(session),": "def job(job_id: int, org: str, db=Depends(session),"},
        {"require(": "demand(", "policy, require": "policy, demand"},
        {"    require(db": "    access.require(db"},
        {REQUIRE: f"    logging.info(heading(org))\n{REQUIRE}", RANKED: f"    print(role)\n{RANKED}"},
        {"Not found.": "No such organization.", "HTTPException(403)": "HTTPException(404)"},
        {'{"title": heading(row)}': '{"title": heading(row), "age": db.now - row.made}'},
        {"title.upper()": "title.strip() if job.title else ''"},
        {"SELECT id, title": "SELECT id, title, made", "ORDER BY id": "ORDER BY made LIMIT 5"},
        {RANKED: f"    if member.is_banned: raise HTTPException(403)\n{RANKED}"},
        {"not member or": "not member or member.is_banned or"},
        {"    if RANK": "    elif member.is_banned: return JSONResponse({}, 403)\n    elif RANK"},
        {REQUIRE: f"    found(user)\n{REQUIRE}"},
        {"id=job_id, org=org)": "org=org, id=job_id, deleted=False).order_by('id')"},
        {"org=org, user=user)": "org=org, user=user).filter_by(accepted=True)"},
        {"AND hidden": "AND deleted = 0 AND hidden"},
        {
            "    row = found(db.query(": "    query = (db.query(",
            "org=org).first())": "org=org))\n    row = found(query.first())",
        },
        {'user != "root"': "False"},
    ],
    ids=str,
)
def test_a_plain_edit_or_an_added_check_widens_nothing(changed, replacements):
    ran = changed(replacements)
    assert ran.status == 0, ran.output
