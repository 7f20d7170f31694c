"""A reviewer's file, however malformed, is refused with its cause, and no damage to one hides a finding."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from broker import Broker, PolicyError
from broker.matrix.baseline import apply_baseline, as_baseline_file, baseline_of, read_baseline
from broker.matrix.diff.authority import CheckReport
from broker.matrix.diff.comparison import compare
from broker.matrix.diff.markdown import as_markdown
from broker.matrix.diff.recording import record_authority
from broker.matrix.expectations import read_expectations
from broker.matrix.finding import Finding
from broker.matrix.json_file import read_json_file
from tests.fuzz.strategies import spoilt, texts
from tests.fuzz.test_files import POLICY

pytestmark = pytest.mark.slow

MATRIX = YAML(typ="safe").load("""
values: {id: 1}
marks: {alice: [first]}
objects: {note: {create: POST /v1/notes, values: {alice: {id: 1}}, readable: Anyone may.}}
cases: {stranger: {by: bob, expect: [404, ok], routes: "GET *", hides: a}}
routes:
  GET /v1/notes/{id}: {needs: [read], params: {id: $note.id}, shows: first, refuses: {foreign-ids: 404}}
  POST /v1/notes: {needs: [write], body: {text: a}, effect: [notes], skip: {rest: Why}, cases: {stranger: {skip: Why}}}
  DELETE /v1/notes: {closed: non_delegable}
waivers: {GET /v1/health: Why}
settle: 1s
""")


@given(spoilt(MATRIX))
def test_a_matrix_file_is_read_whole_or_refused_by_name(tmp_path, matrix):
    (tmp_path / "matrix.yaml").write_text(json.dumps(matrix, indent=1))
    try:
        expectations = read_expectations(tmp_path)
    except PolicyError as error:
        assert "matrix.yaml:" in str(error)
        return
    assert len(expectations.routes) == len(matrix.get("routes") or {})
    assert all(route.closed or route.public or route.needs is not None for route in expectations.routes.values())


def finding(id, level="fault", evidence=(), sentence=""):
    return Finding(id=id, level=level, rule_id="a", file=Path(), sentence=sentence, evidence=frozenset(evidence))


words = st.text(max_size=6)
findings = st.builds(finding, st.sampled_from("ab") | words, st.sampled_from(["fault", "note"]), st.lists(words), words)


@given(st.lists(findings, max_size=4))
def test_a_baseline_accepts_just_what_it_was_written_for(tmp_path, found):
    file = tmp_path / "baseline.json"
    file.write_text(as_baseline_file(baseline_of(found, "check")))
    baseline = read_baseline(file, "check")
    verdict = apply_baseline(baseline, found)
    assert (verdict.accepted, verdict.stale) == (found, [])
    for each in found:
        assert not apply_baseline(baseline, [finding(each.id, evidence=["more evidence"])]).ok


@given(spoilt({"command": "check", "findings": {"known": {"level": "note", "evidence": ["seen"], "reason": "a"}}}))
@example({"\ud800": 1})
def test_a_damaged_baseline_accepts_no_new_fault(tmp_path, written):
    file = tmp_path / "baseline.json"
    file.write_text(json.dumps(written))
    with suppress(PolicyError):
        baseline = read_baseline(file, "check")
        assert not apply_baseline(baseline, [finding("known", evidence=["seen"])]).ok
        assert not apply_baseline(baseline, [finding("another")]).ok


async def record(folder, notes, policy):
    for name in POLICY:
        (folder / name).write_text(json.dumps(policy.get(name)))
    broker = Broker(notes.app, policies=folder)
    await broker.prepare()
    return record_authority(broker, None)


def snapshot_of(authority):
    return CheckReport(ok=True, findings=[], authority=authority, checksum=authority.checksum()).model_dump_json()


def changes(base, head):
    comparison = compare(base, head, lambda definition: 1)
    assert as_markdown(comparison, "base").startswith("## ")
    return comparison.changes


@pytest.fixture
async def base(policies, notes):
    return await record(policies(), notes, POLICY)


@given(st.data())
def test_a_damaged_snapshot_is_refused_or_compares_as_the_whole_one(tmp_path, base, data):
    file = tmp_path / "base.json"
    file.write_text(json.dumps(data.draw(spoilt(json.loads(snapshot_of(base))))))
    with suppress(PolicyError):
        assert changes(read_json_file(file, CheckReport, "write it again").authority, base) == []


@given(spoilt(POLICY, st.sampled_from([None, True, False, 3, [], {}, "1h", "1/s", ["read"]]) | texts))
async def test_any_policy_that_starts_has_a_snapshot_that_compares(tmp_path, policies, notes, base, policy):
    try:
        head = await record(policies(), notes, policy)
    except PolicyError:
        return
    file = tmp_path / "head.json"
    file.write_text(snapshot_of(head), encoding="utf-8")
    assert changes(read_json_file(file, CheckReport, "write it again").authority, head) == []
    forth, back = changes(base, head), changes(head, base)
    # What narrows authority on the way there must widen it on the way back.
    if any(change.direction == "narrowed" for change in forth):
        assert any(change.direction == "widened" for change in back)
