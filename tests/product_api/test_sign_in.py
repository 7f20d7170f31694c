import pytest

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("database", ["sqlite"], indirect=True)]


async def log_in(tracker, headers=None, **form):
    return await tracker.http.post("/login", data=tracker.demo.info["sign_in"] | form, headers=headers)


async def test_a_session_works_as_cookie_and_bearer_until_sign_out(tracker):
    assert (await tracker.http.get("/")).headers["location"] == "/login"
    response = await log_in(tracker)
    token = tracker.tokens["browser"] = response.cookies["session"]
    assert "HttpOnly" in response.headers["set-cookie"] and "SameSite=lax" in response.headers["set-cookie"]
    assert 'href="/v1/broker/"' in (await tracker.http.get("/")).text
    assert (await tracker("GET /v1/me", by="browser")).json()["email"] == "owner@example.com"
    assert token not in str(tracker.sql("SELECT * FROM sessions"))
    assert (await tracker.http.get("/v1/me", headers={"authorization": "Basic eDp5"})).status_code == 401

    await tracker.http.post("/logout")
    assert "session" not in tracker.http.cookies
    assert (await tracker("GET /v1/me", by="browser")).status_code == 401


async def test_a_session_expires(tracker):
    tracker.sql("UPDATE sessions SET expires_at = '2000-01-01 00:00:00.000000'")
    assert (await tracker("GET /v1/me")).status_code == 401


async def test_next_never_leaves_the_site(tracker):
    page = "/v1/broker/approvals/1?back=https://example.com/"
    for target, expected in {
        page: page,
        tracker.demo.info["url"] + page: page,
        tracker.demo.info["url"] + "@example.com/": "/",
        tracker.demo.info["url"] + "//example.com/": "/",
        **dict.fromkeys(["https://example.com/", "//example.com", "/\\example.com", "/\t/example.com", "data:,"], "/"),
    }.items():
        assert (await log_in(tracker, next=target)).headers["location"] == expected, target


async def test_wrong_passwords_get_no_session_and_are_slowed(tracker):
    assert (await log_in(tracker, email="nobody@example.com")).status_code == 401
    assert (await log_in(tracker, email="<b>")).status_code == 422
    assert [(await log_in(tracker, password="wrong")).status_code for _ in range(11)] == [401] * 10 + [429]
    assert (await log_in(tracker)).status_code == 429
    assert not tracker.http.cookies


async def test_another_site_can_neither_sign_in_nor_write(tracker):
    foreign = [
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
        {"origin": "http://127.0.0.1:9"},
        {"origin": "null"},
    ]
    for headers in foreign:
        assert (await log_in(tracker, headers)).status_code == 403 and not tracker.http.cookies
    await log_in(tracker, {"origin": tracker.demo.info["url"]})
    for headers in foreign:
        for route in ["DELETE issues/1", "POST /logout"]:
            assert (await tracker(route, by="cookie", headers=headers)).status_code == 403
    assert (await tracker("DELETE issues/1", by="cookie", headers={"sec-fetch-site": "same-origin"})).status_code == 204


async def test_a_new_password_ends_the_other_sessions(tracker):
    old = tracker.demo.info["sign_in"]
    new = {"email": "chief@example.com", "password": "a longer password"}
    assert (await tracker("PATCH /v1/me", {"email": "member@example.com"})).status_code == 409
    assert (await tracker("PATCH /v1/me", new)).status_code == 200
    assert [(await tracker("GET /v1/me", by=by)).status_code for by in ["owner in person", "interactive"]] == [200, 401]
    assert (await tracker("POST /v1/sessions", old | {"email": new["email"]}, "nobody")).status_code == 401
    tracker.tokens["new"] = (await tracker("POST /v1/sessions", new, "nobody")).json()["token"]
    assert (await tracker("GET /v1/me", by="new")).json()["email"] == new["email"]


async def test_a_name_is_shown_as_text(tracker):
    await tracker("PATCH /v1/me", {"display_name": "<script>"})
    assert "<script>" not in (page := (await tracker("GET /")).text) and "&lt;script&gt;" in page
