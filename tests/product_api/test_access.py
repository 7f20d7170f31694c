"""The handlers' own checks, met by people in person, so that no rule of the broker's stands in for them."""

import pytest

from product_api.models import Row

pytestmark = pytest.mark.slow

MESSAGE = {"to": ["team"], "subject": "Hi", "body": "Hello"}
# In an order that lets each succeed.
ROUTES = [
    ("viewer", "GET /v1/orgs/acme", None),
    ("viewer", "GET members", None),
    ("viewer", "GET issues", None),
    ("viewer", "GET issues/1", None),
    ("viewer", "POST search", {"query": "row"}),
    ("viewer", "GET issues/1/comments", None),
    ("viewer", "GET attachments", None),
    ("viewer", "GET attachments/notes.txt", None),
    ("viewer", "GET attachments/notes.txt/versions", None),
    ("viewer", "GET groups", None),
    ("viewer", "GET groups/team", None),
    ("viewer", "GET messages", None),
    ("member", "POST issues", {"title": "New"}),
    ("member", "PATCH issues/1", {"state": "closed"}),
    ("member", "POST issues/1/comments", {"body": "Hi"}),
    ("member", "DELETE issues/1/comments/1", None),
    ("member", "DELETE issues/1", None),
    ("member", "POST attachments", {"name": "a.txt", "content": "a"}),
    ("member", "POST messages/preview", MESSAGE),
    ("member", "POST messages", MESSAGE),
    ("member", "PUT groups/team", {"people": ["a@example.com"]}),
    ("member", "DELETE groups/team", None),
    ("owner", "GET export", None),
    ("owner", "PUT members/guest@example.com", {"role": "member"}),
    ("owner", "DELETE members/guest@example.com", None),
    ("owner", "DELETE /v1/orgs/acme", None),
]
BELOW = {"viewer": [], "member": ["viewer"], "owner": ["viewer", "member"]}


def everything(tracker):
    return {name: tracker.sql(f"SELECT * FROM {name}") for name in Row.metadata.tables}, len(tracker.mailbox)


async def test_each_route_needs_its_role_and_a_refusal_changes_nothing(tracker):
    paths = (await tracker("GET /v1/openapi.json")).json()["paths"]
    tags = [each["tags"] for path, methods in paths.items() if "{org}" in path for each in methods.values()]
    # test_shipping.py has the others.
    assert len(ROUTES) == len([each for each in tags if each not in (["shipping"], ["destinations"])])
    tracker.sql("INSERT INTO users (email, display_name, password_hash) VALUES ('guest@example.com', 'Guest', '')")
    for role, route, body in ROUTES:
        before = everything(tracker)
        for person, status in [("nobody", 401), ("outsider", 404), *((low, 403) for low in BELOW[role])]:
            assert (await tracker(route, body, f"{person} in person")).status_code == status, (route, person)
        assert everything(tracker) == before, route
        assert (await tracker(route, body, f"{role} in person")).is_success, route
    assert tracker.sql("SELECT count(*) FROM issues") == [(1,)]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
async def test_an_object_is_found_only_under_its_own_organization(tracker):
    await tracker("POST issues", {"title": "Second"})
    await tracker("POST messages", MESSAGE)
    before = everything(tracker)
    for method, path, body in [
        ("GET", "issues/2", None),
        ("DELETE", "issues/1/comments/1", None),
        ("GET", "attachments/notes.txt", None),
        ("DELETE", "groups/team", None),
        ("DELETE", "members/member@example.com", None),
        ("POST", "messages", MESSAGE),
        ("POST", "messages", MESSAGE | {"to": ["a@example.com"], "attachments": ["notes.txt"]}),
    ]:
        assert (await tracker(f"{method} /v1/orgs/globex/{path}", body, "outsider in person")).status_code == 404, path
    for path in ["issues/1/comments", "attachments", "groups", "messages", "issues?label=bug"]:
        assert (await tracker(f"GET /v1/orgs/globex/{path}", by="outsider in person")).json()["items"] == []
    assert everything(tracker) == before


async def test_a_lowered_role_a_removal_and_a_deleted_user_hold_from_the_next_call(tracker):
    assert (await tracker("PUT members/owner@example.com", {"role": "member"})).status_code == 409
    assert (await tracker("DELETE members/owner@example.com")).status_code == 409
    await tracker("PUT members/member@example.com", {"role": "owner"})
    await tracker("PATCH issues/1", {"assignee": "owner@example.com"})

    await tracker("PUT members/owner@example.com", {"role": "viewer"}, "member in person")
    assert (await tracker("POST issues", {"title": "New"}, "owner")).status_code == 403
    await tracker("DELETE members/owner@example.com", by="member in person")
    assert (await tracker("GET issues/1", by="owner")).status_code == 404
    assert tracker.sql("SELECT assignee_id FROM issues") == [(None,), (None,)]
    tracker.sql("DELETE FROM users WHERE email = 'owner@example.com'")
    assert [(await tracker(route, by="owner")).status_code for route in ["GET issues/1", "GET /v1/me"]] == [401, 401]


async def test_a_member_cannot_delete_the_comment_of_another(tracker):
    id = (await tracker("POST issues/1/comments", {"body": "Mine"})).json()["id"]
    assert (await tracker(f"DELETE issues/1/comments/{id}", by="member in person")).status_code == 403
    assert len((await tracker("GET issues/1/comments")).json()["items"]) == 2


async def test_whoever_creates_an_organization_owns_it(tracker):
    new = {"slug": "initech", "name": "Initech"}
    assert [(await tracker("POST /v1/orgs", new, "viewer in person")).status_code for _ in range(2)] == [201, 409]
    mine = (await tracker("GET /v1/orgs", by="viewer in person")).json()["items"]
    assert [(org["slug"], org["role"]) for org in mine] == [("acme", "viewer"), ("initech", "owner")]


async def test_bad_input_is_refused_and_never_a_server_error(tracker):
    before, huge = everything(tracker), 2**31
    for route, content in [
        (f"GET issues/{huge}", None),
        (f"GET issues?page={huge}", None),
        (f"GET attachments/notes.txt?version={huge}", None),
        (f"DELETE issues/1/comments/{huge}", None),
        ("GET issues?label=%00", None),
        ("GET issues?run_key=%00", None),
        ("GET issues?stat=open", None),
        ("GET /v1/orgs/a%00/issues", None),
        ("GET attachments/a%00", None),
        ("POST issues", r'{"title": "a\u0000"}'),
        ("POST issues", r'{"title": "a", "body": "\u0000"}'),
        ("POST issues", r'{"title": "a", "body": "\ud800"}'),
        ("POST issues", r'{"title": "a", "\ud800": 1}'),
        ("POST issues", '{"title": NaN}'),
        ("POST issues", '{"title": "a", "assignee": "outsider@example.com"}'),
        ("POST issues", '{"title": "%s"}' % ("a" * 201)),
        ("POST issues", '{"title": "a"%s}' % (" " * 9_000_000)),
        ("POST issues", "[" * 100_000),
        ("POST search", r'{"query": "\u0000"}'),
        ("POST attachments", r'{"name": "a", "content": "\ud800"}'),
        ("POST attachments", '{"name": "a", "content": "?", "encoding": "base64"}'),
        ("POST attachments", '{"name": "../a", "content": ""}'),
        ("POST attachments", '{"name": "a", "content": "%s"}' % ("a" * 6_000_000)),
        ("POST messages", r'{"to": ["team"], "subject": "a\r\nBcc: spy@example.com", "body": ""}'),
        ("POST messages", r'{"to": ["team"], "subject": "a\u001b", "body": ""}'),
        ("POST messages", '{"to": ["a@example.com,spy@example.com"], "subject": "a", "body": ""}'),
        ("POST /v1/sessions", r'{"email": "owner@example.com", "password": "\ud800"}'),
    ]:
        response = await tracker(route, content=content, headers={"content-type": "application/json"})
        assert response.status_code in (400, 413, 422), (route, content and content[:60])
    assert everything(tracker) == before
