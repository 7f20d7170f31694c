import base64
import html
import json
import sqlite3
from contextlib import closing
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from broker.core.outcome import Abort
from broker.core.secret import Secret
from broker.store.database import Database
from broker.store.vault import Vault, new_key

VALUE = 'pl4nted/s3cret+"é" <&> ~~~???'
WIKI = {"to": "upstream:wiki", "address": "https://wiki.test/mcp"}
BOUND = {WIKI["to"]: WIKI["address"]}


@pytest.fixture
async def vault(database, clock, monkeypatch):
    monkeypatch.setenv("BROKER_VAULT_KEY", new_key())
    store = Database(database)
    vault = Vault(store, clock)
    await vault.set("wiki", VALUE, bound=BOUND)
    yield vault
    await store.close()


async def refusal(call):
    with pytest.raises(Abort) as abort:
        await call
    return abort.value.outcome.code


async def test_a_secret_opens_only_for_its_name_and_address(vault):
    assert (await vault.inject("wiki", **WIKI)).value == VALUE
    assert await refusal(vault.inject("wiki", **WIKI | {"address": "https://other.test/mcp"})) == "destination_denied"
    assert await refusal(vault.inject("wiki", **WIKI | {"to": "destination:wiki"})) == "destination_denied"
    assert await refusal(vault.inject("other", **WIKI)) == "secret_unavailable"


async def test_the_two_kinds_do_not_stand_in_for_each_other(vault):
    await vault.set_revealable("wifi", "open sesame")
    assert await vault.reveal("wifi") == "open sesame"
    assert await refusal(vault.reveal("wiki")) == "not_found"
    assert await refusal(vault.inject("wifi", **WIKI)) == "destination_denied"


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
async def test_the_database_can_neither_read_nor_rebind_a_secret(vault, tmp_path):
    assert not any(b"pl4nted" in file.read_bytes() for file in tmp_path.iterdir())
    with closing(sqlite3.connect(tmp_path / "broker.db")) as db, db:
        db.execute("UPDATE broker_secrets SET kind = 'reveal', bound = ?", [json.dumps({"upstream:wiki": "x"})])
    assert await refusal(vault.inject("wiki", to="upstream:wiki", address="x")) == "secret_unavailable"
    assert await refusal(vault.reveal("wiki")) == "secret_unavailable"
    assert await refusal(vault.rotate("wiki", "a new value")) == "secret_unavailable"


async def test_a_value_and_the_key_can_each_be_rotated(vault, monkeypatch, tmp_path):
    await vault.rotate("wiki", "a new value")
    (old,), new, file = vault.keys(), new_key(), tmp_path / "key"
    monkeypatch.delenv("BROKER_VAULT_KEY")
    monkeypatch.setenv("BROKER_VAULT_KEY_FILE", str(file))
    file.write_text(f"{new}\n{old}\n")
    assert await vault.reseal() == 1
    file.write_text(old)
    assert await refusal(vault.inject("wiki", **WIKI)) == "secret_unavailable"
    file.write_text(f"{new}\r\n", encoding="utf-8-sig")
    assert (await vault.inject("wiki", **WIKI)).value == "a new value"


@pytest.mark.parametrize("key", ["", "hunter2"])
async def test_a_missing_or_weak_key_is_named(vault, monkeypatch, key):
    monkeypatch.setenv("BROKER_VAULT_KEY", key)
    with pytest.raises(Abort, match="BROKER_VAULT_KEY"):
        await vault.inject("wiki", **WIKI)


ECHOES = {
    "raw": str,
    "percent": lambda text: quote(text, safe=""),
    "percent twice": lambda text: quote(quote(text, safe="")),
    "form": quote_plus,
    "json": json.dumps,
    "json with slashes escaped": lambda text: json.dumps(text, ensure_ascii=False).replace("/", r"\/"),
    "json twice": lambda text: json.dumps(json.dumps(text)),
    "html": html.escape,
    "hex": lambda text: text.encode().hex(),
    "base64": lambda text: base64.b64encode(text.encode()).decode(),
    "basic": lambda text: base64.b64encode(f"git:{text}".encode()).decode(),
    "url-safe": lambda text: base64.urlsafe_b64encode(f"user:{text}!".encode()).decode(),
    "wrapped": lambda text: base64.encodebytes(bytes(45) + text.encode()).decode().replace("A", "", 60),
}


@pytest.mark.parametrize("echo", ECHOES)
def test_an_echo_is_scrubbed_however_it_is_written(echo):
    before, after = Secret(VALUE).scrub(f"<<{ECHOES[echo](VALUE)}>>").split("[secret]")
    assert before.startswith("<<") and after.endswith(">>") and len(before + after) < 20


@settings(max_examples=25)
@given(st.text(min_size=8, max_size=20), st.sampled_from(["raw", "percent", "json", "html", "hex", "basic"]))
def test_any_secret_is_found(value, echo):
    assert "[secret]" in Secret(value).scrub(ECHOES[echo](value))


def test_other_content_is_left_as_it_is():
    secret = Secret(VALUE)
    assert secret.scrub_bytes(b"\xff\x00" + VALUE.encode()) == b"\xff\x00[secret]"
    assert secret.scrub_json({VALUE: [VALUE, 1, None, "plain"]}) == {"[secret]": ["[secret]", 1, None, "plain"]}
    assert f"{secret} {secret!r}" == "[secret] [secret]"


def test_a_long_run_of_backslashes_is_scrubbed_without_stalling():
    assert Secret(VALUE).scrub("\\" * 500_000 + f" {VALUE}").endswith("\\ [secret]")
