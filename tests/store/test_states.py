"""Drives the approval and operation tables through a broker, in any order, beside a model of what they must hold."""

import asyncio
import itertools
from dataclasses import dataclass, replace

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, multiple, rule, run_state_machine_as_test

from broker.store import approvals, operations
from tests.notes import ROUTES, TOOLS, fail
from tests.support import bearer

pytestmark = pytest.mark.slow

# How a handler ends: its hooks before and after the effect, whether there is one, and the operation's state.
FATES = {
    "works": (None, None, True, "accepted"),
    "refuses": (fail(409), None, False, "refused"),
    "is busy": (fail(429), None, False, "released"),
    "breaks before": (fail(), None, False, "unknown"),
    "breaks after": (None, fail(), True, "unknown"),
}
DECISIONS = {"approve": "approved", "deny": "denied", "withdraw": "withdrawn"}
fates, amounts = st.sampled_from(list(FATES)), st.integers(1, 3)


@dataclass
class Asked:
    amount: int
    expires_at: float
    state: str = "pending"
    operation: str | None = None


@dataclass
class Ran:
    amount: int
    happened: bool
    state: str


class Tables(RuleBasedStateMachine):
    asked, ran = Bundle("asked"), Bundle("ran")

    def __init__(self, wire, notes, clock, callers, loop, subject):
        super().__init__()
        self.wire, self.notes, self.clock, self.loop, self.subject = wire, notes, clock, loop, subject
        self.approvals, self.operations, self.keys, self.outlived = {}, {}, {}, {}
        notes.members.add(subject)
        for token in ("alice", "alice_in_person"):
            callers[token] = replace(callers[token], subject=subject)

    def wait(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def post(self, path, **options):
        return self.wait(self.wire.http.post(f"/v1/broker/{path}", headers=bearer("alice_in_person"), **options))

    def call(self, tool, arguments, fate="works", *, runs):
        """The outcome of a call, which reaches the handler if and only if it `runs`."""
        self.notes.before, self.notes.after, happens, _ = FATES[fate]
        entered, effects = len(self.notes.headers), len(self.notes.writes)
        outcome = self.wait(self.wire.call(tool, arguments)).outcome
        assert (len(self.notes.headers) - entered, len(self.notes.writes) - effects) == (runs, runs and happens)
        return outcome

    def attempt(self, tool, arguments, amount, fate, earlier):
        """The id of the operation that now holds the key or the approval, if one does."""
        outcome = self.call(tool, arguments, fate, runs=earlier is None)
        if earlier is None:
            self.operations[outcome["operation_id"]] = Ran(amount, *FATES[fate][2:])
            return None if fate == "is busy" else outcome["operation_id"]
        first = self.operations[earlier]
        assert outcome["operation_id"] == earlier
        if first.amount != amount:
            assert outcome["code"] == "idempotency_conflict"
        else:
            assert (outcome["status"], outcome["replayed"]) == (first.state, True)
            assert outcome["effects"] in ("unknown", "completed" if first.happened else "none")
        return earlier

    def is_open(self, approval):
        return approval.state in ("pending", "approved") and self.clock.now < approval.expires_at

    @rule(target=asked, amount=amounts, approve=st.booleans())
    def ask(self, amount, approve):
        outcome = self.call("pay", {"to": "shop", "amount": amount}, runs=False)
        if outcome["status"] != "approval_required":
            assert self.operations[outcome["operation_id"]].amount == amount
            return multiple()
        id = outcome["approval_id"]
        standing = [id for id, each in self.approvals.items() if each.amount == amount and self.is_open(each)]
        assert [id] == standing if standing else id not in self.approvals
        self.approvals.setdefault(id, Asked(amount, self.clock.now + 600))
        if approve:
            self.decide(id, "approve")
        return id

    @rule(id=asked, verb=st.sampled_from(list(DECISIONS)))
    def decide(self, id, verb):
        approval = self.approvals.get(id)
        if moves := approval is not None and self.is_open(approval):
            approval.state = DECISIONS[verb]
        repeats = approval is not None and verb != "approve" and approval.state == DECISIONS[verb]
        assert self.post(f"approvals/{id}/{verb}").is_success == (moves or repeats)

    @rule(target=ran, id=asked, fate=fates, extra=st.sampled_from([0, 0, 0, 1]))
    def pay(self, id, fate, extra):
        approval = (self.approvals | self.outlived).get(id, Asked(1, 0))
        arguments = {"to": "shop", "amount": approval.amount + extra, "approval_id": id}
        if not (approval.operation or (approval.state == "approved" and self.is_open(approval) and not extra)):
            assert self.call("pay", arguments, runs=False)["effects"] == "not_started"
            return multiple()
        approval.operation = self.attempt("pay", arguments, arguments["amount"], fate, approval.operation)
        approval.state = "consumed" if approval.operation else "approved"
        return approval.operation or multiple()

    @rule(target=ran, amount=amounts, tries=st.lists(fates, min_size=1, max_size=3))
    def ask_approve_and_pay(self, amount, tries):
        """The whole way at once, which single steps at random seldom go."""
        id = self.ask(amount, approve=True)
        return [self.pay(id, fate, 0) for fate in tries][-1] if isinstance(id, str) else multiple()

    @rule(target=ran, key=st.sampled_from("ab"), amount=amounts, fate=fates)
    def write_with_a_key(self, key, amount, fate):
        arguments = {"text": str(amount), "idempotency_key": key}
        self.keys[key] = self.attempt("add_note", arguments, amount, fate, self.keys.get(key))
        return self.keys[key] or multiple()

    @rule(id=ran, truthfully=st.booleans())
    def give_a_ruling(self, id, truthfully):
        """Truthfully while it is unknown. After that, no ruling may change it."""
        operation = self.operations.get(id, Ran(0, False, "pruned"))
        happened = operation.happened == (truthfully or operation.state == "unknown")
        ruled = "verified" if happened else "failed"
        if operation.state == "unknown":
            operation.state = ruled
        answer = self.post(f"operations/{id}/ruling", json={"happened": happened})
        assert answer.is_success == (operation.state == ruled)

    @rule(seconds=st.sampled_from([250, 250, 700, 40 * 86400]))
    def let_time_pass(self, seconds):
        self.clock.now += seconds
        self.wait(self.wire.broker.services.operations.prune())
        if seconds > 30 * 86400:
            self.operations = {id: each for id, each in self.operations.items() if each.state == "unknown"}
            self.keys = {key: id for key, id in self.keys.items() if id in self.operations}
            # An unknown operation outlives its approval, and still answers for it.
            self.outlived |= {id: each for id, each in self.approvals.items() if each.operation}
            self.outlived = {id: each for id, each in self.outlived.items() if each.operation in self.operations}
            self.approvals = {}

    @invariant()
    def the_tables_hold_what_the_model_does(self):
        for table, model in ((approvals, self.approvals), (operations, self.operations)):
            rows = self.wait(
                self.wire.broker.database.read(lambda tx, t=table: t.find(tx, limit=99, subject=self.subject))
            )
            # A withdrawal is a write of its own.
            states = {row.id: row.state for row in rows if not row.route.endswith("/withdraw")}
            assert states == {id: each.state for id, each in model.items()}


async def test_no_order_of_events_gives_an_effect_twice_or_without_approval(mount, notes, clock, callers, database):
    wire, loop = await mount(notes.app, ROUTES, TOOLS, database=database), asyncio.get_running_loop()
    people = (f"person {n}" for n in itertools.count())
    await asyncio.to_thread(
        run_state_machine_as_test,
        lambda: Tables(wire, notes, clock, callers, loop, next(people)),
        settings=settings(max_examples=25, stateful_step_count=30),
    )
