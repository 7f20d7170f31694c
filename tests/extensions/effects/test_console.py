"""Permits, as a person grants and withdraws them, and as an operator does."""

import asyncio
import io
import re
import sys
import time
from dataclasses import replace

import pytest

from broker import Actor, Destination
from broker.cli import main
from tests.console.test_activity import rows
from tests.extensions.effects.conftest import SECRET
from tests.support import bearer

pytestmark = pytest.mark.slow

PERMIT = {"destination": "there", "subject": "alice", "touches": ["staging"]}
BROWSER = bearer("alice_in_person") | {"accept": "text/html"}


@pytest.fixture
async def deploy(bench, targets):
    await bench.name("deploy", targets.url, touches=["staging", "<b>"], permit=False)
    release = {"environment": "staging", "artifact": await bench.upload(b"release")}
    return lambda: bench.run("deploy", release)


async def test_only_an_owner_in_person_grants_and_only_they_or_the_holder_withdraw(bench, deploy, callers):
    for by, status in [("alice", 403), ("service", 403), ("bob_in_person", 404), (None, 401)]:
        assert (await bench.in_person("POST", "/v1/broker/permits", PERMIT, by)).status_code == status
    assert (await deploy()).outcome["code"] == "permit_missing"
    id = (await bench.in_person("POST", "/v1/broker/permits", PERMIT | {"count": 5})).json()["id"]
    withdraw = f"/v1/broker/permits/{id}/withdraw"
    assert (await bench.in_person("POST", withdraw, by="bob_in_person")).status_code == 404
    assert (await deploy()).outcome["status"] == "verified"
    assert (await bench.in_person("POST", withdraw)).status_code == 204
    assert (await deploy()).outcome["code"] == "permit_missing"


async def test_a_person_sees_only_their_own_permits_and_not_a_later_address(bench, deploy):
    async def seen(by):
        items = (await bench.in_person("GET", "/v1/broker/destinations", by=by)).json()["items"]
        return [[permit["subject"] for permit in each["permits"]] for each in items]

    await bench.permit()
    assert await seen("bob_in_person") == []
    await bench.permit(subject="bob")
    assert (await seen("bob_in_person"), await seen("alice_in_person")) == ([["bob"]], [["bob", "alice"]])
    await bench.rename(url="https://new.test", permit=False)
    assert await seen("bob_in_person") == []


async def test_the_form_grants_only_for_the_destination_that_was_shown(bench, deploy):
    form = PERMIT | {"touches": "staging, <b>", "count": "2", "expires": "1h", "revision": bench.destination.revision}

    async def post(headers=BROWSER, **change):
        return (await bench.http.post("/v1/broker/permits", data=form | change, headers=headers)).status_code

    refused = [
        await post(revision="old"),
        await post(count="0"),
        await post(touches="production"),
        await post(expires="x"),
    ]
    foreign = {"cookie": "session=alice_in_person", "accept": "text/html", "origin": "https://other.test"}
    assert (refused, await post(foreign)) == ([409, 400, 400, 400], 403)
    assert (await deploy()).outcome["code"] == "permit_missing"
    assert (await post(), (await deploy()).outcome["status"]) == (303, "verified")
    page = (await bench.http.get("/v1/broker/destinations", headers=BROWSER)).text
    assert "1 of 2 used" in page and "&lt;b&gt;" in page and "<b>" not in page


async def test_a_form_that_is_sent_again_grants_once(bench, deploy):
    async def shown():
        page = await bench.http.get("/v1/broker/destinations", headers=BROWSER)
        return PERMIT | {"form_key": re.search(r'name="form_key" value="(\w+)"', page.text)[1]}

    first = await shown()
    forms = [first, first, first, first | {"count": "2"}, await shown()]
    answers = await asyncio.gather(
        *(bench.http.post("/v1/broker/permits", data=each, headers=BROWSER) for each in forms)
    )
    [(_, granted)] = await bench.effects.permits.seen_by(None)
    assert ({each.status_code for each in answers}, sorted(each.uses for each in granted)) == ({303}, [1, 1, 2])


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"subject": "bob@example.com"}, "subject", "Give the id, not an address"),
        ({"subject": "a\nb"}, "subject", "Choose who"),
        ({"subject": "", "holder": "[1"}, "subject", "Choose who"),
        ({"subject": "", "holder": f'["alice", "tok_{"0" * 32}"]'}, "holder", "not theirs, has ended"),
        ({"touches": "release/*"}, "touches", "leaves out release/*"),
        ({"touches": "stag[a-z]"}, "touches", "Only * is special"),
        ({"count": "many"}, "count", "a whole number"),
        ({"expires": "2y"}, "expires", "up to a year"),
    ],
)
async def test_a_permit_that_cannot_work_is_refused_beside_its_field(bench, deploy, change, field, words):
    form = PERMIT | {"touches": "staging", "count": "7"} | change
    page = await bench.http.post("/v1/broker/permits", data=form, headers=BROWSER)
    assert (page.status_code, (await deploy()).outcome["code"]) == (400, "permit_missing")
    assert words in re.search(f'id="{field}-error"[^>]*>([^<]*)', page.text)[1]
    assert all(f'value="{form[name]}"' in page.text for name in ("touches", "count"))


async def test_an_id_that_an_owner_typed_shows_neither_of_them_the_other_until_the_permit_is_used(
    bench, deploy, callers
):
    async def page(by):
        return (await bench.http.get("/v1/broker/destinations", headers=BROWSER | bearer(by))).text

    callers["bob_in_person"] = replace(callers["bob_in_person"], name="Robert")
    await page("bob_in_person")
    id = (await bench.in_person("POST", "/v1/broker/permits", PERMIT | {"subject": "bob", "count": 2})).json()["id"]
    assert bench.destination.url not in await page("bob_in_person") and "Robert" not in await page("alice_in_person")
    await bench.run("deploy", {"environment": "staging", "artifact": await bench.upload(b"x", "bob")}, token="bob")
    assert bench.destination.url in await page("bob_in_person") and "Robert" in await page("alice_in_person")
    await bench.in_person("POST", f"/v1/broker/permits/{id}/withdraw")
    assert bench.destination.url not in await page("bob_in_person")


@pytest.fixture
def operator(bench, store, monkeypatch, capsys):
    async def run(command, given=""):
        where = ["--policies", str(bench.broker.policies), "--database", store]
        monkeypatch.setattr(sys, "argv", ["broker", *command.split(), *where])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given.encode())))
        with pytest.raises(SystemExit) as ended:
            await asyncio.to_thread(main)
        said = capsys.readouterr().out + str(ended.value.code or "")
        bench.heard.append(said.encode())
        return said

    return run


async def test_an_operator_sets_up_a_destination_and_reconciles_it(bench, deploy, targets, operator, clock):
    # The command goes by the real time.
    clock.now = time.time()
    await operator(f"destinations set there --kind deploy --url {targets.url} --account acme --touches * --secret ci")
    assert targets.url in await operator("secrets set ci --for destination:there", "stale\n")
    id = (await operator("permits grant there --subject alice --touches staging --count 2")).strip()
    assert (await deploy()).outcome["code"] == "destination_refused"
    assert "ends in a space" in await operator("secrets rotate ci", f"{SECRET} \r\n")
    await operator("secrets rotate ci", f"\N{BYTE ORDER MARK}{SECRET}\r\n")
    assert "Sealed under the first key: 1" in await operator("secrets rotate --key")

    targets.front.lose = "reply"
    lost = await deploy()
    assert f"{lost.outcome['operation_id']}  verified" in await operator("operations reconcile")
    assert (await bench.broker.services.operations.get(lost.outcome["operation_id"], None)).state == "verified"
    await operator(f"permits withdraw {id}")
    assert ((await deploy()).outcome["code"], len(targets.deployments)) == ("permit_missing", 1)
    assert "withdrawn" in await operator("permits list") and "destination:there" in await operator("secrets list")
    assert "secret_rotated" in await operator("audit --way operator")
    await operator("destinations remove there")
    assert "there" not in await operator("destinations list")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("secrets set ci", "either --for"),
        ("secrets set ci --for upstream:wiki", "no known address"),
        ("secrets set ci --revealable", "from 1 to 4,096 bytes"),
        ("secrets rotate ci", "no secret `ci`"),
        ("destinations set a --kind gti --url https://a.test --touches *", "did you mean git"),
        ("destinations set a --kind git --url https://u:p@a.test --touches *", "no credential"),
        ("destinations set a --kind mail --url smtp://a.test --touches *", "email address"),
        ("permits grant a --subject x --touches *", "no destination"),
    ],
)
async def test_a_faulty_command_names_its_cause(operator, command, cause):
    assert cause in await operator(command)


async def test_a_new_value_for_a_destinations_secret_is_audited(bench, deploy):
    async def mentions():
        return (await bench.http.get("/v1/broker/activity", headers=BROWSER)).text.count("Destination mine")

    put, owner = bench.effects.destinations.put, Actor(subject="alice", delegated=False)
    new = Destination(name="mine", kind="git", url="https://git.test", touches=["*"])
    first = await put(new, by=owner, secret="one")
    before = await mentions()
    assert (await put(new, by=owner, secret="two"), await mentions() > before) == (first, True)


async def test_the_activity_says_whose_permit_was_granted_or_withdrawn_and_for_what(bench, deploy):
    permit = (
        await bench.in_person("POST", "/v1/broker/permits", PERMIT | {"subject": "bob"}, "alice_in_person")
    ).json()
    await bench.in_person("POST", f"/v1/broker/permits/{permit['id']}/withdraw", None, "alice_in_person")
    withdrawn, granted, *_ = rows(await bench.http.get("/v1/broker/activity", headers=BROWSER))
    assert "account bob · for staging · uses 1 A permit was granted" in granted
    assert "account bob · for staging · uses 1 A permit was withdrawn" in withdrawn


async def test_a_namesake_in_another_tenant_neither_sees_grants_nor_withdraws(bench, deploy, callers):
    callers["namesake"] = replace(callers["alice_in_person"], tenant="globex")
    permit = await bench.permit()
    assert (await bench.in_person("GET", "/v1/broker/destinations", by="namesake")).json() == {"items": []}
    for path, body in [("permits", PERMIT), (f"permits/{permit.id}/withdraw", None)]:
        assert (await bench.in_person("POST", f"/v1/broker/{path}", body, "namesake")).status_code == 404
    assert [(await deploy()).outcome["code"] for _ in range(2)] == ["ok", "permit_missing"]
