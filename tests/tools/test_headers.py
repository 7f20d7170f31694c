"""The generic tools and the headers that a route declares."""

import pytest
from fastapi import FastAPI, Header

from broker.matrix.findings import findings

SETTING = "headers: {request: {workspace: X-Workspace}}"


@pytest.fixture
def app():
    app = FastAPI()

    @app.get("/v1/docs")
    def list_docs(x_workspace: str = Header(), authorization: str = Header(), x_view: str = Header("")):
        return x_workspace

    @app.get("/v1/keyed")
    def keyed(x_api_key: str = Header()): ...

    return app


@pytest.mark.parametrize(
    ("path", "settings", "advice"),
    [
        ("/docs", "", "add `workspace: x-workspace` to `headers.request`"),
        ("/docs", SETTING, "give the argument `workspace`"),
        ("/keyed", "", "`identity.credentials.headers`"),
    ],
)
async def test_a_call_without_a_required_header_is_told_what_to_give(mount, app, path, settings, advice):
    wire = await mount(app, f"GET /v1{path}: {{}}", "", settings)
    result = await wire.api("GET", path)
    assert result.verdict[:2] == ("refused", "not_started")
    assert advice in result.text


async def test_the_argument_is_sent_and_search_says_that_it_is_needed(mount, app):
    wire = await mount(app, "GET /v1/docs: {}", "", SETTING, tcp=True)
    assert (await wire.api("GET", "/docs", workspace="blue")).json() == "blue"
    assert "Needs the x-workspace header" in (await wire.call("search_api", {"query": "list docs"})).text


@pytest.mark.parametrize(
    ("settings", "noted"),
    [("", ["needs the x-workspace header", "takes the x-view header"]), (SETTING, ["takes the x-view header"])],
)
async def test_check_notes_each_header_of_a_listed_route_that_cannot_be_sent(mount, app, settings, noted):
    wire = await mount(app, "GET /v1/docs: {}", "", settings)
    notes = [each.text for each in findings(wire.broker) if "cannot send" in each.text]
    for note, words in zip(notes, noted, strict=True):
        assert f"GET /v1/docs {words}" in note
