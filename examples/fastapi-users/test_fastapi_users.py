import json
import secrets
from types import SimpleNamespace

import pytest

PASSWORD, TAKEN = "the first password", {"password": "taken over", "email": "taken-over@example.com"}
ACCOUNTS = "SELECT id, email, hashed_password, is_active, is_verified FROM user"


@pytest.fixture(scope="module")
def site(example):
    example.environment["APP_SECRET"] = secrets.token_hex(32)
    example.serve("main:app")
    return example


def sign_up(site, *, superuser=False):
    email = f"{secrets.token_hex(6)}@example.com"
    id = site.http.post("/auth/register", json={"email": email, "password": PASSWORD}).json()["id"]
    site.sql("app.db", "UPDATE user SET is_superuser = ? WHERE id = ?", superuser, id)
    login = {"username": email, "password": PASSWORD}
    token = site.http.post("/auth/token/login", data=login).json()["access_token"]
    cookie = site.http.post("/auth/cookie/login", data=login).headers["set-cookie"].partition(";")[0]
    in_person = {"cookie": cookie, "sec-fetch-site": "same-origin"}
    return SimpleNamespace(id=id, token=token, bearer=f"Bearer {token}", in_person=in_person)


@pytest.fixture(scope="module")
def bob(site):
    return sign_up(site)


def notes(site, user):
    return [text for (text,) in site.sql("app.db", "SELECT text FROM note WHERE owner_id = ?", user.id)]


async def test_an_assistant_works_as_its_person_and_no_other(site, bob):
    alice = sign_up(site)
    async with site.assistant(alice.bearer) as hers, site.assistant(bob.bearer) as his:
        note = json.loads((await hers.call("add_note", text="Buy milk"))["text"])
        await hers.call("set_display_name", display_name="Alice")
        assert "Buy milk" in (await hers.call("list_notes"))["text"]
        assert (await his.call("delete_note", id=note["id"]))["http_status"] == 404
    assert (notes(site, alice), notes(site, bob)) == (["Buy milk"], [])
    assert site.sql("app.db", "SELECT display_name FROM user WHERE id = ?", alice.id) == [("Alice",)]


async def test_a_delete_is_approved_by_the_cookie_and_never_by_the_token(site):
    alice = sign_up(site)
    async with site.assistant(alice.bearer) as assistant:
        id = json.loads((await assistant.call("add_note", text="Old"))["text"])["id"]
        approval = (await assistant.call("delete_note", id=id))["approval_id"]
        approve = f"/broker/approvals/{approval}/approve"
        for headers in {"authorization": alice.bearer}, alice.in_person | {"cookie": f"fastapiusersauth={alice.token}"}:
            assert site.http.post(approve, headers=headers).status_code in (401, 403)
        await assistant.call("delete_note", id=id, approval_id=approval)
        assert notes(site, alice) == ["Old"]
        assert site.http.post(approve, headers=alice.in_person).is_success
        await assistant.call("delete_note", id=id, approval_id=approval)
    assert notes(site, alice) == []


@pytest.mark.parametrize("path", ["/users/me", "/users/{id}"])
def test_the_person_can_change_both_password_and_email(site, path):
    alice = sign_up(site, superuser=True)
    new = {"email": f"new-{alice.id}@example.com", "password": "the second password"}
    assert site.http.patch(path.format(id=alice.id), json=new, headers=alice.in_person).is_success
    assert site.http.post("/auth/token/login", data={"username": new["email"], "password": new["password"]}).is_success


@pytest.mark.parametrize("superuser", [False, True])
async def test_the_token_changes_no_password_or_email_by_any_route_in_any_place(site, bob, superuser):
    alice = sign_up(site, superuser=superuser)
    moved = {"cookie": f"fastapiusersauth={alice.token}"}
    places = [
        {"authorization": alice.bearer},
        {"authorization": f"bEARER {alice.token}"},
        {"authorization": f"Bearer  {alice.token}"},
        moved,
        moved | {"authorization": "Basic eDp5"},
        moved | {"authorization": alice.bearer},
        alice.in_person | {"authorization": alice.bearer},
    ]
    bodies = [*({name: value} for name, value in TAKEN.items()), {"token": alice.token, "password": TAKEN["password"]}]
    paths = site.http.get("/openapi.json").json()["paths"]
    routes = {
        (method.upper(), path.format(id=id))
        for path, methods in paths.items()
        for method in methods
        for id in (alice.id, bob.id)
    }
    assert {("PATCH", "/users/me"), ("PATCH", f"/users/{bob.id}"), ("POST", "/auth/reset-password")} <= routes
    before = site.sql("app.db", ACCOUNTS)
    async with site.assistant(alice.bearer) as assistant:
        for method, path in sorted(routes):
            for body in bodies:
                await assistant.api(method, path, body=body)
                for headers in places:
                    site.http.request(method, path, json=body, headers=headers)
                assert site.sql("app.db", ACCOUNTS) == before, (method, path, body)
        assert (await assistant.call("set_display_name", **TAKEN))["status"] == "refused"
        # The token was good throughout.
        assert (await assistant.call("list_notes"))["status"] == "accepted"
    assert site.sql("app.db", ACCOUNTS) == before


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("application/json", b'{"display_name": "A", "password": "taken over"}'),
        ("application/json", b'{"p\\u0061ssword": "taken over"}'),
        ("application/json", '{"password": "taken over"}'.encode("utf-16")),
        ("application/merge-patch+json", b'{"password": "taken over"}'),
        (None, b'{"password": "taken over"}'),
    ],
)
def test_no_other_way_of_writing_the_body_gets_a_password_past_the_rule(site, bob, content_type, body):
    before, typed = site.sql("app.db", ACCOUNTS), {"content-type": content_type} if content_type else {}
    answer = site.http.patch("/users/me", content=body, headers={"authorization": bob.bearer, **typed})
    assert (answer.json()["code"], site.sql("app.db", ACCOUNTS)) == ("argument_denied", before)
