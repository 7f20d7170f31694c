import asyncio
import base64

import pytest

pytestmark = pytest.mark.slow


async def numbers(tracker, route, body=None, **options):
    return [issue["number"] for issue in (await tracker(route, body, **options)).json()["items"]]


async def test_numbers_are_unique_under_concurrency_and_never_reused(tracker):
    made = await asyncio.gather(*(tracker("POST issues", {"title": f"Issue {n}"}) for n in range(50)))
    assert sorted(response.json()["number"] for response in made) == list(range(2, 52))
    await tracker("DELETE issues/51")
    assert (await tracker("POST issues", {"title": "Next"})).json()["number"] == 52


async def test_filters_search_and_paging(tracker):
    await tracker("POST issues", {"title": "Slow", "labels": ["bug", "speed", "bug"], "assignee": "Member@example.com"})
    await tracker("POST issues", {"title": "Docs", "body": "100% slow"}, headers={"idempotency-key": "k"})
    await tracker("PATCH issues/1", {"state": "closed"})
    for query, expected in {
        "state=open": [3, 2],
        "label=bug": [2, 1],
        "label=bug&label=speed": [2],
        "assignee=member@example.com": [2],
        "run_key=k": [3],
        "per_page=2": [3, 2],
        "per_page=2&page=2": [1],
    }.items():
        assert await numbers(tracker, f"GET issues?{query}") == expected, query
    for words, expected in {"SLOW": [3, 2], "slow docs": [3], "%": [3], "certificate": []}.items():
        assert await numbers(tracker, "POST search", {"query": words}) == expected, words
    assert [(await tracker(f"GET issues?per_page={size}")).json()["next_page"] for size in (2, 3)] == [2, None]
    assert await numbers(tracker, "GET issues?run_key=k", by="member in person") == []


async def test_a_change_leaves_the_other_fields_alone(tracker):
    before = (await tracker("PATCH issues/1", {"assignee": "viewer@example.com"})).json()
    await tracker("PATCH issues/1", {"labels": ["bug", "csv"]})
    after = (await tracker("GET issues/1")).json()
    assert {name for name in after if after[name] != before[name]} == {"labels", "updated_at"}
    assert (await tracker("PATCH issues/1", {"assignee": None})).json()["assignee"] is None


async def test_of_several_changes_to_one_revision_only_one_wins(tracker):
    seen = {"if-match": (await tracker("GET issues/1")).headers["etag"]}
    changes = await asyncio.gather(*(tracker("PATCH issues/1", {"title": str(n)}, headers=seen) for n in range(8)))
    assert sorted(change.status_code for change in changes) == [200] + [412] * 7
    assert (await tracker("DELETE issues/1", headers=seen)).status_code == 412
    assert (await tracker("GET issues/1")).json() in [change.json() for change in changes]


async def test_attachments_keep_their_versions_and_never_run_in_a_browser(tracker):
    png = b"\x89PNG\r\n\x1a\n\x00"
    image = {"content": base64.b64encode(png).decode(), "encoding": "base64", "content_type": "image/png"}
    await tracker("POST attachments", {"name": 'é "x"', **image})
    await tracker("POST attachments", {"name": 'é "x"', "content": "<script/>", "content_type": "image/svg+xml"})

    first, latest = [await tracker(f'GET attachments/é "x"{query}') for query in ["?version=1", ""]]
    assert (first.content, first.headers["content-type"]) == (png, "image/png")
    assert (latest.text, latest.headers["content-type"]) == ("<script/>", "application/octet-stream")
    assert latest.headers["content-disposition"] == "attachment; filename*=UTF-8''%C3%A9%20%22x%22"
    listed = (await tracker("GET attachments")).json()["items"]
    assert {file["name"]: file["version"] for file in listed} == {"notes.txt": 1, 'é "x"': 2} and len(listed) == 2
