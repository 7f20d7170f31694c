import pytest

from tests.extensions.selection.support import ALICE, choose, definition, fill

pytestmark = pytest.mark.slow

SEAT = {"type": "object", "properties": {"row": {"type": "integer"}}, "required": ["row"]}
BOOK = definition(
    "book",
    "Book a table.",
    ["name"],
    name={"type": "string"},
    guests={"type": "integer", "maximum": 8},
    room={"enum": ["garden", "hall"]},
    tags={"type": "array", "items": {"type": "string"}},
    seat=SEAT,
)
ANN = {"name": "Ann"}


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([fill(name="007", guests=4, tags=["a"])], {"name": "007", "guests": 4, "tags": ["a"]}),
        ([fill(name="12", guests="", seat=None)], {"name": "12"}),
        # Repairs of form
        ([fill(**ANN, guests="4 people"), fill(guests=4)], ANN | {"guests": 4}),
        ([fill(**ANN, room="Garden"), fill(room="garden")], ANN | {"room": "garden"}),
        ([fill(**ANN, tags="quiet"), fill(tags=["quiet"])], ANN | {"tags": ["quiet"]}),
        # A missing fact is asked for, and not repaired
        ([fill(guests=4)], "needs_input"),
        ([fill(name="")], "needs_input"),
        ([fill(["name"], name="John Doe")], "needs_input"),
        ([fill(["room"], **ANN)], "needs_input"),
        ([fill(["name"], **ANN)], ANN),
        # A repair invents nothing, drops nothing, and touches nothing else
        ([fill(**ANN, guests=40), fill(guests=8)], "needs_input"),
        ([fill(**ANN, room="cellar"), fill(room="hall")], "needs_input"),
        ([fill(**ANN, seat={}), fill(seat={"row": 1})], "needs_input"),
        ([fill(**ANN, room="cellar"), fill()], "needs_input"),
        ([fill(**ANN, guests="four"), fill(name="Eve", guests=4)], "proposal_invalid"),
        ([fill(**ANN, guests="four"), choose("hub__mail")], "model_failed"),
        # It is bounded
        ([fill(**ANN, guests="four"), fill(guests="four")], "proposal_invalid"),
        ([fill(**ANN, gusts=4)], "proposal_invalid"),
        (
            [{"arguments": fill(name="Ann")["arguments"] + fill(name="Eve")["arguments"], "missing": []}],
            "proposal_invalid",
        ),
    ],
)
async def test_arguments_are_held_to_the_schema(routed, model, hub, answers, expected):
    hub.tools.append(BOOK)
    model.script = [choose("hub__book"), *answers]
    broker = (await routed(hub=hub)).broker
    result = await broker.execute("table 007 or 12 for Ann, 4 people", authorization=ALICE, sources=["hub"])
    called = isinstance(expected, dict)
    assert (result.outcome.code, hub.calls) == (("ok", [("book", expected)]) if called else (expected, []))
    assert len(model.questions) == 1 + len(answers)


@pytest.mark.parametrize(
    ("base", "given", "code"),
    [
        ("write", {}, "ok"),
        ("write", {"to": "Ann@example.com", "amount": 50.0, "note": "For the lunch."}, "ok"),
        ("write", {"to": "bob@example.com"}, "needs_input"),
        ("write", {"amount": 5}, "needs_input"),
        ("write", {"note": "John Doe"}, "needs_input"),
        ("read", {"to": "bob@example.com"}, "ok"),
    ],
)
async def test_a_write_is_not_made_with_a_required_value_that_nobody_gave(routed, model, hub, base, given, code):
    text, speed = {"type": "string"}, {"enum": ["slow", "fast"]}
    fields = {"to": text, "amount": {"type": "number"}, "note": text, "speed": speed, "notify": {"type": "boolean"}}
    hub.tools = [definition("pay", "Pay someone.", fields, **fields)]
    said = {"to": "ann@example.com", "amount": 50, "note": "lunch", "speed": "fast", "notify": True}
    model.script = [choose("hub__pay"), fill(**said | given)]
    broker = (await routed(hub=hub, rule=f"{{subjects: all, base: {base}}}")).broker
    result = await broker.execute("pay ann@example.com $50 for lunch, now", authorization=ALICE, sources=["hub"])
    assert (result.outcome.code, len(hub.calls)) == (code, code == "ok")
