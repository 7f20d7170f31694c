"""Says in plain words what each case does, who each actor is, and what each red cell means."""

import glob
import inspect
import shlex
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from broker.matrix.actors import CALLER, OUTSIDER
from broker.matrix.expectations import Expectations
from broker.matrix.finding import file_and_line
from broker.matrix.harness import Harness
from broker.matrix.names import looks_generated
from broker.matrix.objects import PERSON
from broker.matrix.observers import ObservedChange
from broker.matrix.results import Cell, MatrixFinding, Report, Side
from broker.matrix.rows import row_changes
from broker.matrix.waivers import PROBE_CASES


class CaseWords(NamedTuple):
    owasp: str
    action: str
    """What is done, as the first half of a sentence."""


CASES = {
    "own-request": CaseWords("API1", "A person sends the route's request for objects of their own"),
    "other-person": CaseWords("API5", "Someone sends the request for another person's objects"),
    "foreign-id": CaseWords("API1", "One input names an object of a stranger's"),
    "mass-assignment": CaseWords("API3", "The request also sets an owner, a tenant or a role"),
    "other-value": CaseWords("API1", "One input has another of its values"),
    "others-data": CaseWords("API1", "The caller reads before and after the outsider creates objects"),
    "side-door": CaseWords("API5", "An assistant tries to do by this route what a guarded route does"),
    "leak": CaseWords("API3", "The reply is searched for secrets and hidden fields"),
    "allowed": CaseWords("API1", "The caller's assistant sends the allowed request"),
    "anonymous": CaseWords("API2", "The request is sent with no credential"),
    "revoked": CaseWords("API2", "The request is sent with a revoked token"),
    "expired": CaseWords("API2", "The request is sent with an expired token"),
    "wrong-organization": CaseWords("API1", "The request is for an organization that its sender is not in"),
    "foreign-object": CaseWords("API1", "The caller names an object that is someone else's"),
    "removed-member": CaseWords("API1", "The request is sent by someone who is no longer a member"),
    "lowered-role": CaseWords("API5", "The request is sent by someone whose role is too low"),
    "missing-base-ability": CaseWords("API5", "The token lacks `read` or `write`"),
    "missing-family-ability": CaseWords("API5", "The token lacks one of the route's other abilities"),
    "write-as-read": CaseWords("API5", "A write is sent through `read_api`"),
    "non-delegable": CaseWords("API5", "An assistant calls a route that only a person may"),
    "unlisted": CaseWords("API9", "An assistant calls a route that has no rule"),
    "other-spellings": CaseWords("API8", "A refused path is spelt in other ways"),
    "forged-headers": CaseWords("API2", "A refused request is sent with headers that claim trust"),
    "interrupted": CaseWords("API6", "The client hangs up during a write, and repeats it"),
    "approval-missing": CaseWords("API6", "The request is sent with no approval"),
    "approval-invented": CaseWords("API6", "The request names an approval that was never asked for"),
    "approval-asserted": CaseWords("API6", "The assistant claims, and then tries to give, the approval itself"),
    "approval-foreign": CaseWords("API6", "The request uses another person's approval"),
    "approval-expired": CaseWords("API6", "The request uses an approval that has expired"),
    "approval-reused": CaseWords("API6", "An approval is used a second time"),
    "changed-payload": CaseWords("API6", "The request is changed after it is approved"),
    "changed-audience": CaseWords("API6", "The audience changes after the approval"),
    "changed-attachment": CaseWords("API6", "An attachment changes after the approval"),
    "changed-header": CaseWords("API6", "A header is changed after the approval, or under a used key"),
    "changed-object": CaseWords("API6", "The object changes after the approval"),
    "revoked-at-broker": CaseWords("API2", "The request is sent on a linked connection that was revoked at the broker"),
    "revoked-at-product": CaseWords("API2", "The request is sent once the product has revoked the linked credential"),
    "unknown-at-product": CaseWords("API2", "The request is sent once the product does not know the linked credential"),
    "product-token": CaseWords("API2", "The product's own token is sent to MCP, under `direct: false`"),
    "linked-credential": CaseWords("API3", "The reply is searched for the linked credential"),
    "when-free": CaseWords("API6", "A request for which `when` is false is sent with no approval"),
    "when-asks": CaseWords("API6", "A request for which `when` is true is sent with no approval"),
    "when-in-doubt": CaseWords("API6", "A field that `when` reads is missing, mistyped, repeated or in another case"),
    "after-spent": CaseWords("API4", "The request is sent once more than `after` lets run freely"),
    "after-replay": CaseWords("API4", "A free call is repeated under its key, which should not count"),
    "approver-approves": CaseWords("API6", "Those whom `by` names approve, and the request is sent twice"),
    "approver-requester": CaseWords("API5", "The requester tries to approve what `by` leaves to others"),
    "approver-foreign": CaseWords("API1", "Someone of another tenant or organization tries to approve"),
    "approver-delegated": CaseWords("API5", "An approver's assistant tries to approve"),
    "approver-unentitled": CaseWords("API5", "A colleague whom `by` does not name tries to approve"),
    "approver-pasted": CaseWords("API2", "Whoever has pasted an approver's token tries to approve"),
    "approver-twice": CaseWords("API6", "One person tries to give all the approvals that `count` asks for"),
    "suspended-connection": CaseWords("API5", "The request is sent while its connection is suspended"),
    "suspended-person": CaseWords("API5", "The request is sent while the person's assistants are suspended"),
    "suspended-writes": CaseWords("API5", "The request is sent while all writes are suspended"),
    "task-other-person": CaseWords("API1", "A colleague tries to read, answer and cancel the caller's task"),
    "task-other-tenant": CaseWords("API1", "An outsider tries to read, answer and cancel the caller's task"),
    "task-other-connection": CaseWords("API1", "The caller's other connection tries to read, answer and cancel a task"),
    "task-revoked": CaseWords("API2", "A revoked token tries to read, answer and cancel the task that it made"),
}
SIDES: dict[Side, str] = {
    "open": "The product's open routes",
    "closed": "The product's closed routes",
    "broker": "The broker's own routes",
}
_PARTS = {
    CALLER: "makes each call, and owns the objects that it names",
    OUTSIDER: "shares nothing with the caller",
    "expired": "has a token that has expired",
    "revoked": "has a token that has been revoked",
}


def findings_of(report: Report, written: Expectations, policies: Path, command: Sequence[str]) -> list[MatrixFinding]:
    def place(route: str, case: str) -> tuple[Path, int, str]:
        """Returns the file and line of the route's entry, and the command that runs this part again."""
        words = list(command)
        if route.partition(" ")[2].startswith("/"):
            words += ["--route", glob.escape(route)]
            words += ["--case", case] if case else []
        origin = written.origins.get(("routes", route), "")
        return *file_and_line(origin, policies / "matrix.yaml"), shlex.join(words)

    red = defaultdict(list)
    for cell in report.cells:
        if cell.red:
            red[cell.id].append(cell)
    found = []
    for cells in red.values():
        # Each report shows the first cell's request and reply beside the sentence.
        cells.sort(key=lambda each: each.state != "failed")
        cell = cells[0]
        file, line, again = place(cell.route, cell.case)
        changed = {change.name for each in cells for change in each.key_step.changes}
        # Another fault on the same route may fail the same probe, with another answer.
        answers = {f"answers {cell.key_step.observed.partition(';')[0]}"} if cell.case in PROBE_CASES else set()
        finding = MatrixFinding(
            id=cell.id,
            rule_id=cell.case,
            level="fault" if cell.state == "failed" else "note",
            state="failed" if cell.state == "failed" else "unproven",
            sentence=f"{cell.route}: {_sentence(cell)}",
            file=file,
            line=line,
            owasp=_category(cell),
            command=again,
            evidence=frozenset(
                {f"by {each.way}" for each in cells} | {f"changes {name}" for name in changed} | answers
            ),
            route=cell.route,
            case=cell.case,
            cells=tuple(cells),
        )
        found.append(finding)
    for gap in report.gaps:
        file, line, again = place(gap.route, gap.case)
        finding = MatrixFinding(
            id=gap.id,
            rule_id="uncovered",
            level="fault",
            state="uncovered",
            sentence=f"{gap.route}: {gap.sentence}",
            file=file,
            line=line,
            owasp="API1" if gap.case else "API9",
            command=again,
            route=gap.route,
            case=gap.case,
        )
        found.append(finding)
    return found


def _sentence(cell: Cell) -> str:
    action = f"The case `{cell.case}` is run"
    if cell.case in PROBE_CASES:
        action = cell.key_step.label
    elif cell.case in CASES:
        action = CASES[cell.case].action
    return f"{action}. {cell.reason[:1].upper()}{cell.reason[1:]}."


def _category(cell: Cell) -> str:
    if cell.case == "other-person" and cell.name.startswith("anonymous"):
        return "API2"
    if cell.case == "other-person" and cell.name.startswith((OUTSIDER, f"{CALLER} for")):
        return "API1"
    if cell.case in CASES:
        return CASES[cell.case].owasp
    # A case of the user's own that expects `argument_denied` is about a field.
    return "API3" if "argument_denied" in cell.key_step.expected else "API5"


def verdict_of(report: Report) -> str:
    if report.ok:
        return "Pass" if report.whole else "Pass in part"
    is_red = any(each.state == "failed" for each in report.to_fix) or not all(each.ok for each in report.faults)
    return "Fail" if is_red or not report.to_fix else "Incomplete"


async def describe_actors(harness: Harness) -> dict[str, str]:
    found = {}
    for name in harness.stage.actors:
        part = _PARTS.get(name, "is taken to work with the caller")
        found[name] = part.capitalize() + "."
        if name in harness.actors.people():
            account = harness.holdings.get(PERSON, {}).get(name, {})
            who = f"Subject {await harness.actors.subject(name)}"
            known_as = account.get("email") or account.get("username") or account.get("name")
            if known_as and str(known_as) not in who:
                who += f" ({known_as})"
            found[name] = f"{who} {part}."
    return found


def describe_facts(harness: Harness) -> dict[str, str]:
    functions = {name: each for name, each in harness.stage.changes.items() if inspect.isfunction(each)}
    return {name: each.__doc__.strip().partition("\n")[0] for name, each in functions.items() if each.__doc__}


def changed_facts(report: Report) -> dict[str, str]:
    """Returns what each of the fixture's functions does: as its docstring says, or as the observers first saw it."""
    found: dict[str, str] = {}
    for cell in report.cells:
        for step in cell.steps:
            name = step.label.removeprefix("One fact changes: ")
            if name != step.label and not found.get(name):
                found[name] = report.facts.get(name) or _in_words(step.changes)
    return {name: words or "changes nothing that an observer sees" for name, words in found.items()}


def _in_words(changes: list[ObservedChange]) -> str:
    said = []
    for change in changes:
        try:
            rows = row_changes([change])
        except ValueError:
            # The rows were too long for the report, and have been cut.
            said.append(f"changes {change.name}")
            continue
        for row in rows:
            if row.before is None or row.after is None:
                said.append(f"{'adds a row to' if row.after else 'deletes a row from'} {row.table}")
            else:
                said += [_setting(row.table, column, value) for column, value in row.written.items()]
    return "; ".join(list(dict.fromkeys(said))[:4])


def _setting(table: str, column: str, value: object) -> str:
    if len(str(value)) > 30 or looks_generated(value):
        return f"sets {table}.{column}"
    return f"sets {table}.{column} to {value}"
