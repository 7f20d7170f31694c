"""The manual is held to the product: its examples work, its links lead somewhere, and its tables are current."""

import ast
import importlib
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tomllib
import typing
from contextlib import ExitStack
from pathlib import Path
from string import Template
from types import SimpleNamespace

import pytest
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
from docs.generate import TABLES, brought_up_to_date, key_rows, parsed_commands
from product_api.app import POLICIES
from product_api.demo import demo
from tests.support import Wire, in_process

Settings = settings_model(SECTIONS, SECTIONS)
ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/README.md")]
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


def test_every_key_of_the_matrix_is_on_its_page():
    text = (ROOT / "docs/reference/matrix.md").read_text()
    assert [key for key in keys_of(File) if not re.search(rf"[`.{{]{key}[`.,]|\b{key}:", text)] == []


@pytest.mark.parametrize("name", TABLES)
def test_each_generated_table_stands_once_and_is_current(name):
    [text] = [page.read_text() for page in PAGES if f"<!-- generated: {name} -->" in page.read_text()]
    assert text == brought_up_to_date(text), "run `make format`"


def test_a_key_with_no_description_cannot_be_left_out_of_a_table():
    class Undescribed(BaseModel):
        colour: str = "red"

    with pytest.raises(ValueError, match="colour has no description"):
        list(key_rows(Undescribed))


def codes_made_in(source):
    """Finds each literal code that is given to a function or class that makes an outcome."""
    position_of_code = {"refused": 0, "unavailable": 0, "Refusal": 0, "broken": 0, "unknown": 0, "Outcome": 2}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in position_of_code:
            # The OpenAPI package has another `unknown`, which words an error and takes no HTTP status.
            if node.func.id == "unknown" and not isinstance(getattr(node.args[-1], "value", None), int):
                continue
            position = position_of_code[node.func.id]
            yield from (each.value for each in node.args[position : position + 1] if isinstance(each, ast.Constant))


def test_the_page_of_codes_has_every_code_and_no_other():
    first_cells = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs/reference/codes.md").read_text())
    listed = set(re.findall(r"`(\w+)`", " ".join(first_cells)))
    sources = [path.read_text() for path in ROOT.glob("broker/**/*.py") if "matrix" not in path.parts]
    assert {code for source in sources for code in codes_made_in(source)} - listed == set()
    assert listed - set(re.findall(r'"(\w+)"', "".join(sources))) == set()


def test_every_extra_is_listed():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    text = (ROOT / "docs/mounting.md").read_text().partition("## Extras")[2].partition("\n## ")[0]
    assert [extra for extra in extras if f"`{extra}`" not in text] == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    pages = [page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md")]
    assert [page for page in pages if f"]({page}" not in readme] == []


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
            commands = parsed_commands(name, names[name])
            parsed = commands.get(name) or commands[f"{name} {words[0]}"]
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
    ("names", "page"), [(SECRET_NAMES + SECRET_ENDINGS, "secrets.md"), (VOLATILE_NAMES, "reference/approvals.md")]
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


def assert_shown(expected, output):
    """Each line that a page shows is in the output, in order. `…` stands for any text."""
    pattern = "(?s:.*?)".join(re.escape(line).replace("…", ".*") for line in expected.splitlines())
    assert re.search(pattern, output), f"expected:\n{expected}\ngot:\n{output}"


@pytest.mark.slow
def test_the_tutorial_works_as_it_is_written(tmp_path):
    """Saves each block that starts with a file's name, and runs each command of the `console` blocks."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    text = (ROOT / "docs/tutorial.md").read_text().replace(":8000", f":{port}")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "no_proxy": "127.0.0.1"}
    terminal = {"cwd": tmp_path, "env": environment, "text": True, "stdout": subprocess.PIPE}
    approval_id = None

    with ExitStack() as servers:
        for _, language, block in FENCE.findall(text):
            if language in ("python", "yaml"):
                (tmp_path / block.splitlines()[0].removeprefix("# ")).write_text(block)
            for command, expected in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", block):
                words = shlex.split(re.sub(r"\bID\b", str(approval_id), command))
                if words[0] == "export":
                    environment.update(word.split("=") for word in words[1:])
                elif words[:2] == ["broker", "serve"]:
                    server = servers.enter_context(subprocess.Popen([*words, "--port", str(port)], **terminal))
                    servers.callback(server.terminate)
                    assert_shown(expected, server.stdout.readline())
                else:
                    words = [Template(word).substitute(environment) for word in words]
                    ended = subprocess.run(words, stderr=subprocess.STDOUT, timeout=120, **terminal)
                    assert_shown(expected, ended.stdout)
                    assert expected or ended.returncode == 0, ended.stdout
                    approval_id = approval_id or next(iter(re.findall(r"apr_\w+", ended.stdout)), None)
    assert approval_id, "the tutorial's commands were not found"
