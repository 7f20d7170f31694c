"""A caller's `select` costs no more than the answer that it narrows is worth."""

import pytest

from tests.notes import ROUTES, TOOLS


@pytest.fixture
async def wire(mount, notes):
    notes.notes |= {id: {"id": id, "owner": "alice", "text": f"note {id}"} for id in range(3, 20_000)}
    return await mount(notes.app, ROUTES, TOOLS)


@pytest.mark.parametrize(
    ("path", "select"),
    [
        ("/notes/1", "|".join(["[@,@]"] * 20) + "|length(@)"),
        ("/notes/1", "|".join(["to_string([@])"] * 22) + "|length(@)"),
        ("/notes", "length(join(to_string(@), [].text))"),
    ],
    ids=["doubling", "escaping", "joining"],
)
async def test_one_that_multiplies_the_answer_is_not_applied(wire, path, select):
    assert "too much work" in (await wire.api("GET", path, select=select)).told["detail"]


async def test_an_ordinary_one_is_applied_to_a_large_answer(wire):
    select = "sort_by([?owner == 'alice' && id > `2`].{id: id, text: text}, &id)[:2].text | join(', ', @)"
    assert (await wire.api("GET", "/notes", select=select)).json() == "note 3, note 4"


async def test_a_long_one_is_refused_before_the_write(wire, notes):
    result = await wire.api("POST", "/notes", body={"text": "x"}, select="a." * 1000 + "a")
    assert (result.outcome["code"], notes.writes) == ("invalid_arguments", [])


async def test_one_that_overflows_does_not_hide_that_the_write_happened(wire, notes):
    result = await wire.api("POST", "/notes", body={"text": "x"}, select="ceil(to_number('inf'))")
    assert (result.verdict, result.json()) == (("accepted", "completed", "ok"), notes.writes[0])
