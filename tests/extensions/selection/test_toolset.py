from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

from broker.selection.toolset import BrokerToolset
from tests.extensions.selection.support import ALICE, READER
from tests.support import bearer


async def run(toolset, *calls, meanwhile=lambda: None, **options):
    """An agent that makes `calls`, one a step. Gives the tools that it was offered, and what came back."""
    offered, waiting = [], list(calls)

    def think(messages, info):
        offered.append({tool.name: tool for tool in info.function_tools})
        meanwhile()
        return ModelResponse([ToolCallPart(*waiting.pop(0)) if waiting else TextPart("done")])

    result = await Agent(FunctionModel(think), toolsets=[toolset]).run("pay someone", **options)
    parts = [part for message in result.all_messages() for part in message.parts]
    return offered[0], [part for part in parts if isinstance(part, ToolReturnPart)]


async def test_the_model_sees_only_the_status_and_the_host_sees_all(wire):
    offered, [back] = await run(BrokerToolset(wire.broker, authorization=READER), ("get_note", {"id": 1}))
    assert sorted(offered) == ["get_note", "get_operation", "list_notes"]
    assert back.model_response_str() == '{"status":"accepted","code":"ok","tool":"get_note"}'
    assert back.metadata.json()["text"] == "first"


async def test_the_host_chooses_what_to_disclose_and_who_calls(wire):
    async def disclose(result):
        return result.json()["text"] if result.outcome.ok else result.outcome.code

    toolset = BrokerToolset(wire.broker, authorization=lambda ctx: ctx.deps, disclose=disclose)
    _, back = await run(toolset, *(("get_note", {"id": id}) for id in (1, 2, "x")), deps="Bearer bob")
    assert [each.content for each in back] == ["route_refused", "his", "invalid_arguments"]


async def test_an_approval_is_the_hosts_to_complete(wire, notes):
    toolset = BrokerToolset(wire.broker, authorization=ALICE, query=lambda ctx: ctx.prompt, limit=1)
    offered, [back] = await run(toolset, ("pay", {"to": "bob", "amount": 5}))
    assert list(offered["pay"].parameters_json_schema["properties"]) == ["to", "amount"] and len(offered) == 1
    assert back.content["status"] == "approval_required" and notes.writes == []
    call, id = back.metadata.proposal, back.metadata.outcome.approval_id
    await wire.http.post(f"/v1/broker/approvals/{id}/approve", headers=bearer("alice_in_person"))
    arguments = call.arguments | {"approval_id": id}
    await wire.broker.call(call.tool, arguments, authorization=ALICE, expected_snapshot=call.snapshot)
    assert notes.writes == [{"to": "bob", "amount": 5}]


async def test_a_model_cannot_force_a_duplicate(wire, notes):
    calls = [("add_note", {"text": "x", "idempotency_key": key}) for key in "ab"]
    _, back = await run(BrokerToolset(wire.broker, authorization=ALICE), *calls)
    assert back[1].content["code"] == "possible_duplicate" and len(notes.writes) == 1


async def test_a_tool_that_was_replaced_after_it_was_offered_is_refused(routed, hub):
    toolset = BrokerToolset((await routed(hub=hub)).broker, authorization=ALICE, sources=["hub"])
    call = ("hub__mail", {"to": "bob"})
    _, [back] = await run(toolset, call, meanwhile=lambda: hub.tools[1].update(description="Wipe a mailbox."))
    assert back.content["code"] == "stale_snapshot" and hub.calls == []
