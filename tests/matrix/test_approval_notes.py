"""What `broker check` says of an approval is what the gate does."""

import pytest
from fastapi import FastAPI

from broker.matrix.findings import findings
from tests.support import bearer


@pytest.mark.parametrize(
    ("route", "reads", "shown"),
    [
        ("POST /v1/docs/{id}/publish", ["/v1/docs/{id}"], True),
        ("POST /v1/docs/{id}/publish", [], False),
        ("POST /v1/docs/{id}/comments", ["/v1/docs/{id}", "/v1/docs/{id}/comments"], False),
        ("DELETE /v1/docs/{id}/tags/{tag}", ["/v1/docs/{id}"], False),
        ("DELETE /v1/docs/{id}", ["/v1/docs/{id}"], True),
        ("POST /v1/docs/bulk_delete", [], False),
    ],
)
async def test_a_note_says_when_the_person_is_shown_no_object(mount, route, reads, shown):
    app, (method, pattern) = FastAPI(), route.split()
    app.add_api_route(pattern, lambda: None, methods=[method])
    for read in reads:
        app.get(read)(lambda: {"id": 1, "title": "The plan"})
    wire = await mount(app, "\n".join([f"{route}: {{approval: true}}", *(f"GET {read}: {{}}" for read in reads)]))
    asked = await wire.api(method, pattern.format(id=1, tag=2), body={"ids": [1]})
    headers = bearer("alice_in_person") | {"accept": "text/html"}
    page = await wire.http.get(f"/v1/broker/approvals/{asked.outcome['approval_id']}", headers=headers)
    assert page.status_code == 200 and ("The plan" in page.text) == shown
    notes = [each.text for each in findings(wire.broker) if route in each.text]
    assert ["shown no object" in note for note in notes] == ([] if shown else [True])
