"""The soak's checker finds each fault, and no fault in an honest history."""

import pytest

from benchmarks.soak import checker
from benchmarks.soak.checker import (
    CONTRADICTED,
    DUPLICATE,
    GROWTH,
    LOST,
    TASK_LOST,
    UNAPPROVED,
    Delivery,
    Effect,
    Job,
    Refresh,
    Spell,
    Told,
    check,
)

SILENCE, DONE, UNKNOWN = Told(1), Told(1, "verified", "completed", "ok", "op"), Told(1, "unknown", "unknown", "", "op")
ABSENT, BUSY = Told(3, "failed", "none", "proved_absent", "op"), Told(1, "unavailable", "not_started")
REFUSED_AS_DUPLICATE = Told(3, "refused", "not_started", "possible_duplicate", "op")
ONCE = [Effect("job", "5", 2)]


@pytest.mark.parametrize(
    ("told", "approval", "effects", "faults"),
    [
        ([DONE], {}, ONCE, []),
        ([SILENCE, BUSY, REFUSED_AS_DUPLICATE], {}, ONCE, []),
        ([UNKNOWN], {}, ONCE, []),
        ([UNKNOWN, ABSENT], {}, [], []),
        ([DONE], {"needs_approval": True, "approved_at": 1}, ONCE, []),
        ([SILENCE, DONE], {}, ONCE * 2, [DUPLICATE]),
        ([DONE], {"needs_approval": True}, ONCE, [UNAPPROVED]),
        ([DONE], {"needs_approval": True, "approved_at": 3}, ONCE, [UNAPPROVED]),
        ([DONE], {"needs_approval": True, "approved_at": 1}, [Effect("job", "50", 2)], [UNAPPROVED]),
        ([], {}, [Effect("stray", "5", 2)], [UNAPPROVED]),
        ([DONE], {}, [], [LOST]),
        ([SILENCE, REFUSED_AS_DUPLICATE], {}, [], []),
        ([SILENCE, REFUSED_AS_DUPLICATE, ABSENT], {}, [], []),
        ([SILENCE, REFUSED_AS_DUPLICATE, DONE._replace(at=4)], {}, [], [LOST]),
        ([UNKNOWN, ABSENT], {}, ONCE, [CONTRADICTED]),
        ([DONE, ABSENT], {}, ONCE, [CONTRADICTED]),
        ([BUSY], {}, ONCE, [CONTRADICTED]),
        ([BUSY, DONE._replace(at=3)], {}, ONCE, [CONTRADICTED]),
        ([Told(1, "cancelled", "none")], {}, ONCE, [CONTRADICTED]),
        ([Told(1, TASK_LOST)], {}, [], [TASK_LOST]),
        ([DONE], {"subject": "ada"}, [Effect("job", "5", 2, "ada")], []),
        ([DONE], {"subject": "ada"}, [Effect("job", "5", 2, "bob")], [UNAPPROVED]),
    ],
)
def test_a_history(told, approval, effects, faults):
    assert [fault for fault, _ in check([Job("job", "5", told=told, **approval)], effects, [])] == faults


@pytest.mark.parametrize(
    ("memory", "faults"), [([80, 90, *[100] * 17, 120], []), ([100 + n / 2 for n in range(20)], [GROWTH])]
)
def test_warming_up_and_a_spike_are_not_growth(memory, faults):
    assert [fault for fault, _ in check([], [], memory)] == faults


@pytest.mark.parametrize(
    ("told", "still_open"),
    [
        ([SILENCE, BUSY], set()),
        ([SILENCE, REFUSED_AS_DUPLICATE], {"op"}),
        ([DONE, REFUSED_AS_DUPLICATE], set()),
        ([UNKNOWN, ABSENT, REFUSED_AS_DUPLICATE._replace(operation_id="next")], {"next"}),
    ],
)
def test_a_client_asks_after_each_operation_whose_end_it_has_not_heard(told, still_open):
    assert Job("job", "5", told=told).open_operations() == still_open


@pytest.mark.parametrize(
    ("second", "kills", "faults"),
    [
        ("another", [], []),
        ("first", [], [checker.REFRESHED_TWICE]),
        ("first", [Spell(11, 12)], []),
        ("first", [Spell(5, 6), Spell(40, 41)], [checker.REFRESHED_TWICE]),
    ],
)
def test_a_refresh_token_comes_again_only_if_a_replica_died_with_the_answer(second, kills, faults):
    refreshes = [Refresh("first", 10), Refresh(second, 60)]
    assert [fault for fault, _ in checker.check_refreshes(refreshes, kills)] == faults


TAKEN = Delivery("apr", 10, taken=True, is_signed=True, requester="ada", body="{}")
FAILED = TAKEN._replace(taken=False)


@pytest.mark.parametrize(
    ("deliveries", "spells", "faults"),
    [
        ([FAILED, TAKEN], [], []),
        ([], [], [checker.NOT_NOTIFIED]),
        ([FAILED], [], [checker.NOT_NOTIFIED]),
        ([TAKEN, TAKEN], [], [checker.NOTIFIED_TWICE]),
        ([TAKEN, TAKEN], [Spell(9, 12)], []),
        ([TAKEN._replace(is_signed=False)], [], [checker.WRONG_NOTICE]),
        ([TAKEN._replace(requester="bob")], [], [checker.WRONG_NOTICE]),
        ([TAKEN._replace(body='{"text": "job"}')], [], [checker.WRONG_NOTICE]),
    ],
)
def test_an_approval_that_waits_is_notified_once_and_truly(deliveries, spells, faults):
    job = Job("job", "5", told=[Told(1, approval_id="apr")], subject="ada", awaited_notice="apr")
    assert [fault for fault, _ in checker.check_notices([job], deliveries, spells)] == faults
