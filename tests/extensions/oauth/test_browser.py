import json
import shlex
from urllib.parse import urlencode

import pytest
from starlette.responses import HTMLResponse, RedirectResponse

from tests.browser import PHONE, browsing, fits, press
from tests.extensions.oauth.flow import ROOT, Flow
from tests.extensions.oauth.tracker import Owner, python_client, python_sdk_lives_a_whole_connection, tracker
from tests.support import Wire, listening, over_tcp, serving

pytestmark = pytest.mark.slow


@pytest.fixture
async def owner(tmp_path, monkeypatch, request):
    for name, value in getattr(request, "param", {}).items():
        monkeypatch.setenv(name, value)
    async with browsing(viewport=PHONE) as page, tracker(tmp_path, *listening()) as demo:
        yield Owner(page, demo)


@pytest.fixture
async def by_hand(owner):
    async with over_tcp(owner.demo.info["url"]) as http:
        wire = Wire(http)
        wire.broker = owner.demo.app
        yield Flow(wire)


async def test_the_python_sdk_connects_refreshes_and_is_cut_off(owner):
    await python_sdk_lives_a_whole_connection(owner, owner.demo.info["mcp_url"])


@pytest.mark.parametrize("owner", [{"BROKER_OAUTH__SCOPES": "[read, issues]"}], indirect=True)
async def test_the_python_sdk_asks_for_more_when_it_needs_it(owner):
    async with python_client(owner.demo.info["mcp_url"], owner.allow) as client:
        created = await client.call_tool("create_issue", {"org": "acme", "title": "After a step up"})
    assert (created.is_error, owner.prompts) == (False, 2)


async def test_consent_survives_a_callback_that_passes_on_and_cannot_be_sent_from_elsewhere(owner, by_hand):
    page, landing = owner.page, HTMLResponse("Connected")
    async with serving(landing, lifespan="off") as last, serving(RedirectResponse(last), lifespan="off") as callback:
        by_hand.client_id = (await by_hand.register(client_name="W" * 100, redirect_uris=[callback])).json()[
            "client_id"
        ]
        url = f"{owner.demo.info['url']}{ROOT}/authorize?{urlencode(by_hand.request(redirect_uri=callback))}"
        await owner.visit(url)
        shown = await page.inner_text("main")
        assert all(words in shown for words in ("Not verified", callback, "Work with attachments")) and await fits(page)
        await press(page, "Allow")
        assert await page.inner_text("body") == "Connected"
    fields = '<input name="ability" value="write"><button name="decision" value="allow">Win</button>'
    async with serving(HTMLResponse(f'<form method="post" action="{url}">{fields}</form>'), lifespan="off") as other:
        await page.goto(other)
        await press(page, "Win")
        assert "cross_site" in await page.inner_text("main")


async def test_a_token_is_minted_shown_once_and_revoked(owner, by_hand):
    page = owner.page
    await owner.visit(f"{owner.demo.info['url']}/v1/broker/connections")
    await page.fill("[name=name]", "<i>Laptop</i>")
    await page.check("[value=issues]")
    await press(page, "Create token")
    token, command, *files = await page.locator("pre").all_inner_texts()
    assert shlex.split(command)[-3:] == [owner.demo.info["mcp_url"], "--header", f"Authorization: Bearer {token}"]
    assert all(token in str(json.loads(file)) for file in files) and await fits(page)
    assert (await owner.demo.app.tokens.find(token)).abilities == {"read", "issues"}
    await page.get_by_role("link", name="Done").click()
    assert token not in await page.content() and await fits(page)
    await press(page, "Revoke <i>Laptop</i>")
    assert not await by_hand.works({"access_token": token})
