"""An outside provider's tokens call tools, and its sign-in approves them."""

from pathlib import Path

from broker import Broker
from tests.extensions.oauth.tracker import python_client
from tests.notes import ROUTES, TOOLS
from tests.support import listening, serving

SECRET = "a secret: with + and %"
SETTINGS = """
governs: mcp-only
identity:
  jwt: {{issuer: "{issuer}", audience: "{url}/v1/mcp", jwks_url: "{issuer}/jwks", abilities: scope}}
console:
  oidc: {{issuer: "{issuer}", client_id: console, secret_env: CONSOLE_SECRET}}
"""


async def test_its_tokens_call_tools_through_a_rotation_and_its_sign_in_approves(
    start, page, notes, policies, tmp_path, monkeypatch
):
    async def sign_in(address, name="alice"):
        await page.context.clear_cookies()
        await page.goto(address)
        await page.fill("[name=login]", name)
        await page.fill("[name=password]", "any")
        await page.get_by_role("button", name="Sign-in").click()
        await page.get_by_role("button", name="Continue").click()
        await page.wait_for_url("http://127.0.0.1:*/**")

    sock, url = listening()
    provider = await start("node", Path(__file__).with_name("provider.js"), url, SECRET)
    issuer = (await provider.stdout.readline()).decode().strip()
    monkeypatch.setenv("CONSOLE_SECRET", SECRET)
    folder, asked = policies(ROUTES, TOOLS, SETTINGS.format(issuer=issuer, url=url)), []
    page.on("request", lambda request: asked.append(request.url))

    async with serving(Broker(notes.app, policies=folder, database=f"sqlite:///{tmp_path}/broker.db", url=url), sock):
        async with python_client(f"{url}/v1/mcp", sign_in) as client:
            outcome = (await client.call_tool("delete_note", {"id": 1})).meta["broker/outcome"]
            await sign_in(outcome["approval_url"], "bob")
            assert await page.get_by_role("heading").inner_text() == "Not found"
            await sign_in(outcome["approval_url"])
            async with page.expect_navigation():
                await page.get_by_role("button", name="Approve").click()
            assert 1 in notes.notes
            await client.call_tool("delete_note", {"id": 1, "approval_id": outcome["approval_id"]})
            assert 1 not in notes.notes

        provider.stdin.write(b"\n")
        await provider.stdout.readline()
        async with python_client(f"{url}/v1/mcp", sign_in) as client:
            await client.call_tool("add_note", {"text": "under the new key"})
    assert notes.writes[-1]["text"] == "under the new key"
    assert not [address for address in asked if address.startswith(url) and "code=" in address]
