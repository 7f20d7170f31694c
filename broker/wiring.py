"""Builds the parts of a broker, and joins an extension to them."""

import importlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from starlette.types import ASGIApp

from broker.background import Background
from broker.config.policy import Policy
from broker.console.activity import ActivityView
from broker.console.approvals import ApprovalViews
from broker.console.health import health_routes
from broker.console.names import note_name
from broker.console.operations import OperationViews
from broker.console.pages import Pages
from broker.console.permissions import Permissions
from broker.console.sign_out import SignOutPage
from broker.console.tokens import token_routes
from broker.console.wording import Wording
from broker.egress import Egress
from broker.extension import Extension, Services
from broker.gate import voiding
from broker.gate.approvals import Approvals
from broker.gate.audit import Audit, OnAudit
from broker.gate.authentication import Authenticate, Authentication
from broker.gate.builtin_routes import BuiltInRoutes
from broker.gate.handlers import Handlers
from broker.gate.ledger.headers import BoundHeaders
from broker.gate.ledger.ledger import Ledger
from broker.gate.ledger.operations import Operations
from broker.gate.ledger.records import Recorder
from broker.gate.ledger.repeats import Repeats
from broker.gate.limits import Limiters
from broker.gate.pipeline import Gate
from broker.gate.rulebook import Rulebook
from broker.gate.screening import Screening
from broker.gate.secrets.echoes import without_echoes
from broker.gate.secrets.redaction import Redactors
from broker.gate.sidecar import SidecarChecks
from broker.gate.subrequests import SubrequestsFor
from broker.gate.suspensions import Suspensions
from broker.identity.configured import authenticator
from broker.identity.remembered import RememberedCredentials
from broker.identity.tokens import UserTokens
from broker.product.product import Product
from broker.product.sidecar.starting import sidecar_headers_of
from broker.store.database import Database
from broker.store.vault import Vault
from broker.store.workers import Workers
from broker.tools.registry import ToolRegistry
from broker.tools.runner import ToolRunner
from broker.tools.search import Search
from broker.tools.tasks.polls import TaskPolls
from broker.tools.tasks.records import TaskRecords
from broker.tools.tasks.results import TaskResults
from broker.tools.tasks.work import TaskWork


def build(
    app: ASGIApp,
    policy: Policy,
    policies: Path,
    *,
    authenticate: Authenticate | None,
    abilities: Callable[[], frozenset[str]],
    on_audit: OnAudit | None,
    models: Mapping[str, Any],
    clock: Callable[[], float],
    egress: Egress,
) -> tuple[Services, Gate]:
    """The core of a broker, with no extension and no rule in force. Nothing is opened or started."""
    settings, background = policy.settings, Background()
    product = Product(app, settings.product, policies, settings.url)
    builtin = BuiltInRoutes(settings.api_root, settings.mcp_endpoint, product.root_path)
    tools = ToolRegistry(settings, product, builtin)

    def rulebook() -> Rulebook:
        return tools.catalogue.rulebook

    is_configured = authenticate is None
    authenticate = authenticate or authenticator(settings, policies, product, background, clock)
    database = Database(settings.database, deadline=settings.limits.deadline)
    tokens = UserTokens(settings, database, background, clock, abilities)
    if settings.user_tokens.enabled:
        authenticate = tokens.before(authenticate)
    workers = Workers(database)
    remembered = RememberedCredentials(settings.identity, database, workers, background, clock)
    authentication = Authentication(authenticate, settings, remembered, is_configured=is_configured)

    limiters = Limiters(settings.limits)
    audit = Audit(database, background, clock, on_audit)
    approvals = Approvals(settings, database, audit, authentication, clock)
    background.every(voiding.LOOK_EVERY, voiding.Voiding(approvals, rulebook).catch_up)
    operations = Operations(settings, database, workers, audit, clock)
    suspensions = Suspensions(database, audit, background, clock)
    redactors = Redactors(settings, lambda route: rulebook().schema_of(route))
    product_app = without_echoes(product.app) if settings.identity.link else product.app
    # The gate's own reads go through the gate, which does not exist yet.
    subrequests = SubrequestsFor(
        lambda request: gate.run(request), rulebook, redactors, suspensions.check_effect, settings.limits.deadline
    )
    handlers = Handlers(settings, product_app, builtin.app, authentication, subrequests, background, limiters)
    sidecar_checks = None
    sidecar_headers = sidecar_headers_of(app, settings)
    if sidecar_headers:
        sidecar_checks = SidecarChecks(product, sidecar_headers, settings.identity.credentials)
    gate: Gate = Gate(
        settings=settings,
        rulebook=rulebook,
        builtin=builtin,
        authentication=authentication,
        limiters=limiters,
        suspensions=suspensions,
        screening=Screening(settings, sidecar_checks),
        bound_headers=BoundHeaders(settings),
        redactors=redactors,
        subrequests=subrequests,
        approvals=approvals,
        ledger=Ledger(settings, database, workers, audit, Recorder(database, background), clock),
        repeats=Repeats(operations),
        handlers=handlers,
        audit=audit,
        background=background,
    )

    vault, runner = Vault(database, clock), ToolRunner(gate, tools)
    task_records = TaskRecords(settings, database, vault, workers, clock)
    task_results = TaskResults(task_records, operations, tools)
    task_work = TaskWork(task_records, task_results, approvals, tools, runner, background)

    services = Services(
        settings=settings,
        clock=clock,
        background=background,
        database=database,
        vault=vault,
        egress=egress,
        product=product,
        builtin=builtin,
        rulebook=rulebook,
        tokens=tokens,
        authentication=authentication,
        limiters=limiters,
        audit=audit,
        approvals=approvals,
        operations=operations,
        suspensions=suspensions,
        tools=tools,
        runner=runner,
        tasks=TaskPolls(task_records, task_results, task_work, suspensions, subrequests, audit),
        search=Search(tools, builtin, background),
        pages=Pages(settings, builtin.prefix, rulebook, clock),
        models=models,
    )
    builtin.not_found = services.pages.not_found
    services.pages.on_visit = partial(note_name, database, clock)
    add(_built_in(services, subrequests), services)
    return services, gate


def _built_in(services: Services, subrequests: SubrequestsFor) -> Extension:
    """The routes, pages and tools that every broker has."""
    settings, database, pages, clock = services.settings, services.database, services.pages, services.clock
    wording = Wording(services.product, services.builtin)
    permissions = Permissions(settings, services.authentication, subrequests, clock)
    approvals = ApprovalViews(
        settings, database, services.approvals, services.rulebook, pages, permissions, wording, clock
    )
    operations = OperationViews(database, services.operations, services.tasks.results, pages, permissions, wording)
    routes = [
        *approvals.routes(),
        *operations.routes(),
        ActivityView(database, services.audit, pages, permissions, wording, services.rulebook).route(),
        *SignOutPage(settings, pages).routes(),
        *(token_routes(services.tokens) if settings.user_tokens.enabled or settings.identity.link else ()),
        *health_routes(database),
        services.search.route,
    ]
    return Extension(
        routes=routes,
        links={"Approvals": "/approvals", "Rulings": "/operations", "Activity": "/activity"},
        tools=[operations.tool(services.builtin.prefix), services.search.tool],
        periodic=[
            (15, services.operations.recover),
            (600, services.operations.prune),
            (15, services.tasks.records.erase_expired),
            (600, services.tasks.records.prune),
        ],
    )


def install(name: str, services: Services) -> Extension:
    """Imports the extension in `broker/extensions/{name}/`, and adds it."""
    module = importlib.import_module(f"broker.extensions.{name}.extension")
    extension: Extension = module.install(services)
    services.pages.add_templates(Path(str(module.__file__)).with_name("templates"))
    add(extension, services)
    return extension


def add(extension: Extension, services: Services) -> None:
    """Its routes and tools are in force from the next policy that is bound."""
    for route in extension.routes:
        services.builtin.add(route)
    for tool in extension.tools:
        services.tools.add(tool)
    for source in extension.tool_sources:
        services.tools.sources[source.name] = source
    for seconds, work in extension.periodic:
        services.background.every(seconds, work)
    services.pages.links |= extension.links
    if extension.sign_in:
        services.authentication.console_sign_in = extension.sign_in
        services.pages.sign_in_url = extension.sign_in.path
    if extension.challenge:
        services.authentication.challenge = extension.challenge
    if extension.prover:
        services.operations.provers.append(extension.prover)
    if extension.guide:
        services.operations.guides.append(extension.guide)
