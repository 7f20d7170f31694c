"""Adds to the matrix's findings what a baseline and SARIF need: what each did, and where its handler is."""

import inspect
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from broker.matrix.diff.frameworks import declaration_of
from broker.matrix.diff.handlers import SourceReader, is_library, serving_functions
from broker.matrix.harness import Harness
from broker.matrix.results import MatrixFinding, Step
from broker.matrix.ways import HANDLER
from broker.product.routes import RouteInfo

# The gate knows nothing of objects, members and roles, so only the product can refuse these.
_CASES_FOR_THE_HANDLER = ("foreign-object", "wrong-organization", "removed-member", "lowered-role")


def with_details(findings: list[MatrixFinding], harness: Harness) -> list[MatrixFinding]:
    routes = harness.broker.services.product.table.routes()
    sources = SourceReader()
    detailed = []
    for finding in findings:
        evidence = set(finding.evidence)
        for cell in finding.cells:
            evidence.update(cell.key_step.evidence or (), _written_marks(cell.key_step, harness))
        handler = None
        if finding.route in routes and _is_about_the_handler(finding):
            handler = _place_of(routes[finding.route], sources)
        detailed.append(replace(finding, evidence=frozenset(evidence), handler=handler))
    return detailed


def _written_marks(step: Step, harness: Harness) -> Iterator[str]:
    """A mark in matrix.yaml is one value of one field, and is the same in every run, so it can be named."""
    marks = harness.expectations.marks
    # A long reply has been cut by now, but a problem may quote a mark from the rest of it.
    text = "\n".join([step.reply, *step.problems]) if step.problems else ""
    for owners_marks in marks.values():
        for mark in owners_marks:
            if mark in text and mark not in marks.get(step.actor, ()):
                yield f"shows the mark `{mark}`"


def _is_about_the_handler(finding: MatrixFinding) -> bool:
    if finding.state != "failed":
        return False
    if finding.case in _CASES_FOR_THE_HANDLER:
        return True
    return any(cell.path == HANDLER.path and cell.state == "failed" for cell in finding.cells)


def _place_of(route: RouteInfo, sources: SourceReader) -> tuple[Path, int] | None:
    """Returns the line of the handler's `def`, or that of its class if a library wrote the method."""
    for function in serving_functions(route.handlers, declaration_of(route).methods):
        for node in sources.nodes(function.__code__):
            return Path(function.__code__.co_filename), node.lineno
    for view_class in filter(inspect.isclass, route.handlers):
        try:
            file, line = inspect.getfile(view_class), inspect.getsourcelines(view_class)[1]
        except (OSError, TypeError):
            continue
        if not is_library(file):
            return Path(file), line
    return None
