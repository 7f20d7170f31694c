"""A feature whose extra is not installed names the line that installs it."""

import importlib
import re
import sys
import tomllib
from pathlib import Path

import pytest

from broker import PolicyError
from tests.cli.running import broker

JWT = "governs: mcp-only\nidentity: {jwt: {issuer: me, audience: you, secret_env: KEY}}"
OIDC = "console: {oidc: {issuer: 'http://localhost', client_id: console}}"


def pip_line(extra):
    return f"pip install 'tool-broker[{extra}]'"


def model(provider):
    return f"selection: {{models: {{small: {{provider: {provider}, model: any}}}}}}"


@pytest.mark.parametrize(
    ("module", "extra", "settings", "options"),
    [
        ("jose", "jwt", JWT, {"authenticate": None}),
        ("jose", "jwt", OIDC, {}),
        ("psycopg", "postgres", "", {"database": "postgresql:///unused?host=/nonexistent"}),
        ("onnxruntime", "embeddings", "selection: {ranker: hybrid}", {}),
        ("anthropic", "anthropic", model("anthropic"), {}),
        ("openai", "openai", model("openai"), {}),
    ],
)
async def test_a_setting_that_lacks_its_extra_stops_the_start(
    mount, notes, monkeypatch, module, extra, settings, options
):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(PolicyError, match=re.escape(pip_line(extra))):
        await mount(notes.app, settings=settings, **options)


def test_importing_the_toolset_names_its_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "broker.selection.toolset", raising=False)
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)
    with pytest.raises(ImportError, match=re.escape(pip_line("pydantic-ai"))):
        importlib.import_module("broker.selection.toolset")


async def test_a_collector_that_nothing_can_export_to_is_reported(mount, notes, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk", None)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://collector.invalid")
    await mount(notes.app)
    assert pip_line("otel") in caplog.text


@pytest.mark.parametrize("arguments", [("demo", "--port", "0"), ("check",), ("matrix",), ("tools",)], ids=" ".join)
def test_a_command_on_the_reference_product_names_the_demo_extra(tmp_path, arguments):
    program = "import sys; sys.modules['argon2'] = None; from broker.cli import main; main()"
    ended = broker(*arguments, command=(sys.executable, "-c", program), cwd=tmp_path)
    assert ended.returncode == 1
    assert pip_line("demo") in ended.stderr
    assert "Traceback" not in ended.stderr


def test_the_extra_named_all_holds_every_other():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    others = sorted(extras.keys() - {"all"})
    assert extras["all"] == [f"tool-broker[{','.join(others)}]"]
