"""Sends one request by each way in, and reads the answers alike."""

import json
from dataclasses import dataclass

import pytest

from tests.support import bearer

every_way = pytest.mark.parametrize("way", ["tool", "call_api", "python", "rest"])
tool_ways = pytest.mark.parametrize("way", ["tool", "call_api", "python"])


@dataclass
class Told:
    """`text` is all that the caller was given, and `body` is the route's answer alone."""

    outcome: dict
    detail: str
    text: str
    body: str

    @property
    def verdict(self):
        return self.outcome["status"], self.outcome["effects"], self.outcome["code"]

    def json(self):
        return json.loads(self.body)


async def send(wire, way, method, path, body=None, *, token="alice", key=None, approval=None):
    """The way `tool` needs a named tool for the route, as `tools_for` writes them."""
    if way == "rest":
        return await rest(wire, method, path, body, token=token, key=key, approval=approval)
    name, arguments = "call_api", {"method": method, "path": path} | ({} if body is None else {"body": body})
    if way == "tool":
        scope = {"type": "http", "method": method, "path": path, "root_path": "", "headers": []}
        found = wire.broker.services.rulebook().find(scope)
        name, arguments = tool_name(found.route), found.params | (body or {})
        offered = (await wire.tools(token=token))[name]["inputSchema"]["properties"]
        arguments |= {key: int(value) for key, value in found.params.items() if offered[key]["type"] == "integer"}
    controls = {"idempotency_key": key, "approval_id": approval}
    arguments |= {control: value for control, value in controls.items() if value}
    if way == "python":
        result = (await wire.broker.call(name, arguments, authorization=f"Bearer {token}")).wire()
    else:
        result = (await wire.call(name, arguments, token=token)).wire
    texts = [block.get("text", "") for block in result["content"]]
    outcome = result["_meta"]["broker/outcome"]
    detail = json.loads(texts[-1]).get("detail", "") if texts[-1].startswith('{"status":') else ""
    return Told(outcome, detail, json.dumps(result), texts[0])


async def rest(wire, method, path, body=None, *, token="alice", key=None, approval=None, headers=None):
    controls = {"idempotency-key": key, "broker-approval": approval}
    sent = bearer(token) | {name: value for name, value in controls.items() if value} | (headers or {})
    response = await wire.http.request(method, path, json=body, headers=sent)
    text = f"{response.headers.raw} {response.text}"
    if response.headers.get("content-type") == "application/problem+json":
        return Told(response.json(), response.json()["detail"], text, response.text)
    status = response.status_code
    outcome = {
        "status": response.headers.get("broker-status", "accepted" if status < 400 else "refused"),
        "effects": response.headers.get("broker-effects", "none"),
        "code": "ok" if status < 400 else "route_refused",
        "http_status": status,
        "operation_id": response.headers.get("broker-operation"),
        "replayed": "broker-replayed" in response.headers,
        "withheld": [name for name in response.headers.get("broker-withheld", "").split(", ") if name],
    }
    return Told(outcome, "", text, response.text)


def tool_name(route):
    return "".join(char if char.isalnum() else "_" for char in route)


def tools_for(routes):
    """A named tool for each rule of a routes.yaml."""
    names = [line.partition(": ")[0].rstrip(":") for line in routes.splitlines() if line[:1].isupper()]
    return "".join(f'{tool_name(route)}: {{route: "{route}"}}\n' for route in names)


async def approve(wire, told):
    """Approves what a call asked for, as the person, and gives the approval's id."""
    assert told.outcome["status"] == "approval_required", told.text
    id = told.outcome["approval_id"]
    (await wire.http.post(f"/v1/broker/approvals/{id}/approve", headers=bearer("alice_in_person"))).raise_for_status()
    return id


async def shown(wire, told):
    """The approval that a call asked for, as the person's page has it."""
    path = f"/v1/broker/approvals/{told.outcome['approval_id']}"
    return (await wire.http.get(path, headers=bearer("alice_in_person"))).json()


def stored(folder):
    """Every byte of a SQLite database."""
    return b"".join(file.read_bytes() for file in folder.glob("broker.db*"))
