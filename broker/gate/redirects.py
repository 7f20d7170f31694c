"""What a redirect says of a request. The broker never follows one."""

import re
from urllib.parse import unquote, urljoin, urlsplit

from broker.core.outcome import UNKNOWN_ADVICE, Outcome
from broker.gate.ledger.intent import Intent

_SIGN_IN = re.compile(
    r"/(log[-_]?[io]n|sign[-_]?[io]n|sessions?/new|oauth2?/(v[\d.]+/)?authori[sz]e|openid-connect/auth)(\.\w+)?(/|$)"
    # Further down a path, these are more often a page of settings.
    r"|^(\w+://[^/]*)?/(sso|saml2?|cas|auth|authori[sz]e|authenticate)(/|$)",
    re.IGNORECASE,
)


def outcome_of_redirect(status: int, location: str | None, login_url: str | None, *, write: bool) -> Outcome:
    """A product answers with a 303 both when it has acted and when it wants the caller to sign in."""
    # The query is left out, since it can hold a one-use code.
    target = re.split("[?#]", location or "")[0][:200]
    led = f"The route answered {status}" + (f" and led to {target}." if target else ".")
    if _is_sign_in(target, login_url):
        cause = f"{led} That looks like a sign-in page, so the product probably refused this."
        if not write:
            return Outcome("refused", "none", "probably_refused", status, cause, location=location)
        if status == 303:
            detail = f"{cause} Read the object to be sure, and tell the person if the credential needs renewing."
            return Outcome("refused", "unknown", "probably_refused", status, detail, location=location)
        led = cause
    if not write:
        return Outcome("accepted", "none", "ok", status, location=location)
    if status == 303:
        detail = f"{led} A redirect does not show whether it took effect; read the object to be sure."
        return Outcome("accepted", "unknown", "ok", status, detail, location=location)
    detail = f"{led} Redirects are not followed. {UNKNOWN_ADVICE}"
    return Outcome("unknown", "unknown", "redirected", status, detail, location=location)


def leads_to(location: str, earlier: Intent, later: Intent) -> bool:
    """Whether `later` is what a client sends when it follows the 307 or 308 that `earlier` was given."""
    try:
        target = urlsplit(urljoin(earlier.path, location))
    except ValueError:
        return False
    # The location may have a proxy's prefix before the app's own path.
    return earlier.method == later.method and unquote(target.path).endswith(later.path) and target.query == later.query


def _is_sign_in(target: str, login_url: str | None) -> bool:
    configured = (login_url or "").partition("?")[0].rstrip("/")
    return bool(_SIGN_IN.search(target) or (configured and target.rstrip("/").endswith(configured)))
