"""Writes the requests that more than one group sends."""

from typing import Any

from benchmarks.load import MODERN, http, mcp

ISSUES = "/v1/orgs/acme/issues"
ACCEPTED = '"status":"accepted"'
TASK_ID = r'"resultType":"task".*?"taskId":"([^"]+)'
_TAKES_TASKS = {"extensions": {"io.modelcontextprotocol/tasks": {}}}


def bearer(token: str) -> dict[str, str]:
    return {"authorization": f"Bearer {token}"}


def tool(token: str, name: str, /, **arguments: Any) -> bytes:
    return mcp(MODERN, "tools/call", {"name": name, "arguments": arguments}, bearer(token))


def tool_as_task(token: str, name: str, /, **arguments: Any) -> bytes:
    """A call by a client that takes a task for an answer."""
    params = {"name": name, "arguments": arguments}
    return mcp(MODERN, "tools/call", params, bearer(token), capabilities=_TAKES_TASKS)


def poll(token: str, task: str) -> bytes:
    return mcp(MODERN, "tasks/get", {"taskId": task}, bearer(token) | {"mcp-name": task}, capabilities=_TAKES_TASKS)


def visit(headers: dict[str, str], page: str) -> bytes:
    return http("GET", f"/v1/broker/{page}", headers | {"accept": "text/html"})
