"""`broker init` drafts a policies folder from an app's routes."""

import asyncio
import json
import re
import shlex
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from starlette.types import ASGIApp

from broker.app import Broker
from broker.background import Background
from broker.cli import Failure
from broker.cli.engineer import schemas
from broker.cli.engineer.drafts.documents import product_settings
from broker.cli.engineer.drafts.routes import RouteDraft, by_family, drafts_of, rule_lines, tool_lines
from broker.cli.engineer.drafts.settings import settings_lines
from broker.cli.engineer.drafts.text import append, read
from broker.cli.loading import Policies, import_app
from broker.config.files import NoPolicyFolder, PolicyError
from broker.config.policy import Policy, policy_file
from broker.config.settings import Settings
from broker.core.model import METHODS, route_name
from broker.extensions import policy_in
from broker.gate.builtin_routes import BuiltInRoutes
from broker.gate.collisions import check_collisions
from broker.product.bare_requests import fetch_openapi
from broker.product.lifespan import StartupFailed, lifespan_of
from broker.product.product import Product
from broker.product.sidecar.starting import product_app

_RULES = [
    schemas.modeline("routes"),
    "## Assistants are refused every route until you remove the # before it.",
    "## The rules are guesses from the routes' names: read each as you open it.",
]
_TOOLS = [
    schemas.modeline("tools", "../schemas"),
    "## A listed route can be searched for and called without a tool. Give one to the few that matter most.",
]
_ROUTE_KEY = re.compile(rf"""^[#\s]*?(["']?)((?:{"|".join(METHODS)}) +/.*?)\1 *:(?:\s|$)""", re.I)
_TOOL_KEY = re.compile(r"""^(?:# ?)?["']?([\w-]+)["']?:""", re.M)
_MOST_NOTES = 20
_BUILT_IN = ("call_api", "read_api", "search_api", "get_operation")


def command(
    target: Annotated[
        str | None,
        typer.Argument(metavar="[MODULE:APP | URL]", help="An app, or the address of a product in another process."),
    ] = None,
    policies: Policies = None,
    openapi: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="With a URL: the path of its OpenAPI document, or a file. Repeatable."),
    ] = None,
) -> None:
    """Draft a policies folder from an app's routes. Run it again to add new routes; it changes no line."""
    url = target if target and "://" in target else None
    if openapi and not url:
        raise Failure("--openapi goes with a URL; for an app, set `product.openapi` in broker.yaml")
    app = _imported(target) if target and not url else None
    folder = policies or (app.policies if isinstance(app, Broker) else Path("policies"))
    folder.mkdir(parents=True, exist_ok=True)
    policy = _policy(folder, url, openapi or [])
    app = app.product if isinstance(app, Broker) else product_app(app, policy.settings, folder)
    product = Product(app, policy.settings.product, folder, policy.settings.url)
    drafts = asyncio.run(_drafts(app, product, policy.settings))
    settings_file = policy_file(folder, "broker").path
    if not settings_file.exists():
        lines = settings_lines(drafts, product, policy.settings.product)
        append(settings_file, [schemas.modeline("broker")], list(lines))
        policy = policy_in(folder)
    routes_file = policy_file(folder, "routes").path
    builtin = BuiltInRoutes(policy.settings.api_root, policy.settings.mcp_endpoint, "")
    new = _unmentioned(drafts, routes_file, policy, builtin)
    if new or not routes_file.exists():
        append(routes_file, _RULES, list(rule_lines(new)))
    _add_tools(new, folder / "tools", policy)
    schemas.command(folder / "schemas")
    print(f"Added {len(new):,} {'route' if len(new) == 1 else 'routes'} to {routes_file}, commented out.")
    _say_what_was_left_out(product)
    _say_what_is_wrong(product, drafts)
    if policy.settings.mcp_path:
        print(f"MCP will be at {policy.settings.mcp_path}.")
    steps = _collision_steps(product, builtin)
    if not isinstance(app, Broker):
        steps += _identity_steps(policy.settings, settings_file)
    steps.append(f"In {routes_file}, remove the # before each route that assistants may use.")
    serve = ["broker", "serve"]
    if target and not url:
        serve.append(target)
    if policies:
        serve += ["--policies", str(policies)]
    steps.append(shlex.join(serve))
    print("\nNext:", *(f"  {number}. {step}" for number, step in enumerate(steps, 1)), sep="\n")


def _imported(target: str) -> Any:
    """The module may already build a Broker on the folder that is yet to be written."""
    try:
        return import_app(target)
    except NoPolicyFolder as error:
        error.folder.mkdir(parents=True)
        return import_app(target)


def _say_what_was_left_out(product: Product) -> None:
    routes = product.table.routes()
    for name in sorted(product.table.ambiguous()):
        if not routes[name].incidental:
            print(f"Left out {name}: two routes have that name, so give their parameters different ones.")
    incidental = sum(route.incidental for route in routes.values())
    if incidental:
        print(f"Left out {incidental:,} that are no part of the API, such as documentation, pages and static files.")


def _say_what_is_wrong(product: Product, drafts: list[RouteDraft]) -> None:
    notes = product.documents.notes(each.route.name for each in drafts)
    for note in notes[:_MOST_NOTES]:
        print(f"Note: {note}")
    if len(notes) > _MOST_NOTES:
        print(f"There are {len(notes) - _MOST_NOTES:,} more notes. `broker check` gives all that bear on open routes.")


def _policy(folder: Path, url: str | None, documents: list[str]) -> Policy:
    """Reads the folder. If it is new, and is for the product at `url`, that product's settings are filled in."""
    file = policy_file(folder, "broker").path
    if url and not file.exists():
        return policy_in(folder, product=product_settings(url, documents, folder))
    policy = policy_in(folder)
    if url and policy.settings.product.url != url.rstrip("/"):
        raise Failure(f"{file} is not for {url}; set `product.url` there, or choose another folder with --policies")
    if documents:
        print(f"{file} exists, so its `product.openapi` is used, and --openapi is not.")
    return policy


async def _drafts(app: ASGIApp, product: Product, settings: Settings) -> list[RouteDraft]:
    """Starts the app first, since some add routes then. If it cannot start here, its other routes are still drafted."""
    state: dict[str, Any] = {}
    async with AsyncExitStack() as stack:
        try:
            await stack.enter_async_context(lifespan_of(app, state))
        except StartupFailed as error:
            cause = str(error).strip().rpartition("\n")[2]
            print(f"The app did not start ({cause}), so routes that it adds at start-up are missed.")
        await fetch_openapi(product, settings, state, Background())
        return drafts_of(product)


def _unmentioned(drafts: list[RouteDraft], file: Path, policy: Policy, builtin: BuiltInRoutes) -> list[RouteDraft]:
    """Returns the drafts that have no rule, even a commented one, and whose path the broker does not serve itself."""
    known = set(policy.rules)
    for key in filter(None, map(_ROUTE_KEY.match, read(file).splitlines())):
        with suppress(ValueError):
            known.add(route_name(json.loads(f'"{key[2]}"') if key[1] == '"' else key[2]))
    free = (each for each in drafts if not (builtin.serves(each.route.pattern) or builtin.is_mcp(each.route.pattern)))
    return [each for each in free if each.route.name not in known]


def _add_tools(drafts: list[RouteDraft], folder: Path, policy: Policy) -> None:
    written = (name for path in folder.glob("[!.~]*.y*ml") for name in _TOOL_KEY.findall(read(path)))
    taken = {*_BUILT_IN, *policy.tools, *written}
    for family, members in by_family(drafts).items():
        lines = list(tool_lines(members, taken))
        if lines:
            append(folder / f"{family[:64]}.yaml", _TOOLS, lines)


def _collision_steps(product: Product, builtin: BuiltInRoutes) -> list[str]:
    """Tells the user of a path that both the app and the broker claim. `init` never changes an existing broker.yaml."""
    try:
        check_collisions(product, builtin)
    except PolicyError as error:
        return [f"Mend this, or the broker will not start. {error}."]
    return []


def _identity_steps(settings: Settings, file: Path) -> list[str]:
    whoami = settings.identity.whoami
    if whoami:
        print(f"Callers are recognized by asking {whoami.route}; see {file}.")
    if settings.product.url and not settings.product.proxy:
        print("The sidecar does not see requests that go straight to the product, so keep its tokens from assistants.")
    elif settings.governs == "mcp-only":
        print("A credential that MCP has accepted is governed on direct REST too. Other traffic is untouched.")
    if whoami or settings.identity.jwt:
        return []
    return [f"In {file}, say under `identity` how callers are recognized."]
