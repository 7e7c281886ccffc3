"""Verifies a task's callback, which is signed as Standard Webhooks specifies."""

import base64
import hmac
import re
import time
from collections.abc import Mapping

from . import _json
from ._types import Task
from .errors import Unauthorized

SECRET_PREFIX = "whsec_"
MIN_SECRET_BYTES = 24

#: Limits how long a captured request can be replayed.
TIMESTAMP_TOLERANCE_SECONDS = 300


def verify_callback(
    secret: str, headers: Mapping[str, str], body: bytes, *, decimals: bool = False
) -> Task:
    """Returns the task in a callback, or raises `Unauthorized` if the host did not sign it.

    `secret` is the result of `get_callback_secret()` for the key that published the task. `body`
    is the request's body exactly as it was received. `decimals` is as in `TaskClient`.
    """
    key = _decode_secret(secret)
    fields = {name.lower(): value for name, value in headers.items()}
    try:
        message_id, timestamp, signatures = (
            fields[f"webhook-{name}"] for name in ("id", "timestamp", "signature")
        )
    except KeyError as error:
        raise Unauthorized(f"the callback has no {error.args[0]} header") from None
    if not re.fullmatch("[0-9]{1,19}", timestamp):
        raise Unauthorized("webhook-timestamp is not a Unix time in seconds")
    content = f"{message_id}.{timestamp}.".encode(errors="replace") + body
    expected = b"v1," + base64.b64encode(hmac.digest(key, content, "sha256"))
    candidates = signatures.encode(errors="replace").split()
    if not any(hmac.compare_digest(expected, candidate) for candidate in candidates):
        raise Unauthorized("webhook-signature does not match the callback secret and the body")
    if abs(time.time() - int(timestamp)) > TIMESTAMP_TOLERANCE_SECONDS:
        raise Unauthorized(
            f"webhook-timestamp is more than {TIMESTAMP_TOLERANCE_SECONDS} s from the current time"
        )
    return Task(_json.loads(body, decimals=decimals))


def _decode_secret(secret: str) -> bytes:
    try:
        key = base64.b64decode(secret.removeprefix(SECRET_PREFIX), validate=True)
    except ValueError:
        key = b""
    if not secret.startswith(SECRET_PREFIX) or len(key) < MIN_SECRET_BYTES:
        raise ValueError(
            f"secret must be {SECRET_PREFIX} followed by at least {MIN_SECRET_BYTES} bytes in base64"
        )
    return key
