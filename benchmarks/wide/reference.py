"""The groups that are timed on the reference product. Each request is sent once by each person."""

import itertools
from collections.abc import Iterable, Iterator
from urllib.parse import urlencode

from benchmarks.load import http
from benchmarks.wide.history import SUBJECT_WITH_UNKNOWN
from benchmarks.wide.requests import ACCEPTED, ISSUES, TASK_ID, bearer, poll, tool, tool_as_task, visit
from benchmarks.wide.rows import Rows, send
from benchmarks.wide.site import Site
from benchmarks.wide.tracker import AUTHORIZATION, CLIENT, VERIFIER, Person

APPROVAL_ID = r"apr_\w{32}"
_ISSUE = "Export drops the last row"
_CHORES = {15: "recovery and read-back", 600: "pruning the ledger and audit", 3600: "pruning tokens and consents"}
# Each page, with words that only it has.
_PAGES = {
    "approvals": ("approvals", "<h1>Approvals"),
    "activity": ("activity", "Older"),
    "activity, searched for a rare word": ("activity?text=zebra", "Nothing matches"),
    "connections": ("connections", "Bench"),
    "destinations": ("destinations", "<h1>Destinations"),
    "consent": (f"oauth/authorize?{AUTHORIZATION}", "Bench"),
    "sign-out": ("sign-out", "Sign out.*<form"),
}
_ADMINS_PAGES = {
    "oversight": ("oversight", "Bench"),
    "oversight's activity": ("oversight/activity", "Older"),
    "oversight's operations": ("oversight/operations", r"op_\w{32}"),
}
# Few people are admins, or have a long list to decide on.
_FEW = 16
_serial = itertools.count()


async def calls(site: Site, rows: Rows) -> None:
    server, people, one = await site.tracker(), await site.people(), f"{ISSUES}/1"
    rows.keep("start-up", site.start_up)
    for _ in rows.rounds:
        reads = {
            "REST read, ungoverned": (http("GET", one, bearer(p.session)) for p in people),
            "REST read, governed": (http("GET", one, bearer(p.token)) for p in people),
            "named tool, read": (tool(p.token, "get_issue", org="acme", number=1) for p in people),
            "`call_api`, read": (tool(p.token, "call_api", method="GET", path=one) for p in people),
        }
        for name, requests in reads.items():
            await rows.time(name, server, requests, _ISSUE)
        await rows.time("REST write, ungoverned", server, (_new_issue(p.session) for p in people), "New ")
        await rows.time("REST write, governed", server, (_new_issue(p.token) for p in people), "New ")
        await rows.time("`call_api`, write", server, map(_new_issue_by_tool, people), '"status":"verified"')


async def approvals(site: Site, rows: Rows) -> None:
    server, people = await site.tracker(), await site.people()
    for _ in rows.rounds:
        deletions = await _deletions(site)
        asks = (tool(p.token, "call_api", **call) for p, call in deletions)
        ids = await rows.step("ask", server, asks, APPROVAL_ID)
        await rows.time("its page", server, _pages_of(ids, people), "New .*/approve")
        await rows.step("approve", server, _approvals_of(ids, people), "approved")
        await rows.step("use", server, _uses_of(ids, deletions), ACCEPTED)


async def second_approver(site: Site, rows: Rows) -> None:
    """A large group needs the approval of another member, whom the product must confirm."""
    server, people = await site.tracker(), await site.people()
    colleagues = people[1:] + people[:1]
    group = {"people": [f"reader{n}@example.com" for n in range(6)]}
    for _ in rows.rounds:
        changes = [
            (p, {"method": "PUT", "path": f"/v1/orgs/acme/groups/g{next(_serial)}", "body": group}) for p in people
        ]
        asks = (tool(p.token, "call_api", **call) for p, call in changes)
        ids = await rows.step("ask", server, asks, APPROVAL_ID)
        lists = (visit(bearer(p.session), "approvals") for p in colleagues[:_FEW])
        await rows.time(f"the list, with {len(ids)} waiting", server, lists, ids[-1])
        await rows.time("its page", server, _pages_of(ids, colleagues), "reader5.*/approve")
        await rows.step("approve", server, _approvals_of(ids, colleagues), "approved")
        await rows.step("use", server, _uses_of(ids, changes), ACCEPTED)


async def tasks(site: Site, rows: Rows) -> None:
    server, people = await site.tracker(), await site.people()
    for _ in rows.rounds:
        asks = [tool_as_task(p.token, "call_api", **call) for p, call in await _deletions(site)]
        made = await rows.step("ask for approval", server, asks, TASK_ID)
        polls = [poll(p.token, task) for p, task in zip(people, made, strict=True)]
        ids = await rows.step("poll while it waits", server, polls, APPROVAL_ID)
        await send(server, _approvals_of(ids, people), "approved")
        await rows.step("the poll that resumes it", server, polls, ACCEPTED)
        await rows.time("poll for its kept result", server, polls, ACCEPTED)


async def console(site: Site, rows: Rows) -> None:
    server, people = await site.tracker(), await site.people()
    _, written = await send(server, map(_new_issue_by_tool, people), r"op_\w{32}")
    [unsure] = [bearer(p.session) for p in people if p.subject == SUBJECT_WITH_UNKNOWN]
    _, [unknown] = await send(server, [visit(unsure, "operations")], r"op_\w{32}")
    for _ in rows.rounds:
        for name, (page, wanted) in _PAGES.items():
            await rows.time(name, server, (visit(bearer(p.session), page) for p in people), wanted)
        records = (visit(bearer(p.session), f"operations/{id}/records") for p, id in zip(people, written, strict=True))
        await rows.time("an operation", server, records, "New ")
        sure = (visit(bearer(p.session), "operations") for p in people if p.subject != SUBJECT_WITH_UNKNOWN)
        await rows.time("rulings, with none to make", server, sure, "<h1>Rulings")
        await rows.time("rulings, with 10 or 100 to make", server, [visit(unsure, "operations")] * _FEW, unknown)
        rulings = [visit(unsure, f"operations/{unknown}/ruling?happened=true")] * _FEW
        await rows.time("a ruling", server, rulings, f"{unknown}/ruling")
        for name, (page, wanted) in _ADMINS_PAGES.items():
            await rows.time(name, server, (visit(bearer(p.session), page) for p in people[:_FEW]), wanted)


async def oauth(site: Site, rows: Rows) -> None:
    server, people, wanted = await site.tracker(), await site.people(), r'"refresh_token":"([^"]+)'
    codes = (_grant(grant_type="authorization_code", code=p.code, code_verifier=VERIFIER) for p in people)
    tokens = await rows.step("redeem a code", server, codes, wanted)
    for _ in rows.rounds:
        refreshes = (_grant(grant_type="refresh_token", refresh_token=token) for token in tokens)
        tokens = await rows.step("refresh", server, refreshes, wanted)


async def hub(site: Site, rows: Rows) -> None:
    server, people = await site.tracker(), await site.people()
    await rows.once("first search", server, tool(people[0].token, "search_api", query="weather"), b"hub__tool_")
    for _ in rows.rounds:
        for name, query in (("a word of a few tools", "issue"), ("a word of every tool", "weather issue")):
            searches = (tool(p.token, "search_api", query=query) for p in people)
            await rows.time(f"`search_api`, {name}", server, searches, "inputSchema")
        await rows.time(
            "call", server, (tool(p.token, "hub__tool_7", id=f"n{next(_serial)}") for p in people), ACCEPTED
        )


async def chores(site: Site, rows: Rows) -> None:
    for period, name in _CHORES.items():
        await rows.once(
            f"{name}, every {period:,} s", await site.tracker(), http("GET", f"/chores/{period}", {}), b"done"
        )


def _new_issue(token: str) -> bytes:
    return http("POST", ISSUES, bearer(token), {"title": f"New {next(_serial)}"})


def _new_issue_by_tool(person: Person) -> bytes:
    return tool(person.token, "call_api", method="POST", path=ISSUES, body={"title": f"New {next(_serial)}"})


async def _deletions(site: Site) -> list[tuple[Person, dict[str, str]]]:
    """Makes an issue for each person, and gives the arguments by which `call_api` deletes it."""
    people = await site.people()
    _, numbers = await send(await site.tracker(), (_new_issue(p.session) for p in people), r'"number":(\d+)')
    return [(p, {"method": "DELETE", "path": f"{ISSUES}/{n}"}) for p, n in zip(people, numbers, strict=True)]


def _pages_of(ids: list[str], people: list[Person]) -> Iterator[bytes]:
    for id, person in zip(ids, people, strict=True):
        yield visit(bearer(person.session), f"approvals/{id}")


def _approvals_of(ids: list[str], people: list[Person]) -> Iterator[bytes]:
    for id, person in zip(ids, people, strict=True):
        yield http("POST", f"/v1/broker/approvals/{id}/approve", bearer(person.session))


def _uses_of(ids: list[str], asked: Iterable[tuple[Person, dict]]) -> Iterator[bytes]:
    for id, (person, call) in zip(ids, asked, strict=True):
        yield tool(person.token, "call_api", **call, approval_id=id)


def _grant(**fields: str) -> bytes:
    form = urlencode({"client_id": CLIENT, **fields}).encode()
    return http("POST", "/v1/broker/oauth/token", {"content-type": "application/x-www-form-urlencoded"}, form)


GROUPS = {
    "tracker": calls,
    "approval": approvals,
    "second approver": second_approver,
    "task": tasks,
    "console": console,
    "OAuth": oauth,
    "hub": hub,
    "chores": chores,
}
