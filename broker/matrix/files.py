"""Writes the report as JSON, as JUnit XML and as one HTML page."""

import json
import re
from dataclasses import asdict
from importlib.metadata import version
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from jinja2 import Environment, PackageLoader, StrictUndefined

from broker.matrix.plan import STANDARD_CASES
from broker.matrix.results import Cell, Report
from broker.matrix.ways import PATHS

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _place(cell: Cell) -> dict[str, Any]:
    return {"route": cell.route, "path": cell.path, "tool": cell.tool, "case": cell.case}


def _cell(cell: Cell) -> dict[str, Any]:
    step = cell.key_step
    # A cell can be red although its calls went as expected, or before it has made one.
    observed = step.observed
    if cell.red and not step.problems:
        observed = cell.reason
    told = {"expected": step.expected, "observed": observed, "ok": cell.ok}
    return {**_place(cell), **told, "state": cell.state, "reason": cell.reason, "steps": list(map(asdict, cell.steps))}


def _document(report: Report) -> dict[str, Any]:
    skipped = [cell for cell in report.cells if cell.state == "not_applicable"]
    return {
        "ok": report.ok,
        "app": report.app,
        "policy_digest": report.policy_digest,
        "started": report.started,
        "cells": list(map(_cell, report.ran)),
        "uncovered": report.uncovered,
        "not_applicable": [{**_place(cell), "reason": cell.reason} for cell in skipped],
        "waivers": report.waivers,
        "faults": [
            {"name": each.name, "caught_by": each.cell and _cell(each.cell), "skipped": each.skipped or None}
            for each in report.faults
        ],
        "notes": report.notes,
    }


def as_json(report: Report) -> str:
    return json.dumps(_document(report), indent=1) + "\n"


def as_html(report: Report) -> str:
    pages = Environment(loader=PackageLoader("broker.matrix"), autoescape=True, undefined=StrictUndefined)
    present = {cell.case for cell in report.cells}
    cases = [*(case for case in STANDARD_CASES if case in present), *sorted(present - set(STANDARD_CASES))]
    facts = {"report": report, "failures": report.failures, "paths": PATHS, "version": version("tool-broker")}
    return pages.get_template("report.html").render(facts, data=_document(report) | {"cases": cases})


def as_junit(report: Report) -> str:
    suites = Element("testsuites")
    suite = SubElement(suites, "testsuite", name="path matrix", time=f"{report.seconds:.1f}")

    def add(group: str, name: str, result: str | None, message: str, text: str = "") -> None:
        case = SubElement(suite, "testcase", classname=group, name=name)
        if result:
            SubElement(case, result, message=message).text = text

    for cell in report.cells:
        result = None
        if not cell.ok:
            result = "failure" if cell.red else "skipped"
        exchange = f"{cell.key_step.request}\n\n{cell.key_step.reply}".strip()
        add(cell.route, f"{cell.case} by {cell.way}", result, cell.reason, exchange)
    for name in report.uncovered:
        add(name, "covered", "failure", "no cell covers this")
    for name, reason in report.waivers.items():
        add(name, "covered", "skipped", f"waived: {reason}")
    for fault in report.faults:
        result = None
        if not fault.cell:
            result = "skipped" if fault.skipped else "failure"
        add("self-test", fault.name, result, fault.skipped or "no cell turned red")
    for key, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
        suite.set(key, str(len(list(suite.iter(tag)))))
    return _NOT_XML.sub("\ufffd", tostring(suites, encoding="unicode")) + "\n"
