"""What a request presents as its credential."""

import base64

import pytest

from broker.config.identity import Credentials
from broker.identity.presented import credential_values
from tests.support import bearer

PLACES = Credentials(headers=("X-Key",), cookies=("session",), query=("key",))
LOGIN, KEY_ONLY = (base64.b64encode(pair).decode() for pair in (b"ada:hunter2", b"sk_1:"))


@pytest.mark.parametrize(
    ("headers", "query", "secrets"),
    [
        ({"authorization": "Bearer one", "x-other": "no"}, "", ["one"]),
        ({"authorization": f"Basic {LOGIN}"}, "", [LOGIN, "hunter2"]),
        ({"authorization": f"basic {KEY_ONLY}"}, "", [KEY_ONLY, "sk_1"]),
        ({"authorization": "Basic \xe9"}, "", ["\xe9"]),
        ({"x_key": "one", "cookie": "theme=dark; session=t%2Bo"}, "key=3&page=4", ["one", "t%2Bo", "t+o", "3"]),
        ({"authorization": ""}, "key=", []),
    ],
)
def test_the_secret_texts_of_a_request(headers, query, secrets):
    lines = [(name.encode(), value.encode("latin-1")) for name, value in headers.items()]
    assert credential_values({"headers": lines, "query_string": query.encode()}, PLACES) == secrets


async def test_only_a_person_without_a_bearer_token_shows_that_a_browser_can_sign_in(wire):
    for headers, seen in (
        (bearer("alice_in_person"), False),
        ({"cookie": "session=bob"}, False),
        ({"cookie": "session=service"}, False),
        ({"cookie": "session=alice_in_person"}, True),
    ):
        await wire.http.get("/v1/notes", headers=headers)
        assert wire.broker.services.authentication.has_seen_browser_sign_in is seen
