"""The same read and write on the reference product, by every path and as every kind of caller."""

import itertools
import shutil

import pytest
from sqlalchemy import text

from broker import Actor
from product_api.app import POLICIES
from product_api.demo import demo
from tests.support import Result, Wire, bearer, listening, over_tcp, serving

pytestmark = pytest.mark.slow

ACTIONS = {
    "read": ("get_issue", {"org": "acme", "number": 1}, "GET", "/v1/orgs/acme/issues/1"),
    "write": ("create_issue", {"org": "acme"}, "POST", "/v1/orgs/acme/issues"),
    "non-delegable": ("delete_org", {"org": "acme"}, "DELETE", "/v1/orgs/acme"),
}
# The HTTP status of each action, and the gate's code where the gate refuses.
EXPECTED = {
    "owner": [(200, None), (201, None), (403, "non_delegable")],
    "readonly": [(200, None), (403, "missing_ability"), (403, "non_delegable")],
    "outsider": [(404, None), (404, None), (403, "non_delegable")],
    "removed": [(404, None), (404, None), (403, "non_delegable")],
    "revoked": [(401, "unauthenticated")] * 3,
}


async def take(path, action, title, token, wire, broker):
    """The status, the gate's code, and all the text that came back."""
    tool, arguments, method, address = ACTIONS[action]
    body = {"title": title} if action == "write" else None
    generic = {"method": method, "path": address} | ({"body": body} if body else {})
    named = path != "call_api" and tool in broker.services.tools.catalogue.tools
    call = (
        {"name": tool, "arguments": arguments | (body or {})} if named else {"name": "call_api", "arguments": generic}
    )
    if path == "python":
        result = Result((await broker.call(**call, authorization=f"Bearer {token}")).wire())
    else:
        if path == "rest":
            response = await wire.http.request(method, address, json=body, headers=bearer(token))
        else:
            response = await wire.post("tools/call", call, token=token)
        if "result" not in response.json():
            return response.status_code, response.json().get("code"), response.text
        result = Result(response.json()["result"])
    code = result.outcome["code"] if result.outcome["effects"] == "not_started" else None
    return result.outcome["http_status"], code, str(result.wire)


@pytest.mark.parametrize("named_tools", [True, False], ids=["with named tools", "without"])
async def test_every_path_gives_the_same_decision_and_the_same_effect(tmp_path, named_tools):
    policies = shutil.copytree(POLICIES, tmp_path / "policies")
    if named_tools:
        (policies / "tools/danger.yaml").write_text("delete_org: {route: 'DELETE /v1/orgs/{org}'}")
    else:
        shutil.rmtree(policies / "tools")
    sock, url = listening()
    async with (
        demo(tmp_path / "data", url, policies=policies) as started,
        serving(started.app, sock),
        over_tcp(url) as http,
    ):
        broker, wire, tokens = started.app, Wire(http), dict(started.info["tokens"])

        def column(query):
            with started.engine.connect() as connection:
                return connection.scalars(text(query)).all()

        member = Actor(subject=started.users["member"], delegated=False)
        tokens["removed"] = (await broker.tokens.mint(member, name="x", abilities=broker.tokens.abilities())).token
        assert (await take("rest", "read", "", tokens["removed"], wire, broker))[0] == 200
        await http.delete("/v1/orgs/acme/members/member@example.com", headers=bearer(tokens["interactive"]))
        [first] = column("SELECT title FROM issues JOIN organizations o ON o.id = org_id WHERE slug = 'acme'")

        for path, who in itertools.product(["tool", "call_api", "python", "rest"], EXPECTED):
            for action, expected in zip(ACTIONS, EXPECTED[who], strict=True):
                title = f"{action} by {who} through {path}"
                status, code, said = await take(path, action, title, tokens[who], wire, broker)
                assert (status, code) == expected, title
                assert (first in said) == (status == 200), title
                assert column("SELECT title FROM issues").count(title) == (status == 201), title
                assert "acme" in column("SELECT slug FROM organizations"), title
