"""The demo under uvicorn, its owner at a browser, and the Python SDK as their client."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client

from product_api.demo import demo
from tests.browser import press, sign_in
from tests.support import serving

ISSUE = {"org": "acme", "number": 1}
TITLE = "Export drops the last row"


@dataclass
class Owner:
    """The demo's owner, at a browser. `prompts` counts the consent pages that they have answered."""

    page: object
    demo: object
    prompts: int = 0

    async def visit(self, url):
        await self.page.goto(url)
        if "/login" in self.page.url:
            await sign_in(self.page, **self.demo.info["sign_in"])

    async def allow(self, url, untick=()):
        await self.visit(url)
        for ability in untick:
            await self.page.uncheck(f"[value={ability}]")
        self.prompts += 1
        await press(self.page, "Allow")

    async def revoke(self):
        """Revokes the one client that is connected, and returns what the page said of it."""
        await self.visit(f"{self.demo.info['url']}/v1/broker/connections")
        row = self.page.locator("section", has_text="To connect one").locator("li")
        said, name = await row.inner_text(), await row.locator("strong").inner_text()
        await press(self.page, f"Revoke {name}")
        assert await row.count() == 0
        return said

    def wait(self, seconds):
        """Moves the clock of the broker's tokens on."""
        tokens = self.demo.app.tokens
        tokens._clock = lambda clock=tokens._clock: clock() + seconds


@asynccontextmanager
async def tracker(folder, sock, url, **options):
    async with demo(folder, url) as running, serving(running.app, sock, **options):
        yield running


@asynccontextmanager
async def python_client(url, on_prompt, verify=True):
    """`on_prompt` is given each address that the SDK would open in a browser."""

    def http(**options):
        return httpx2.AsyncClient(verify=verify, trust_env=False, timeout=60, **options)

    async with asyncio.TaskGroup() as prompts:

        async def open_url(address):
            prompts.create_task(on_prompt(address))

        auth = BrowserAuth("Python SDK", open_url=open_url, http_client_factory=http)
        async with http(auth=auth) as authorized, Client(streamable_http_client(url, http_client=authorized)) as client:
            yield client


async def python_sdk_lives_a_whole_connection(owner, url, verify=True):
    async with python_client(url, lambda address: owner.allow(address, ["write"]), verify) as client:
        assert TITLE in (await client.call_tool("get_issue", ISSUE)).content[0].text
        refused = await client.call_tool("create_issue", {"org": "acme", "title": "Not allowed"})
        assert refused.meta["broker/outcome"]["code"] == "missing_ability"
        owner.wait(1000)
        assert not (await client.call_tool("get_issue", ISSUE)).is_error
        assert owner.prompts == 1
        assert "Last used" in await owner.revoke()
        await client.call_tool("get_issue", ISSUE)
        assert owner.prompts == 2
