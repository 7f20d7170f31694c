import os
import secrets
import shutil
import textwrap
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from sqlalchemy import NullPool, create_engine, make_url

from broker import Broker
from broker.store.migrate import migrate
from tests.notes import ROUTES, TOOLS, Notes
from tests.support import Callers, Clock, Wire, in_process, over_tcp, serving

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--shared", type=Path, help="a folder of outside data: openapi/ and retrieval/")


@pytest.fixture(scope="session")
def shared(request):
    return request.config.getoption("--shared") or pytest.skip("needs --shared DIR")


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("BROKER_", "PRODUCT_"))]:
        monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def no_wait_for_replicas():
    """On PostgreSQL, each new token's first call would take half a second. A test of that wait can `undo` this."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("broker.identity.remembered._SPREADS_WITHIN", 0)
        yield patch


@pytest.fixture
def postgres():
    """The URL of an empty PostgreSQL database."""
    url = make_url(os.environ.get("POSTGRES_URL") or pytest.skip("needs POSTGRES_URL; see .ci/postgres"))
    server = create_engine(url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT", poolclass=NullPool)
    name = f"test_{secrets.token_hex(6)}"
    with server.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        yield url.set(database=name).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    """The URL of an empty database of each kind."""
    return request.getfixturevalue("postgres") if request.param == "postgres" else f"sqlite:///{tmp_path}/broker.db"


@pytest.fixture
def callers():
    return Callers()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def policies(tmp_path):
    """Writes a policies folder from the text of its files."""

    def write(routes="", tools="", settings=""):
        folder = tmp_path / "policies"
        (folder / "tools").mkdir(parents=True, exist_ok=True)
        (folder / "broker.yaml").write_text("api_root: /v1\n" + textwrap.dedent(settings))
        (folder / "routes.yaml").write_text(textwrap.dedent(routes))
        (folder / "tools" / "tools.yaml").write_text(textwrap.dedent(tools))
        return folder

    return write


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """A SQLite file with every table and no row. To copy it is far quicker than to run the migrations again."""
    file = tmp_path_factory.mktemp("migrated") / "broker.db"
    migrate(make_url(f"sqlite:///{file}"))
    return file


@pytest.fixture
async def mount(policies, callers, clock, tmp_path, migrated):
    """Starts a broker on an app, and gives a Wire to it that has it as `broker`. With `tcp`, under uvicorn."""
    async with AsyncExitStack() as stack:

        async def start(app, routes="", tools="", settings="", *, tcp=False, prepare=None, **options):
            defaults = {"authenticate": callers, "database": f"sqlite:///{tmp_path}/broker.db", "clock": clock}
            broker = Broker(app, policies=policies(routes, tools, settings), **defaults | options)
            if broker.database.file == tmp_path / "broker.db" and not broker.database.file.exists():
                shutil.copy(migrated, broker.database.file)
            if prepare:
                prepare(broker)
            if tcp:
                http = over_tcp(await stack.enter_async_context(serving(broker)))
            else:
                http = in_process(await stack.enter_async_context(broker))
            wire = Wire(await stack.enter_async_context(http))
            wire.broker = broker
            return wire

        yield start


@pytest.fixture
def notes():
    return Notes()


@pytest.fixture
async def wire(mount, notes):
    """A broker on `notes`."""
    return await mount(notes.app, ROUTES, TOOLS)
