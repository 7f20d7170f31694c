"""Signs a request as Standard Webhooks does, for both effects and notifications."""

import base64
import hmac
from collections.abc import Sequence

SECRET_PREFIX = "whsec_"


def signature_headers(keys: Sequence[bytes], id: str, at: float, body: bytes) -> dict[str, str]:
    """There is one signature for each key, so that a receiver can change over from one key to the next."""
    seconds = str(int(at))
    digests = (hmac.digest(key, f"{id}.{seconds}.".encode() + body, "sha256") for key in keys)
    return {
        "webhook-id": id,
        "webhook-timestamp": seconds,
        "webhook-signature": " ".join(f"v1,{base64.b64encode(each).decode()}" for each in digests),
    }
