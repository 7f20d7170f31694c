import html
import re

import pytest

from tests.notes import ROUTES, TOOLS, fail


class Console:
    """A broker on `notes`, as a browser sees it."""

    def __init__(self, wire, notes):
        self.wire, self.notes = wire, notes

    async def open(self, path, who="alice_in_person", *, form=None, accept="text/html"):
        """The page at `path`, or the one that follows its form. `words` is its text."""
        headers = {"accept": accept, "sec-fetch-site": "same-origin"}
        self.wire.http.cookies.set("session", who)
        method = "GET" if form is None else "POST"
        page = await self.wire.http.request(
            method, f"/v1/broker{path}", data=form, headers=headers, follow_redirects=True
        )
        self.wire.http.cookies.clear()
        page.words = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.text.partition("<main>")[2])).split())
        return page

    async def ask(self, tool="pay", arguments=None):
        return (await self.wire.call(tool, arguments or {"to": "the shop", "amount": 5})).outcome["approval_id"]

    async def lose(self, text="new words"):
        """The id of an operation that is unknown."""
        self.notes.before = fail()
        result = await self.wire.api("PUT", "/notes/1", body={"text": text})
        self.notes.before = None
        assert result.outcome["status"] == "unknown"
        return result.outcome["operation_id"]


@pytest.fixture
def start(mount, notes):
    async def started(routes=ROUTES, settings="", **options):
        return Console(await mount(notes.app, routes, TOOLS, settings, **options), notes)

    return started


@pytest.fixture
async def console(start):
    return await start()
