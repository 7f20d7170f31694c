"""The mutation run applies each mutant faithfully, and credits the matrix only with what it found."""

import importlib
import sys
import uuid

import pytest

from benchmarks.mutation.edits import MutantFinder
from benchmarks.mutation.matrix import MatrixRun, classify
from benchmarks.mutation.mutants import Mutant, MutantsFile, MutationError
from benchmarks.mutation.products import HERE, product_names
from benchmarks.mutation.results import MutantResult, ProductResult, as_markdown

ROUTE = "GET /notes/{note_id}"
SOURCE = """
class Notes:
    def may_read(self, user, owner):
        return user == owner

    def may_share(self, user, owner):
        return [user == owner, (user ==
                                owner)]
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    name = f"product_{uuid.uuid4().hex}"
    (tmp_path / name).mkdir()
    (tmp_path / name / "__init__.py").touch()
    (tmp_path / name / "notes.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    return name


def mutant(package="product", input="", **edit):
    edit = {"file": f"{package}/notes.py", "find": "user == owner", "put": "True", **edit}
    return Mutant(name="anyone", edits=[edit], route=ROUTE, input=input, requests=["outsider GET /notes/1"])


@pytest.mark.parametrize(
    ("edit", "reads", "shares"),
    [
        ({"scope": "Notes.may_read"}, True, [False, False]),
        ({"scope": "Notes.may_share", "occurrence": 2}, False, [False, True]),
        ({"scope": "Notes", "find": None, "put": "may_read = lambda *_: True"}, True, [False, False]),
    ],
)
def test_a_mutant_changes_one_check_and_no_file(package, tmp_path, edit, reads, shares):
    finder = MutantFinder(mutant(package, **edit))
    finder.install()
    notes = importlib.import_module(f"{package}.notes").Notes()
    finder.require_used()
    assert (notes.may_read("bob", "ada"), notes.may_share("bob", "ada")) == (reads, shares)
    assert [path.read_text() for path in tmp_path.rglob("notes.*")] == [SOURCE]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"file": "missing/notes.py"}, "there is no file missing/notes.py"),
        ({"scope": "Notes.may_write"}, "defines Notes.may_write 0 times"),
        ({"scope": "Notes.may_read", "find": "owner == user"}, "0 times in Notes.may_read"),
        ({"scope": "Notes.may_share"}, "2 times in Notes.may_share"),
        ({"scope": "Notes.may_share", "occurrence": 3}, "2 times in Notes.may_share"),
    ],
)
def test_a_mutant_that_no_longer_applies_is_an_error(package, edit, cause):
    with pytest.raises(MutationError, match=f"anyone no longer applies: .*{cause}"):
        MutantFinder(mutant(package, **edit))


def test_a_mutant_whose_code_did_not_run_is_an_error(package):
    finder = MutantFinder(mutant(package, scope="Notes.may_read"))
    importlib.import_module(f"{package}.notes")
    with pytest.raises(MutationError, match="imported already"):
        finder.install()
    with pytest.raises(MutationError, match="nothing imported"):
        finder.require_used()


def test_every_mutant_of_the_reference_product_applies():
    edited = [each for each in MutantsFile.read(HERE / "reference").mutants if each.edits]
    assert all(MutantFinder(each).loaders for each in edited)


@pytest.mark.parametrize("name", product_names())
def test_each_product_has_at_least_twenty_mutants(name):
    assert sum(not each.excluded for each in MutantsFile.read(HERE / name).mutants) >= 20


def report(red=(), uncovered=()):
    cell = {"route": ROUTE, "path": "rest", "tool": None, "state": "failed", "ok": False, "reason": "answered ok"}
    cells = [{**cell, "id": f"{ROUTE} {case}", "case": case} for case in red]
    return MatrixRun.of({"ok": False, "cells": cells, "uncovered": list(uncovered)})


@pytest.mark.parametrize(
    ("mutated", "input", "verdict"),
    [
        (report(red=["allowed", "foreign-object"]), "", "red"),
        (report(red=["allowed"]), "", "missed"),
        (report(uncovered=[ROUTE]), "", "uncovered"),
        (report(uncovered=[f"{ROUTE}/comments"]), "", "missed"),
        (report(uncovered=[f"{ROUTE}: note_id"]), "", "uncovered"),
        (report(uncovered=[f"{ROUTE}: folder_id"]), "", "missed"),
        (report(uncovered=[f"{ROUTE}: folder_id"]), "folder_id", "uncovered"),
    ],
)
def test_only_a_new_red_cell_or_a_warning_about_the_mutant_counts(mutated, input, verdict):
    assert classify(mutant(input=input), report(red=["allowed"]), mutated)[0] == verdict


@pytest.mark.parametrize(
    ("unchanged", "others", "meets", "row"),
    [
        ([], ["uncovered", "excluded"], True, "| notes | 20 | 19 (95%) | 1 | 0 | 0 | 1 | 0 |"),
        ([], ["uncovered", "uncovered"], False, "| notes | 21 | 19 (90%) | 2 | 0 | 0 | 0 | 0 |"),
        ([], ["missed"], False, "| notes | 20 | 19 (95%) | 0 | 1 | 0 | 0 | 0 |"),
        ([], ["error"], False, "| notes | 20 | 19 (95%) | 0 | 0 | 1 | 0 | 0 |"),
        (["leak"], [], True, "| notes | 19 | 19 (100%) | 0 | 0 | 0 | 0 | 0 |"),
        (["allowed"], [], False, "| notes | 19 | 19 (100%) | 0 | 0 | 0 | 0 | 1 |"),
    ],
)
def test_the_target_is_95_percent_red_with_the_rest_uncovered(unchanged, others, meets, row):
    mutants = [MutantResult("anyone", ROUTE, verdict, []) for verdict in ["red"] * 19 + others]
    result = ProductResult("notes", report(red=unchanged), mutants, own_faults=frozenset([f"{ROUTE} leak"]))
    assert result.meets_target == meets
    assert as_markdown([result]).endswith(row)
