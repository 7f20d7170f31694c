import pytest

from tests.extensions.oauth.flow import Flow


@pytest.fixture
async def flow(mount, notes):
    """A broker with OAuth on, and a public client registered at it."""
    return await Flow.start(mount, notes)
