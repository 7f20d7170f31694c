"""The `broker execute` command, which has the routing model carry out a request."""

from typing import Annotated, Any

import typer

from broker.app import Broker
from broker.cli.engineer.call import App, DemoData, Token, Url, reach, show
from broker.cli.loading import DEMO_DATA, Policies
from broker.extensions.selection.commands.filter_tools import Limit, Sources, Threshold, Tools


def command(
    request: str,
    sources: Sources = None,
    tools: Tools = None,
    limit: Limit = None,
    threshold: Threshold = 0,
    approval_id: Annotated[str | None, typer.Option(help="Resume the call that this request was stopped at.")] = None,
    idempotency_key: Annotated[str | None, typer.Option(help="A repeat with the same key writes nothing.")] = None,
    url: Url = None,
    app: App = None,
    token: Token = None,
    policies: Policies = None,
    data: DemoData = DEMO_DATA,
) -> None:
    """Have the routing model turn a request into a call, and make it. The exit status is 1 if it does not succeed."""
    given: dict[str, Any] = {"sources": sources, "tools": tools, "limit": limit, "threshold": threshold}
    given |= {"approval_id": approval_id, "idempotency_key": idempotency_key}

    async def in_process(broker: Broker, authorization: str) -> Any:
        return (await broker.execute(request, authorization=authorization, **given)).wire()

    show(reach("execute", {"request": request, **given}, in_process, url, app, token, policies, data))
