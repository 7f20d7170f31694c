"""The manual is held to the product: its examples work, its links lead somewhere, and it names every setting."""

import ast
import importlib
import re
import shlex
import shutil
import typing
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer
from pydantic import BaseModel
from ruamel.yaml import YAML

import broker.cli
from broker.config.policy import settings_model
from broker.config.tools import ToolSpec
from broker.core.model import route_name
from broker.core.rules import RuleSpec
from broker.core.secret_names import SECRET_ENDINGS, SECRET_NAMES
from broker.extensions import SECTIONS
from broker.gate.terms import VOLATILE_NAMES
from broker.matrix.expectations import File
from product_api.app import POLICIES
from product_api.demo import demo
from tests.support import Wire, in_process

Settings = settings_model(SECTIONS, SECTIONS)
ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/**/README.md")]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    found = FENCE.findall((ROOT / page).read_text())
    return [re.sub(f"(?m)^{indent}", "", text) for indent, kind, text in found if kind == language]


def keys_of(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        annotation.model_rebuild()
        for name, field in annotation.model_fields.items():
            yield name
            yield from keys_of(field.annotation)
    for inner in typing.get_args(annotation):
        yield from keys_of(inner)


@pytest.mark.parametrize(
    ("annotation", "page"),
    [(Settings, "settings.md"), (RuleSpec, "policies.md"), (ToolSpec, "tools.md"), (File, "reviewing.md")],
)
def test_every_key_is_on_its_page_or_one_that_its_row_links_to(annotation, page):
    text = (ROOT / "docs" / page).read_text()
    for name, field in annotation.model_fields.items():
        assert re.search(rf"`{name}[`:]|^{name}:", text, re.MULTILINE), name
        rows = "".join(re.findall(rf"^\| `{name}` .*", text, re.MULTILINE))
        about = text + "".join((ROOT / "docs" / link).read_text() for link in re.findall(r"\]\(([\w-]+\.md)", rows))
        assert [
            key for key in keys_of(field.annotation) if not re.search(rf"[`.{{]{key}[`.,]|\b{key}:", about)
        ] == [], name


@each_page
def test_yaml_examples_are_valid_policy(page):
    for block in blocks(page, "yaml"):
        written = YAML(typ="safe").load(block)
        if "routes" in written:
            File.model_validate(written)
            continue
        Settings.model_validate({key: value for key, value in written.items() if key in Settings.model_fields})
        for key in written.keys() - Settings.model_fields.keys():
            (RuleSpec if " " in key and route_name(key) else ToolSpec).model_validate(written[key])


def test_the_public_names_are_those_of_the_api_page():
    table = (ROOT / "docs/python.md").read_text().partition("\n## ")[0]
    assert set(re.findall(r"`(\w+)`", table)) - {"broker"} == set(broker.__all__)


def test_the_architecture_page_names_files_that_exist():
    paths = re.findall(r"`((?:\w+/)*\w+\.py|\w+/)`", (ROOT / "docs/architecture.md").read_text())
    elsewhere = {"broker/", "__init__.py", "store.py", "templates/", "commands/", "schemas/"}
    assert [path for path in paths if path not in elsewhere and not (ROOT / "broker" / path).exists()] == []


@each_page
def test_python_examples_import_names_that_exist(page):
    # The example of an extension imports itself, and test_installing.py runs it.
    for block in (each for each in blocks(page, "python") if not each.startswith("# broker/extensions/")):
        for node in ast.walk(ast.parse(block)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("broker"):
                assert all(hasattr(importlib.import_module(node.module), each.name) for each in node.names), node.module


@each_page
def test_commands_have_the_options_that_are_shown(page):
    names = broker.cli.command_modules()
    for block in blocks(page, "sh"):
        for line in re.findall(r"(?:^|\| |\.venv/bin/)broker (.*)", block.replace("\\\n", " "), re.MULTILINE):
            name, *words = shlex.split(line, comments=True)
            command = importlib.import_module(names[name]).command
            if isinstance(command, typer.Typer):
                parsed = typer.main.get_group(command).commands[words[0]]
            else:
                (alone := typer.Typer()).command()(command)
                parsed = typer.main.get_command(alone)
            options = {option for each in parsed.params for option in (*each.opts, *each.secondary_opts)}
            assert {word.partition("=")[0] for word in words if word.startswith("--")} <= options, line


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r'(?:\]\(|src=")(?!https?:)([^)#"\s]*)#?([^)"\s]*)', FENCE.sub("", page.read_text())
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", FENCE.sub("", linked.read_text()), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], anchor


@pytest.mark.parametrize(
    ("names", "page"), [(SECRET_NAMES + SECRET_ENDINGS, "secrets.md"), (VOLATILE_NAMES, "approvals.md")]
)
def test_each_name_that_is_treated_specially_is_listed(names, page):
    text = (ROOT / "docs" / page).read_text()
    assert [name for name in names if f"`{name}`" not in text] == []


async def test_the_readmes_lines_mount_the_broker(notes, policies, tmp_path, monkeypatch):
    async def find(header):
        return SimpleNamespace(user_id="alice", abilities=["read"]) if header == "Bearer alice" else None

    policies("GET /v1/notes: {}")
    monkeypatch.chdir(tmp_path)
    exec(blocks("README.md", "python")[0], names := {"product": notes.app, "tokens": SimpleNamespace(find=find)})
    async with names["app"] as app, in_process(app) as http:
        assert (await Wire(http).api("GET", "/notes")).json() == [notes.notes[1]]
        assert (await Wire(http).post("tools/list", token="bob")).status_code == 401


@pytest.mark.slow
async def test_the_tools_of_the_guide_work_on_the_demo(tmp_path):
    policies = shutil.copytree(POLICIES, tmp_path / "policies")
    (policies / "tools/guide.yaml").write_text(blocks("docs/tools.md", "yaml")[0])
    async with demo(tmp_path / "data", "http://localhost", policies=policies) as started:
        exec(blocks("docs/tools.md", "python")[0], {"broker": started.app})
        async with started.app as app, in_process(app) as http:
            wire = Wire(http, token=started.info["tokens"]["owner"])
            assert "notes.txt" in (await wire.call("list_attachments", {"org": "acme"})).text
            await wire.call("create_issue", {"org": "acme", "title": "Again"})
            await wire.call("close_as_duplicate", {"org": "acme", "number": 2, "of": 1})
            assert (await wire.call("get_issue", {"org": "acme", "number": 2})).json()["state"] == "closed"
            assert "Duplicate of" in (await wire.call("list_comments", {"org": "acme", "number": 2})).text
