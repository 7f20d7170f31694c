import re

import pytest

ROUTES, TOOLS = "policies/routes.yaml", "policies/tools/notes.yaml"
DELETE = "DELETE /v1/notes/{note_id}"


def test_the_reference_product_passes_with_its_unlisted_route_noted(cli):
    ran = cli("check")
    assert ran.status == 0
    assert re.search(r"DELETE /v1/orgs/{org}/issues/{number} +write \+ issues, approval +delete_issue", ran.output)
    assert "routes.yaml:1: GET /v1/orgs/{org}/export is unlisted" in ran.output
    assert "shown no object" not in ran.output


def test_the_brokers_routes_for_people_are_listed_only_on_request(bare_notes, cli):
    usual, every = cli("check", "notes:app").output, cli("check", "notes:app", "--all").output
    assert "/broker/search" in usual and "--all lists them" in usual
    assert "/broker/activity" in every and "/broker/activity" not in usual


@pytest.mark.parametrize("command", ["tools", "check", "matrix", "explain GET /v1/notes --abilities read"])
def test_in_an_apps_folder_a_command_asks_for_the_app_and_does_not_turn_to_the_demo(bare_notes, cli, command):
    ran = cli(*command.split())
    assert ran.status == 1 and "name the app that ./policies is for" in ran.output


@pytest.mark.parametrize(
    ("file", "old", "new", "status", "finding"),
    [
        (ROUTES, "{abilities: [notes]}", "{public: true}", 1, "routes.yaml:2: POST /v1/notes is a public write"),
        (ROUTES, "{abilities: [notes]}", "{non_delegable: true}", 1, "No ability reaches the tool remove"),
        ("policies/broker.yaml", "", "abilities: {note: Notes}", 1, "it needs `notes`"),
        (ROUTES, "GET /v1/notes:", "GET /v1/nots:", 1, "routes.yaml:1: no route GET /v1/nots"),
        (ROUTES, "GET /v1/notes: {abilities: [notes]}", "", 0, "routes.yaml:1: GET /v1/notes is unlisted"),
        ("notes.py", "", 'api.mount("/old", lambda *_: None)', 0, "/old/{path} is an opaque mount"),
        (ROUTES, "{abilities: [notes]}", "{approval: true, sensitive: true}", 1, "POST /v1/notes is sensitive"),
        (ROUTES, "POST /v1/notes: {", "POST /v1/notes: {sensitive: true, approval: {terms: GET /v1/notes},", 0, "PASS"),
        (ROUTES, f"{DELETE}: {{", f"{DELETE}: {{sensitive: true, approval: true, ", 0, "PASS: faults: 0, notes: 1"),
        (ROUTES, "POST /v1/notes: {", "POST /v1/notes: {approval: true, ", 0, "PASS: faults: 0, notes: 1"),
        (ROUTES, "GET /v1/notes: {", "GET /v1/notes: {approval: true, ", 0, "GET /v1/notes has neither `terms` nor"),
        ("policies/broker.yaml", "", "governs: mcp-only", 0, "only once MCP has accepted it"),
    ],
)  # fmt: skip
def test_faults_fail_and_notes_do_not(bare_notes, cli, edit, tmp_path, file, old, new, status, finding):
    (tmp_path / TOOLS).parent.mkdir()
    edit(TOOLS, "", f"remove:\n  route: {DELETE}\n")
    edit(file, old, new)
    ran = cli("check", "notes:app")
    assert ran.status == status
    assert finding in ran.output


@pytest.mark.parametrize(
    ("route", "rule", "delete_rule", "fix"),
    [
        ("POST /v1/notes/bulk", "{abilities: [notes]}", "{approval: true}", "Add `approval: true`"),
        ("POST /v1/notes/bulk", "{abilities: [notes], approval: true}", "{approval: true}", None),
        ("POST /v1/notes/bulk", "{approval: true}", "{non_delegable: true}", "Have it need notes too"),
        ("POST /v1/notes/bulk", "{abilities: [notes]}", "{non_delegable: true}", "Make it `non_delegable`"),
        ("POST /v1/notes/bulk", "{abilities: [notes]}", "{subjects: [alice]}", "Give it the same `subjects`"),
        ("POST /v1/notes/bulk", "{abilities: [notes]}", "{accept: {query: []}}", "Give it an `accept` too"),
        ("POST /v1/notes/bulk", "{abilities: [notes]}", None, "That route is unlisted"),
        ("POST /v1/notes/bulk", "{non_delegable: true}", "{approval: true}", None),
        ("POST /v1/notes/bulk_create", "{abilities: [notes]}", None, None),
        ("POST /v1/notes/bulk_delete", "{abilities: [notes]}", None, "That route is unlisted"),
        ("POST /v1/notes/bulk_delete", "{abilities: [notes], base: read}", "{}", "Have it need write too"),
        ("POST /v1/notes/batch-get", "{base: read}", "{approval: true}", None),
        ("POST /v1/batch", "{abilities: [notes]}", "{approval: true}", "Add `approval: true`"),
        ("POST /v1/tags/bulk", "{}", "{approval: true}", None),
    ],
)
def test_a_bulk_route_is_as_strict_as_its_siblings(bare_notes, cli, edit, route, rule, delete_rule, fix):
    edit("notes.py", "", f"api.post({route.split()[1]!r})(lambda: None)\n")
    edit(ROUTES, f"{DELETE}: {{abilities: [notes]}}", f"{DELETE}: {delete_rule}" if delete_rule else "")
    edit(ROUTES, "", f"{route}: {rule}\n")
    ran = cli("check", "notes:app")
    assert ran.status == (1 if fix else 0), ran.output
    if fix:
        assert re.search(f"fault: .*{route} works in bulk, .*{re.escape(fix)}", ran.output)


ORDERS = """
class Line(BaseModel):
    cents: int
class Order(BaseModel):
    amount: int
    internal_margin: int
    lines: list[Line]
    labels: dict[str, str]
@api.put("/v1/order")
def put_order(order: Order, force: bool = False) -> Order: ...
"""


@pytest.mark.parametrize(
    ("rule", "finding"),
    [
        ("hide: [internal_margn]", "fault: .*`internal_margn`.*did you mean `internal_margin`"),
        ("hide: [internalMargin, cents]", None),
        ("accept: {body: [amont]}", "fault: .*`body.amont`.*did you mean `amount`"),
        ("accept: {query: [dry_run]}", "note: .*`query.dry_run`, which its request does not have"),
        ("accept: {query: [force], body: [amount]}", None),
        ('approval: {when: "body.amuont > `1`"}', "fault: .*`body.amuont`"),
        ('approval: {when: "sum(body.lines[*].cent) > `1`"}', r"fault: .*`body.lines\[\].cent`"),
        ("approval: {when: \"contains(keys(query), 'forse')\"}", "fault: .*`query.forse`"),
        ("approval: {when: \"body.labels.any == 'a' || length(body.lines[?cents > `1`]) > `0`\"}", None),
        ("base: read", "fault: .*a read-only token can use it"),
    ],
)
def test_a_rule_is_held_against_its_route(bare_notes, cli, edit, rule, finding):
    edit("notes.py", "", ORDERS)
    edit(ROUTES, "", f"PUT /v1/order: {{{rule}}}\n")
    ran = cli("check", "notes:app")
    assert ran.status == (1 if finding and finding.startswith("fault") else 0), ran.output
    assert re.search(finding, ran.output) if finding else "does not have" not in ran.output


@pytest.mark.parametrize("route", ["POST /v1/notes/bulk", "POST /v1/notes/{id}/delete"])
@pytest.mark.parametrize(
    ("approval", "neighbours", "fix"),
    [
        ("{after: 5/h}", "true", "Have every call ask"),
        ("true", "{by: {roles: [a]}}", "the same `by`"),
        ("{by: {roles: [a, b]}}", "{by: {roles: [a]}}", "the same `by`"),
        ("{by: {roles: [a]}}", "{by: {roles: [a]}, count: 2}", "`count: 2`"),
        ("{by: {roles: [a]}, after: 5/h}", "{by: {roles: [a]}, after: 9/h}", None),
    ],
)
def test_a_siblings_approval_is_as_strict_as_its_neighbours(bare_notes, cli, edit, route, approval, neighbours, fix):
    edit("notes.py", "", f"api.post({route.split()[1]!r})(lambda: None)\n")
    edit(ROUTES, f"{DELETE}: {{", f"{DELETE}: {{approval: {neighbours}, ")
    edit(ROUTES, "", f"{route}: {{abilities: [notes], approval: {approval}}}\n")
    ran = cli("check", "notes:app")
    assert ran.status == (1 if fix else 0), ran.output
    if fix:
        assert re.search(f"fault: .*: {re.escape(route)} .*{re.escape(fix)}", ran.output)
