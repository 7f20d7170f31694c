"""Sample data: two organizations and a person in each role."""

import secrets

from sqlalchemy import Engine, select
from sqlalchemy.orm import Session

from product_api.accounts import add_user, find_user
from product_api.database import open_session
from product_api.models import Attachment, Comment, Group, Issue, Label, Membership, Organization, Role, User

PEOPLE: dict[str, tuple[str, Role]] = {
    "owner": ("acme", "owner"),
    "member": ("acme", "member"),
    "viewer": ("acme", "viewer"),
    "outsider": ("globex", "owner"),
}
_FIRST_ISSUES = {
    "acme": ("Export drops the last row", "A CSV export of 100 rows holds 99."),
    "globex": ("Renew the wildcard certificate", "It expires at the end of the quarter."),
}
_NOTES = b"Exports now include the last row.\n"


def seed(engine: Engine) -> dict[str, int]:
    """Fills a database that has no users, and gives the user id of each of PEOPLE.

    Each signs in as NAME@example.com, once given a password: the ones made here are random and not kept.
    """
    with open_session(engine) as db, db.begin():
        if db.scalar(select(User.id).limit(1)) is None:
            _fill(db)
        return {name: _person(db, name).id for name in PEOPLE}


def _person(db: Session, name: str) -> User:
    user = find_user(db, f"{name}@example.com")
    if user is None:
        raise ValueError(f"This database has users, but not the sample user {name}@example.com. Use an empty one.")
    return user


def _fill(db: Session) -> None:
    orgs = {slug: Organization(slug=slug, name=slug.title(), last_issue=1) for slug in _FIRST_ISSUES}
    db.add_all(orgs.values())
    users = {}
    issues = {}
    for name, (slug, role) in PEOPLE.items():
        user = add_user(db, f"{name}@example.com", name.title(), secrets.token_urlsafe())
        users[name] = user
        db.add(Membership(org=orgs[slug], user=user, role=role))
        if role == "owner":
            title, body = _FIRST_ISSUES[slug]
            issues[slug] = Issue(org_id=orgs[slug].id, number=1, title=title, body=body, author=user)
    issues["acme"].labels = [Label(name="bug")]
    db.add_all(issues.values())
    db.flush()
    acme = orgs["acme"].id
    db.add(Comment(issue_id=issues["acme"].id, author=users["member"], body="It happens only without a final newline."))
    db.add(Group(org_id=acme, name="team", people=[users["member"].email, users["viewer"].email]))
    db.add(
        Attachment(
            org_id=acme, name="notes.txt", version=1, content_type="text/plain", size=len(_NOTES), content=_NOTES
        )
    )
