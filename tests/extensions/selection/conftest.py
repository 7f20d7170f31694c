import pytest

from tests.extensions.selection.support import ROUTED, Hub, Scripted, definition
from tests.notes import ROUTES, TOOLS
from tests.support import serving

TEXT = {"type": "string"}


@pytest.fixture
def model():
    return Scripted()


@pytest.fixture
async def hub():
    hub = Hub(
        definition("weather", "Give the forecast for a city.", ["city"], city=TEXT, days={"type": "integer"}),
        definition("mail", "Send an email.", ["to"], to=TEXT),
    )
    async with serving(hub.app) as hub.url:
        yield hub


@pytest.fixture
def routed(mount, notes, model):
    """Starts a broker on `notes`, and on a hub if given one, whose model `m` is `model`."""

    async def start(settings=ROUTED, *, hub=None, rule="{subjects: all}", **options):
        routes = ROUTES + (f"POST /v1/broker/tools/hub/*: {rule}" if hub and rule else "")
        upstreams = f"\nupstreams: {{hub: {{hub: '{hub.url}', wait: 15}}}}" if hub else ""
        return await mount(notes.app, routes, TOOLS, settings + upstreams, **{"models": {"m": model}} | options)

    return start
