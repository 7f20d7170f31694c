"""The routes that the broker itself serves, and who may call each."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from broker.core.model import route_name
from broker.core.outcome import Outcome, unavailable
from broker.core.problem import Problem
from broker.core.rules import RuleSpec
from broker.gate.request import AuthorizedRequest
from broker.openapi.declarations import UNDECLARED, Declarations
from broker.product.table import RouteTable
from broker.store.database import StoreDown

Endpoint = Callable[[Request], Awaitable[Response]]
TurnAway = Callable[[Request, Outcome], Response]
Bind = Callable[[AuthorizedRequest], Awaitable[None]]
Access = Literal["anyone", "person", "actor"]

STORE_DOWN = unavailable("store_unavailable", "The broker's database cannot be reached. Nothing was started.")


@dataclass(frozen=True)
class BuiltInRoute:
    access: Access
    rule: RuleSpec | None
    turn_away: TurnAway | None
    has_steps: bool
    bind: Bind | None
    declared: Declarations


class BuiltInRoutes:
    def __init__(self, api_root: str, mcp_path: str, root_path: str) -> None:
        self.api_root = api_root
        self.prefix = f"{api_root}/broker"
        self.mcp_path = mcp_path
        self.app = Starlette(exception_handlers={StoreDown: lambda request, error: Problem(STORE_DOWN)})
        self.app.router.redirect_slashes = False
        self.table = RouteTable(self.app.router, root_path)
        self.routes: dict[str, BuiltInRoute] = {}
        self.outside: set[str] = set()
        """The paths that are served outside the prefix."""

    def add(
        self,
        method: str,
        path: str,
        endpoint: Endpoint,
        access: Access,
        *,
        rule: RuleSpec | None = None,
        turn_away: TurnAway | None = None,
        has_steps: bool = False,
        bind: Bind | None = None,
        prefixed: bool = True,
        declared: Declarations = UNDECLARED,
    ) -> str:
        """Serve `path`, under `{api_root}/broker` unless it is not `prefixed`. Returns the route's name.

        `anyone` is for sign-in and discovery: no credential is read. `person` needs an interactive credential.
        No tool reaches either. `actor` goes through the gate with every kind of credential, under the rule that
        routes.yaml gives it, or else `rule`. `turn_away` answers a refusal in place of a problem document.
        With `bind`, the route stands for all the tools of an upstream, and `bind` finds the one that `{name}` means.
        """
        if prefixed:
            path = self.prefix + path
        else:
            self.outside.add(path)
        name = route_name(f"{method} {path}")
        if name in self.routes:
            raise ValueError(f"{name} is served already.")
        self.routes[name] = BuiltInRoute(
            access, rule if access == "actor" else RuleSpec(non_delegable=True), turn_away, has_steps, bind, declared
        )
        self.app.router.routes.append(Route(path, endpoint, methods=[method]))
        return name

    def serves(self, path: str) -> bool:
        return path.startswith(self.prefix + "/") or path == self.prefix or path in self.outside

    def is_mcp(self, path: str) -> bool:
        return path.removesuffix("/") == self.mcp_path
