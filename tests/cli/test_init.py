"""`broker init`, and the schemas that it writes beside the policies."""

import json
import re
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import jsonschema_rs
import pytest
from fastapi import FastAPI
from ruamel.yaml import YAML

from broker import Broker
from broker.cli.engineer import init, schemas
from tests.cli import recipes, running
from tests.product.test_declared import OPENAPI, Foreign
from tests.support import Wire, in_process

ROOT = Path(__file__).parents[2]
TARGET = "tests.cli.recipes:app"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(recipes, "app", recipes.create())
    init.command(TARGET)
    return tmp_path / "policies"


def opt_in(*paths):
    for path in paths:
        path.write_text(re.sub(r"(?m)^# (?!yaml-language-server)", "", path.read_text()))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.yaml")}


def test_a_broker_that_is_built_on_a_folder_yet_to_be_written_gets_that_folder(tmp_path):
    (tmp_path / "main.py").write_text(
        "from fastapi import FastAPI\nfrom broker import Broker\n"
        "api = FastAPI()\napi.get('/ping')(lambda: 'pong')\n"
        "app = Broker(api, policies='rules', authenticate=lambda request: None)\n"
    )

    done = running.broker("init", "main:app", cwd=tmp_path)

    assert done.returncode == 0, done.stderr
    assert "GET /ping" in (tmp_path / "rules/routes.yaml").read_text()
    assert not (tmp_path / "policies").exists()


async def test_nothing_is_open_until_a_person_opts_in(folder):
    async with Broker(recipes.app) as broker:
        wire = Wire(in_process(broker))
        assert (await wire.api("GET", "/recipes")).outcome["code"] == "unlisted_route"
        opt_in(folder / "routes.yaml", *folder.glob("tools/*"))
        broker.reload()
        assert (await wire.call("list_recipes")).json() == ["Dal"]
        assert (await wire.tools())["list_recipes"]["description"] == 'List "recipes": #1.'
        assert (await wire.call("delete_recipe", {"id": 1})).outcome["status"] == "approval_required"
        for method, path in ("PUT", "/settings"), ("POST", "/admin/reset"):
            assert (await wire.api(method, path)).outcome["code"] == "non_delegable"
        assert broker.policy.rules["GET /v1/recipes"].needs == {"read", "recipes"}


def test_fastapis_own_documentation_is_left_out_wherever_it_is_served(folder):
    recipes.app = FastAPI(docs_url="/manual")
    recipes.app.get("/docs")(list)
    recipes.app.mount("/v2", FastAPI())
    init.command(TARGET, policies=Path("other"))
    assert re.findall(r"GET (/\S*):", Path("other/routes.yaml").read_text()) == ["/docs"]


def test_identity_is_proposed_from_the_openapi(folder):
    assert YAML().load(folder / "broker.yaml")["identity"] == {
        "whoami": {"route": "GET /v1/me", "subject": "username", "name": "login || username || email || name"},
        "link": {"scheme": "Bearer"},
        "credentials": {"headers": ["X-Key"]},
    }


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_second_run_only_adds(folder, newline):
    routes = folder / "routes.yaml"
    edited = routes.read_text().replace("# GET /v1/recipes:", "'get /v1/recipes'  :") + "#   DELETE /gone: {} # café"
    routes.write_text(edited, newline=newline, encoding="utf-8-sig")
    (folder / "tools/me.yaml").unlink()
    before = contents(folder)
    init.command(TARGET)
    assert contents(folder) == before

    @recipes.app.get("/v1/recipes/a: b", name="list_recipes")
    def odd(): ...

    init.command(TARGET)
    after = contents(folder)
    init.command(TARGET)
    assert contents(folder) == after and after.keys() == before.keys()
    assert all(after[path].startswith(old) for path, old in before.items())
    added = ["", "", "## recipes", '# "GET /v1/recipes/a: b": {abilities: [recipes]}  # List Recipes', ""]
    assert after[routes].removeprefix(before[routes]).decode() == newline.join(added)
    assert b"# list_recipes_2:" in after[folder / "tools/recipes.yaml"]


def test_an_app_with_another_router_is_drafted_from_its_document(folder, monkeypatch, capsys):
    monkeypatch.setattr(recipes, "app", Foreign())
    init.command(TARGET, other := Path("other"))
    assert "say under `identity` how callers are recognized" in capsys.readouterr().out
    (other / "api.json").write_text(json.dumps(OPENAPI))
    with (other / "broker.yaml").open("a") as file:
        file.write("product: {openapi: api.json}")
    init.command(TARGET, other)
    assert "# GET /v1/users/{user-id}: {abilities: [users]}" in (other / "routes.yaml").read_text()


def test_the_published_schemas_are_current(tmp_path):
    schemas.command(tmp_path)
    for path in tmp_path.glob("*.json"):
        assert (ROOT / "schemas" / path.name).read_text() == path.read_text(), "run `make format` to regenerate"


def test_each_file_names_a_schema_that_accepts_it_and_refuses_a_mistake(folder):
    opt_in(folder / "routes.yaml", *folder.glob("tools/*"))
    for path in contents(folder):
        named = re.match(r"# yaml-language-server: \$schema=(.*)", path.read_text())[1]
        validator = jsonschema_rs.validator_for(json.loads((path.parent / named).read_text()))
        reference = (ROOT / "policies").glob("tools/*" if path.parent.name == "tools" else path.name)
        for each in path, *reference:
            validator.validate(YAML(typ="safe").load(each))
        assert not validator.is_valid({"GET /x": {"aproval": True}})


@pytest.mark.parametrize("starts", [True, False])
def test_routes_that_are_added_at_start_up_are_drafted(folder, capsys, starts):
    @asynccontextmanager
    async def lifespan(app):
        if not starts:
            raise OSError("no database")
        app.get("/v1/late")(lambda: None)
        yield

    recipes.app.router.lifespan_context = lifespan
    init.command(TARGET)
    assert ("GET /v1/late" in (folder / "routes.yaml").read_text()) == starts
    assert ("did not start (OSError: no database)" in capsys.readouterr().out) != starts
