"""The product's OAuth provider. Its access tokens are short-lived, and each refresh gives a new refresh token."""

import asyncio
import hmac
import random
import secrets
import time
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from benchmarks.soak.checker import Refresh

TOKEN_PREFIX = "product-token"
# The broker refreshes a token half way through its life.
_LIFE = (16, 32)
_LONGEST_PAUSE = 0.4


class Provider:
    def __init__(self, failures: float) -> None:
        """That share of the refreshes get a 503, and spend nothing."""
        self.key, self.refreshes = secrets.token_hex(), list[Refresh]()
        self._failures, self._subjects = failures, dict[str, str]()

    def grant(self, subject: str) -> str:
        """An authorization code or a refresh token. It goes on working, and the checker says if it came twice."""
        secret = secrets.token_hex()
        self._subjects[secret] = subject
        return secret

    async def answer(self, request: Request) -> Response:
        form = dict(parse_qsl((await request.body()).decode()))
        subject = self._subjects.get(form.get("code") or form["refresh_token"])
        if subject is None:
            return JSONResponse({"error": "invalid_grant"}, 400)
        if "refresh_token" in form:
            if random.random() < self._failures:
                return JSONResponse({"error": "temporarily_unavailable"}, 503)
            self.refreshes.append(Refresh(form["refresh_token"], time.time()))
            # The pause gives a fault room to fall between the refresh and its record.
            await asyncio.sleep(random.uniform(0, _LONGEST_PAUSE))
        life = random.randint(*_LIFE)
        access = _signed(f"{TOKEN_PREFIX}.{subject}.{int(time.time()) + life}", self.key)
        return JSONResponse({"access_token": access, "refresh_token": self.grant(subject), "expires_in": life})


def subject_of(token: str, key: str, leeway: float) -> str | None:
    """Whose access token this is, if it is the provider's and has not expired."""
    claims = token.rpartition(".")[0]
    if not hmac.compare_digest(token, _signed(claims, key)):
        return None
    _, subject, expires_at = claims.split(".")
    return subject if time.time() < int(expires_at) + leeway else None


def _signed(claims: str, key: str) -> str:
    return f"{claims}.{hmac.digest(key.encode(), claims.encode(), 'sha256').hex()}"
