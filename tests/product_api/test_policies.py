"""What an assistant can do in the product under its own policies."""

import pytest

pytestmark = pytest.mark.slow

MESSAGE = {"to": ["team", "member@example.com"], "subject": "<b>Out</b>", "body": "Hi", "attachments": ["notes.txt"]}
SEND = {"org": "acme", **MESSAGE}


async def approved(tracker, tool, arguments):
    asked = await tracker.mcp.call(tool, arguments)
    assert asked.outcome["status"] == "approval_required"
    assert (await tracker(f"POST /v1/broker/approvals/{asked.outcome['approval_id']}/approve")).is_success
    return arguments | {"approval_id": asked.outcome["approval_id"]}


async def test_every_curated_tool_does_its_job(tracker):
    acme, second = {"org": "acme"}, {"org": "acme", "number": 2}
    calls = [
        ("list_organizations", {}, "acme"),
        ("list_members", acme, "viewer@example.com"),
        ("get_attachment", acme | {"name": "notes.txt"}, "last row"),
        ("create_issue", acme | {"title": "Slow start", "labels": ["speed"]}, '"number":2'),
        ("update_issue", second | {"body": "Ten seconds", "if_match": '"1"'}, "Ten seconds"),
        ("add_comment", second | {"body": "Seen too"}, "Seen too"),
        ("list_comments", second, "Seen too"),
        ("close_issue", second, "closed"),
        ("get_issue", second, "closed"),
        ("list_issues", acme | {"label": ["speed"]}, "Slow start"),
        ("search_issues", acme | {"query": "seconds"}, "Slow start"),
    ]
    for name, arguments, shown in calls:
        result = await tracker.mcp.call(name, arguments)
        assert result.outcome["status"] == ("verified" if name == "create_issue" else "accepted"), result.wire
        assert shown in result.text, name
    await tracker.mcp.call("delete_issue", await approved(tracker, "delete_issue", second))
    assert tracker.sql("SELECT number FROM issues") == [(1,), (1,)]


async def test_an_assistant_cannot_reach_what_is_for_people(tracker):
    tables = ["users", "organizations", "memberships", "sessions"]
    before = [tracker.sql(f"SELECT * FROM {table}") for table in tables]
    for route, body, code in [
        ("PATCH /v1/me", {"password": "a longer password"}, "argument_denied"),
        ("PATCH /v1/me", {"display_name": "x", "email": "spy@example.com"}, "argument_denied"),
        ("DELETE /v1/orgs/acme", None, "non_delegable"),
        ("PUT members/outsider@example.com", {"role": "owner"}, "non_delegable"),
        ("DELETE members/member@example.com", None, "non_delegable"),
        ("POST /v1/sessions", tracker.demo.info["sign_in"], "non_delegable"),
        ("GET export", None, "unlisted_route"),
        ("GET /mailbox", None, "unlisted_route"),
    ]:
        assert (await tracker(route, body, "owner")).json()["code"] == code, route
    assert [tracker.sql(f"SELECT * FROM {table}") for table in tables] == before
    assert (await tracker("PATCH /v1/me", {"display_name": "Chief"}, "owner")).json()["display_name"] == "Chief"


async def test_an_approved_message_is_sent_once_and_read_back(tracker):
    terms = (await tracker("POST messages/preview", MESSAGE, "readonly")).json()
    again = await approved(tracker, "send_message", SEND)
    assert (terms["audience"], len(tracker.mailbox)) == (["member@example.com", "viewer@example.com"], 0)

    for _ in range(2):
        assert (await tracker.mcp.call("send_message", again)).outcome["status"] == "verified"
    [mail], [sent] = tracker.mailbox, (await tracker("GET messages")).json()["items"]
    assert (mail["X-RcptTo"], mail["Message-ID"]) == (", ".join(terms["audience"]), sent["message_id"])
    assert (await tracker("GET messages?run_key=other")).json()["items"] == []
    assert "&lt;b&gt;Out" in (await tracker("GET /mailbox")).text
    assert [(await tracker("GET /mailbox", by=by)).status_code for by in ["member in person", "nobody"]] == [403, 303]


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("PUT groups/team", {"people": ["member@example.com", "viewer@example.com", "spy@example.com"]}),
        ("POST attachments", {"name": "notes.txt", "content": "Other"}),
    ],
)
async def test_a_message_whose_terms_changed_is_not_sent(tracker, route, body):
    again = await approved(tracker, "send_message", SEND)
    await tracker(route, body)
    assert (await tracker.mcp.call("send_message", again)).outcome["code"] == "approval_invalid"
    assert (len(tracker.mailbox), tracker.sql("SELECT * FROM messages")) == (0, [])


async def test_mail_that_the_server_never_took_is_not_recorded(tracker, monkeypatch):
    async def refuse(*_):
        return "550 No"

    again = await approved(tracker, "send_message", SEND)
    monkeypatch.setattr("aiosmtpd.handlers.Mailbox.handle_RCPT", refuse, raising=False)
    assert (await tracker.mcp.call("send_message", again)).verdict == ("refused", "not_started", "mail_rejected")
    assert (await tracker("POST messages", MESSAGE)).status_code == 422
    assert (len(tracker.mailbox), tracker.sql("SELECT * FROM messages")) == (0, [])
