"""A fault in a policy stops the start, with its file, line, cause and likely fix."""

import codecs

import pytest

from broker import Broker, PolicyError
from broker.config.policy import read_policy
from broker.extensions import SECTIONS
from tests.notes import ROUTES, TOOLS

LISTED = "GET /v1/notes: {}\n"


@pytest.mark.parametrize(
    ("routes", "message"),
    [
        ("POST /v1/notes:\n  abilites: [notes]", "3: unknown key `abilites`; did you mean abilities?"),
        ("POST /v1/notes:\n  approval:\n    expire: 5m", "4: unknown key `expire`; did you mean expires?"),
        ("POST /v1/notes:\n  base: read\n  base: write", "4: `base` is repeated"),
        ("GET /v1/notes: {public: true}", "2: `GET /v1/notes` is repeated"),
        ("get  /v1/notes: {}", "2: `GET /v1/notes` is repeated from"),
        ("GET /v1/note/{id}: {}", "2: no route GET /v1/note/{id}; did you mean GET /v1/notes/{id}?"),
        ("/v1/notes: {}", "2: `/v1/notes` is not a route; write a method and a pattern"),
        ("POST /v1/notes:", "2: must be a mapping of keys to values; write {} for an empty one"),
        ("POST /v1/notes:\n  approval:", "2: `approval` is empty"),
        ("POST /v1/notes:\n  accept:\n    body:", "2: `body` is empty"),
        ("POST /v1/notes:\xa0{}\nGET /v1/health: {}", "has a no-break space"),
        ("```", "remove the Markdown fence"),
        ("POST /v1/notes: {abilities: notes}", "2: `abilities`: must be a list"),
        (
            "POST /v1/notes:\n\tbase: read",
            "3: bad YAML: found character '\\t' that cannot start any token; indent with",
        ),
        ("POST /v1/notes: {approval: {expires: soon}}", "2: `approval.expires`: `soon` is not a duration"),
        ("POST /v1/notes: {approval: {terms: GET /v1/health}}", "2: `terms` names GET /v1/health, which is not listed"),
        ("POST /v1/notes: {check: POST /v1/notes}", "2: `check` must be a delegable read"),
        ("POST /v1/notes: {check: 'GET /v1/notes/{id}'}\nGET /v1/notes/{id}: {}", "2: `check` needs {id}"),
        ("GET /v1/health: {repeatable: true}", "2: `repeatable` has no effect on a read"),
        ("POST /v1/notes: {non_delegable: true, approval: true}", "2: a non_delegable route is never called"),
        ("POST /v1/notes: {accept: {path: {user: $subject}}}", "2: `accept`: the path has no {user}"),
        ("POST /v1/notes: {accept: {body: {a: $subjct}}}", "did you mean $subject?"),
        ("POST /v1/broker/approvals/{id}/approve: {}", "2: the broker serves"),
    ],
)
async def test_a_faulty_rule(mount, notes, routes, message):
    with pytest.raises(PolicyError, match=r"routes\.yaml:") as raised:
        await mount(notes.app, LISTED + routes)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ("a: {route: GET /v1/note}", "1: no route GET /v1/note; did you mean GET /v1/notes?"),
        ("a: {route: GET /v1/unlisted}", "1: `a` could never run; give GET /v1/unlisted a rule"),
        ("a:\n  route: GET /v1/notes\n  selct: x", "3: unknown key `selct`; did you mean select?"),
        ("a:\n  route: GET /v1/notes\n  select: '[.'", "3: `select`: not a JMESPath expression"),
        ("a: {route: GET /v1/notes, arguments: [runkey]}", "run_key"),
        ("a: {description: x}", "1: `route`: is missing"),
        ("a b: {route: GET /v1/notes}", "1: `a b` cannot name a tool"),
        ("call_api: {route: GET /v1/notes}", "1: there is a tool named `call_api` already"),
    ],
)
async def test_a_faulty_tool(mount, notes, tools, message):
    with pytest.raises(PolicyError, match=r"tools\.yaml:") as raised:
        await mount(notes.app, LISTED, tools)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("limits:\n  deadlin: 5s", "broker.yaml:3: unknown key `deadlin`; did you mean deadline?"),
        ("url: app.example", "broker.yaml:2: `url`: must be an http or https address"),
        ("headers: {request: {who: Authorization}}", "Authorization carries credentials"),
        ("cors_origins: ['*']", "must be a scheme and a host"),
    ],
)
async def test_a_faulty_setting(mount, notes, settings, message):
    with pytest.raises(PolicyError) as raised:
        await mount(notes.app, settings=settings)
    assert message in str(raised.value)


def test_variables_override_the_file_and_are_named_when_faulty(policies):
    folder = policies(settings="limits: {rate: 5/s, deadline: 9s}")
    environ = {"BROKER_LIMITS__DEADLINE": "3s", "BROKER_CORS_ORIGINS": "[https://a.example, https://b.example]"}
    settings = read_policy(folder, environ | {"BROKER_TOKEN": "not a setting"}, {}, SECTIONS).settings
    assert (settings.limits.deadline, settings.limits.rate, len(settings.cors_origins)) == (3, "5/s", 2)
    with pytest.raises(PolicyError, match=r"^BROKER_LIMITS__DEADLIN: unknown key"):
        read_policy(folder, {"BROKER_LIMITS__DEADLIN": "3s"}, {}, SECTIONS)


@pytest.mark.parametrize("written", ["[a, b]", '["a", "b"]', "['a','b', ]\n"])
def test_a_variable_holds_a_list_as_yaml_or_json_writes_it(policies, written):
    environ = {"BROKER_IDENTITY__CREDENTIALS__COOKIES": written, "BROKER_NAME": "[staging] Notes"}
    settings = read_policy(policies(), environ, {}, SECTIONS).settings
    assert (settings.identity.credentials.cookies, settings.name) == (("a", "b"), "[staging] Notes")


@pytest.mark.parametrize(
    ("mark", "encoding"), [(b"", "utf-8"), (codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le")]
)
def test_files_saved_on_windows_read_alike(policies, mark, encoding):
    folder = policies(ROUTES, TOOLS + "# café", "name: Café\ninstructions: |\n  a\n  b\n")
    clean = read_policy(folder, {}, {}, SECTIONS)
    for file in folder.rglob("*.yaml"):
        file.write_bytes(mark + file.read_text().replace("\n", "\r\n").encode(encoding))
    assert read_policy(folder, {}, {}, SECTIONS) == clean


def test_a_file_in_a_legacy_encoding_is_named_with_the_fix(policies):
    folder = policies()
    (folder / "broker.yaml").write_bytes("api_root: /v1\nname: Café\n".encode("cp1252"))
    with pytest.raises(PolicyError, match=r"broker.yaml:2: .* save it as UTF-8"):
        read_policy(folder, {}, {}, SECTIONS)


async def test_a_server_is_told_why_the_start_failed(policies, notes, callers, tmp_path):
    broker = Broker(notes.app, policies=policies("GET /v1/nope: {}"), authenticate=callers)
    sent = []

    async def receive():
        return {"type": "lifespan.startup"}

    async def send(message):
        sent.append(message)

    with pytest.raises(PolicyError):
        await broker({"type": "lifespan", "state": {}}, receive, send)
    assert sent[0]["type"] == "lifespan.startup.failed" and "routes.yaml:1: no route" in sent[0]["message"]
