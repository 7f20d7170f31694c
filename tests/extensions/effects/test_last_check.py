"""An effect's last check asks the product again."""

from textwrap import dedent

import pytest
from fastapi import HTTPException, Request

from broker import Effect, Refusal
from tests.support import bearer
from tests.ways import approve, send

pytestmark = pytest.mark.slow

PATH = "/v1/teams/red/deployments"
TEAM, PREVIEW = "GET /v1/teams/{team}", "POST /v1/teams/{team}/deployments/preview"


@pytest.fixture
async def start(bench, targets, mount, settings, store):
    members = bench.members = {"alice"}

    def member(team: str):
        if "alice" not in members:
            raise HTTPException(403)
        return {"team": team}

    async def effect_of(team, request):
        member(team)
        return Effect("deploy", "there", await request.json())

    bench.app.get("/v1/teams/{team}")(member)

    @bench.app.post("/v1/teams/{team}/deployments/preview")
    async def preview(team: str, request: Request):
        return await bench.effects.preview(request, await effect_of(team, request))

    @bench.app.post("/v1/teams/{team}/deployments")
    async def deploy(team: str, request: Request, regret: str = ""):
        receipt = await bench.effects.perform(request, await effect_of(team, request))
        if regret:
            raise Refusal("closed", "Nothing was done.")
        return receipt

    async def started(rule):
        routes = f"{TEAM}: {{}}\n{PREVIEW}: {{base: read}}\nPOST /v1/teams/{{team}}/deployments: {{{rule}}}"
        bench.use(await mount(bench.app, routes, "", settings, database=store))
        await bench.name("deploy", targets.url, permit=False)
        await bench.permit(count=1)
        return {"environment": "staging", "artifact": await bench.upload(b"release")}

    return started


@pytest.mark.parametrize("way", ["call_api", "python", "rest"])
@pytest.mark.parametrize("rule", ["", f'check: "{TEAM}"', f'approval: {{terms: "{PREVIEW}"}}'])
async def test_a_member_who_is_removed_while_it_is_prepared_sends_nothing(start, bench, targets, way, rule):
    release, id = await start(rule), None
    if "approval" in rule:
        id = await approve(bench.wire, await send(bench.wire, way, "POST", PATH, release))
    bench.stall("deploy", bench.members.clear)
    refused = await send(bench.wire, way, "POST", PATH, release, approval=id)
    assert (refused.verdict, targets.front.requests) == (("refused", "not_started", "access_lost"), [])
    bench.members.add("alice")
    await send(bench.wire, way, "POST", PATH, release, approval=id)
    assert len(targets.deployments) == 1, "the permit's one use and the approval were unspent"


@pytest.mark.parametrize("token", ["alice_in_person", "writer"])
async def test_a_person_and_a_token_that_cannot_read_are_asked_about_too(start, bench, targets, callers, token):
    release = await start("")
    callers["writer"] = type(callers["alice"])(subject="alice", abilities=["write"], delegated=True)
    bench.stall("deploy", bench.members.clear)
    refused = await bench.http.post(PATH, json=release, headers=bearer(token))
    assert (refused.json()["code"], targets.front.requests) == ("access_lost", [])


async def test_a_refusal_after_the_effect_does_not_say_that_nothing_happened(start, bench, targets):
    release = await start("")
    result = await bench.wire.api("POST", PATH, body=release, query={"regret": "1"})
    assert (result.outcome["effects"], len(targets.deployments)) == ("completed", 1)


async def test_a_suspension_after_the_handler_has_started_sends_nothing(bench, targets):
    await bench.name("deploy", targets.url)
    release = {"environment": "staging", "artifact": await bench.upload(b"release")}
    bench.in_handler = lambda: bench.broker.services.suspensions.suspend(None, tenant=None)
    refused = await bench.run("deploy", release)
    assert (refused.verdict, targets.front.requests) == (("refused", "not_started", "suspended"), [])


@pytest.fixture
async def builds(bench, targets, mount, settings, store):
    """A product that has builds only on the branch `dev`, and whose GET of a release finds nothing until it is made."""
    bench.members = {"alice"}

    @bench.app.get("/v1/teams/{team}")
    def member(team: str):
        if "alice" not in bench.members:
            raise HTTPException(403)

    @bench.app.get("/v1/teams/{team}/release")
    def released(team: str):
        raise HTTPException(404)

    @bench.app.get("/v1/teams/{team}/build")
    def build(team: str, ref: str = "main"):
        member(team)
        if ref != "dev":
            raise HTTPException(404)

    @bench.app.post("/v1/teams/{team}/allowed")
    def allowed(team: str, body: dict):
        member(team)

    @bench.app.post("/v1/teams/{team}/release")
    @bench.app.post("/v1/teams/{team}/checked")
    @bench.app.put("/v1/teams/{team}/build")
    async def deploy(team: str, request: Request):
        return await bench.effects.perform(request, Effect("deploy", "there", release))

    routes = """
        GET /v1/teams/{team}: {}
        GET /v1/teams/{team}/release: {}
        POST /v1/teams/{team}/release: {}
        GET /v1/teams/{team}/build: {}
        PUT /v1/teams/{team}/build: {}
        POST /v1/teams/{team}/allowed: {base: read}
        POST /v1/teams/{team}/checked: {check: "POST /v1/teams/{team}/allowed"}
    """
    bench.use(await mount(bench.app, dedent(routes), "", settings, database=store))
    await bench.name("deploy", targets.url)
    release = {"environment": "staging", "artifact": await bench.upload(b"release")}


@pytest.mark.parametrize(
    ("method", "action", "token", "deciding_read"),
    [
        ("POST", "release", "alice", TEAM),
        ("POST", "release", "writer", TEAM),
        ("POST", "release", "alice_in_person", TEAM),
        ("PUT", "build", "alice", f"{TEAM}/build"),
        ("POST", "checked", "alice", "POST /v1/teams/{team}/allowed"),
        ("POST", "checked", "alice_in_person", TEAM),
    ],
)
async def test_only_a_loss_of_access_stops_it(builds, bench, targets, callers, method, action, token, deciding_read):
    callers["writer"] = type(callers["alice"])(subject="alice", abilities=["write"], delegated=True)

    async def deploy():
        return await bench.in_person(method, f"/v1/teams/red/{action}", {"branch": "dev"}, by=token)

    bench.stall("deploy", bench.members.clear)
    refused = (await deploy()).json()
    assert (refused["code"], targets.front.requests) == ("access_lost", [])
    assert f"{deciding_read} answered 403" in refused["detail"]
    bench.members.add("alice")
    assert ((await deploy()).status_code, len(targets.deployments)) == (200, 1)
