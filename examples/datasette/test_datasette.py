import json

import pytest
from datasette.app import Datasette

SECRET, SALARY = "the secret of this test", "98765"
LEAK = f"(select amount from salaries) = {SALARY}"


@pytest.fixture(scope="module")
def site(example):
    example.environment["DATASETTE_SECRET"] = SECRET
    for statement in (example.folder / "work.sql").read_text().splitlines():
        example.sql("work.db", statement)
    example.serve("app:app")
    example.alice, example.mallory = (token(example, name) for name in ("alice", "mallory"))
    cookie = Datasette(secret=SECRET).client.actor_cookie({"id": "alice"})
    example.in_person = {"cookie": f"ds_actor={cookie}", "sec-fetch-site": "same-origin"}
    return example


def token(site, *arguments):
    return "Bearer " + site.run("datasette", "create-token", *arguments)


def titles(site):
    return [title for (title,) in site.sql("work.db", "SELECT title FROM tasks")]


async def test_an_assistant_finds_reads_and_writes_tasks(site):
    async with site.assistant(site.alice) as alice:
        assert "add_task" in [tool.name for tool in (await alice.client.list_tools()).tools]
        await alice.call("add_task", row={"id": 10, "title": "Hire a band"})
        found = json.loads((await alice.call("search_api", query="change a row"))["text"])["results"][0]
        path = found["path"].format(database="work", table="tasks", pk=10)
        await alice.api(found["method"], path, body={"update": {"state": "done"}})
        listed = await alice.call("list_tasks", state="done")
    assert site.sql("work.db", "SELECT title, state FROM tasks WHERE id = 10") == [("Hire a band", "done")]
    assert [row["title"] for row in json.loads(listed["text"])["rows"]] == ["Hire a band"]


async def test_datasettes_own_permissions_and_token_restrictions_hold(site):
    for authorization in site.mallory, token(site, "alice", "--all", "view-table", "--all", "view-instance"):
        async with site.assistant(authorization) as assistant:
            assert (await assistant.call("add_task", row={"title": "Slipped in"}))["http_status"] == 403
    assert "Slipped in" not in titles(site)


async def test_a_delete_waits_for_the_persons_cookie(site):
    async with site.assistant(site.alice) as alice:
        approval = (await alice.call("delete_task", pk="2"))["approval_id"]
        approve = f"/broker/approvals/{approval}/approve"
        assert site.http.post(approve, headers={"authorization": site.alice}).status_code == 403
        await alice.call("delete_task", pk="2", approval_id=approval)
        assert "Order the badges" in titles(site)
        assert site.http.post(approve, headers=site.in_person).is_success
        await alice.call("delete_task", pk="2", approval_id=approval)
    assert "Order the badges" not in titles(site)


@pytest.mark.parametrize(
    ("path", "query", "shows", "code"),
    [
        ("/-/config.json", {}, "salaries", "unlisted_route"),
        ("/work/-/query.json", {"sql": "select * from salaries"}, SALARY, "unlisted_route"),
        ("/work/salaries.json", {}, SALARY, "argument_denied"),
        ("/work/tasks.json", {"_where": LEAK}, "Book the venue", "argument_denied"),
        ("/work/tasks.csv", {"_where": LEAK}, "Book the venue", "unlisted_route"),
        ("/work.db", {}, None, "unlisted_route"),
    ],
)
async def test_what_the_person_can_read_beyond_the_tasks_is_closed_to_their_token(site, path, query, shows, code):
    if shows:
        assert shows in site.http.get(path, params=query, headers=site.in_person).text
    direct = site.http.get(path, params=query, headers={"authorization": site.alice})
    assert (direct.status_code, direct.json()["code"]) == (403, code)
    async with site.assistant(site.alice) as alice:
        result = await alice.api("GET", path, query=query)
    assert (result["status"], result["effects"]) == ("refused", "not_started")


@pytest.mark.parametrize("target", ["/%2D/config.json", "/work/tasks.json?%5Fwhere=1", "/work/~73alaries.json"])
def test_another_spelling_opens_nothing(site, target):
    answer = site.http.get("/", headers={"authorization": site.alice}, extensions={"target": target.encode()})
    assert answer.json()["effects"] == "not_started"


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/work/tasks/-/drop", {"confirm": True}),
        ("/work/tasks/-/insert", {"row": {"id": 1, "title": "Overwritten"}, "replace": True}),
        ("/work/tasks/1/-/update", {"update": {"added": 1}, "alter": True}),
    ],
)
async def test_a_token_cannot_drop_overwrite_or_alter(site, path, body):
    before = site.sql("work.db", "SELECT * FROM tasks")
    assert site.http.post(path, json=body, headers={"authorization": site.alice}).json()["effects"] == "not_started"
    async with site.assistant(site.alice) as alice:
        assert (await alice.api("POST", path, body=body))["effects"] == "not_started"
    assert site.sql("work.db", "SELECT * FROM tasks") == before
