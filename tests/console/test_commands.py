"""The operator's commands, on the database of a broker that is running."""

import asyncio
import json
import sys
import time

import pytest

from broker import Actor
from broker.cli import main
from broker.cli.operating import name_of
from broker.core.outcome import refused
from broker.store.database import Database
from tests.team import paying

pytestmark = pytest.mark.slow

SLY = "shop\x1b[2J\x9b\r\u202e\nstate       approved"


@pytest.fixture
async def console(start, database):
    return await start(database=database, clock=time.time)


@pytest.fixture
def run(console, database, monkeypatch, capsys):
    """What a command prints, or its error."""

    def command():
        with pytest.raises(SystemExit) as end:
            main()
        printed = capsys.readouterr()
        running.stderr = printed.err
        return end.value.code or printed.out

    async def running(line):
        folder = str(console.wire.broker.policies)
        monkeypatch.setattr(sys, "argv", ["broker", *line.split(), "--policies", folder, "--database", database])
        return await asyncio.to_thread(command)

    return running


async def test_an_operator_lists_reads_approves_and_denies(console, run, notes):
    payment = {"to": "the shop", "amount": 5}
    first, second = await console.ask("pay", payment), await console.ask("delete_note", {"id": 1})
    assert [line.split()[0] for line in (await run("approvals list")).splitlines()] == ["ID", second, first]
    assert first not in await run("approvals list --subject bob")
    assert 'Terms\n  to: "the shop"\n  amount: 5\n  fee: 1\n' in await run(f"approvals show {first}")
    assert await run(f"approvals approve {first}") == f"{first} is approved.\n"
    assert await run(f"approvals deny {second}") == f"{second} is denied.\n"
    await console.wire.call("pay", payment | {"approval_id": first})
    await console.wire.call("delete_note", {"id": 1, "approval_id": second})
    assert notes.writes == [payment]
    assert "apr_" not in await run("approvals list") and "consumed" in await run("approvals list --all")
    assert await run(f"approvals approve {second}") == "error: This approval is denied, and cannot be approved."
    assert (await run("approvals show nothing")).startswith("error: There is no such approval")
    assert " operator " in await run(f"audit --approval {first} --code approval_approved")


async def test_an_operator_lists_reads_and_rules(console, run):
    id = await console.lose()
    assert id in await run("operations list") and 'text: "new words"' in await run(f"operations show {id}")
    assert await run(f"operations rule {id}") == 2
    assert await run(f"operations rule {id} --did-not-happen") == f"{id} is failed.\n"
    assert (await console.wire.call("get_operation", {"operation_id": id})).json()["code"] == "ruled_absent"
    assert id not in await run("operations list") and id in await run("operations list --state all")
    assert "needs no ruling" in await run(f"operations rule {id} --happened")


async def test_stored_text_can_neither_command_the_terminal_nor_pose_as_a_line_of_the_output(console, run, callers):
    callers["alice"] = type(callers["alice"])(subject="alice", abilities="*", delegated=True, client=SLY)
    approval, operation = await console.ask("pay", {"to": SLY, "amount": 5}), await console.lose(SLY)
    shows = (f"approvals show {approval}", f"operations show {operation}")
    for line in (*shows, "approvals list", "operations list", "audit", "audit --json"):
        printed = await run(line)
        assert "[2J" in printed and printed.replace("\n", "").isprintable()
        assert not any(each.lstrip().startswith("state       approved") for each in printed.splitlines())


async def test_audit_streams_every_event_that_passes_the_filters_once_and_in_order(console, run):
    audit = console.wire.broker.services.audit
    # Each has its own actor, since identical refusals would be counted as one event.
    actors = (Actor(subject=n, delegated=True) for n in range(2500))
    made = [audit.event(who, refused(f"code{n % 2}", ""), way="rest", stage="rule") for n, who in enumerate(actors)]
    for event in made:
        audit.enqueue(event)
    await audit.flush()
    ids, odd = sorted(event.id for event in made), sorted(event.id for event in made[1::2])
    for options, expected in {
        "": ids,
        "--code code1 --status refused --since 1h": odd,
        "--newest --limit 1500": ids[::-1][:1500],
        "--until 2001-01-01": [],
        "--way tool": [],
    }.items():
        assert [json.loads(line)["id"] for line in (await run(f"audit --json {options}")).splitlines()] == expected
    assert (await run("audit --since lately")).startswith("error: --since must be")


async def test_an_operator_suspends_and_lifts(console, run, notes):
    wire = console.wire
    await wire.call("list_notes")
    assert "laptop" in await run("connections")
    assert "give --writes" in await run("suspensions add --connection laptop")
    id = (await run("suspensions add --subject alice --connection laptop --reason stolen")).split()[0]
    await run("suspensions add --writes")
    listed = await run("suspensions list")
    assert all(word in listed for word in (id, "stolen", "writes"))
    assert (await wire.call("list_notes")).outcome["code"] == "suspended"
    await run(f"suspensions lift {id}")
    assert (await wire.call("list_notes")).outcome["code"] == "ok"
    assert ((await wire.call("add_note", {"text": "new"})).outcome["code"], notes.writes) == ("suspended", [])


async def test_a_mistake_in_the_rules_on_disk_does_not_keep_an_operator_from_suspending(console, run, notes):
    (console.wire.broker.policies / "routes.yaml").write_text("GET /v1/notes: {abilites: [")
    await run("suspensions add --writes")
    told = (await console.wire.call("add_note", {"text": "new"})).told
    assert "only an operator can lift this" in told["detail"] and notes.writes == []


@pytest.mark.parametrize("line", ["suspensions add --writes", "approvals approve nothing", "restored --yes"])
async def test_a_command_names_the_database_that_it_works_on(console, run, line):
    await run(line)
    assert run.stderr.startswith("Database: ") and console.wire.broker.database.url.database in run.stderr


def test_a_databases_name_holds_no_password():
    database = Database("postgresql://ada:first@/app?host=db.internal&password=second")
    assert name_of(database) == "postgresql://ada:***@/app?host=db.internal"


async def test_a_suspension_of_an_id_that_was_never_seen_says_so(console, run, callers):
    callers["alice_in_person"] = Actor(subject="alice", name="Lovelace", delegated=False)
    await console.wire.call("list_notes")
    await console.open("/approvals")
    assert (await run("connections")).splitlines()[1].split()[:2] == ["alice", "Lovelace"]
    for options, said in {
        "--subject lovelace": "seen the subject `lovelace`. That is someone's name; did you mean --subject alice?",
        "--subject nobody": "never seen the subject `nobody`. A subject is an id",
        "--subject alice --connection phone": "never seen the connection `phone`",
        "--writes --tenant acme": "never seen the tenant `acme`",
    }.items():
        printed = await run(f"suspensions add {options}")
        assert said in printed and "holds from" not in printed
    assert (await console.wire.call("list_notes")).outcome["code"] == "ok"
    assert "holds from the next call" in await run("suspensions add --subject alice --connection laptop")


async def test_an_operator_stands_in_for_approvers_only_on_purpose_and_can_give_a_reason(console, run):
    (console.wire.broker.policies / "routes.yaml").write_text(paying("by: {roles: [finance]}, count: 2"))
    console.wire.broker.reload()
    id = await console.ask()
    assert "add --override" in await run(f"approvals approve {id}")
    assert "is approved" in await run(f"approvals approve {id} --override")
    await run(f"approvals deny {id} --reason mistaken")
    assert "by the operator: mistaken" in await run(f"approvals show {id}")
    told = (await console.wire.call("pay", {"to": "the shop", "amount": 5, "approval_id": id})).told
    assert 'An operator denied this. They gave this reason: "mistaken"' in told["detail"]
