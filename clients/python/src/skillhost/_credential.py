"""Checks the short-lived JWT by which a node knows that a call is its host's."""

import threading
from typing import Any

import jwt

from .errors import Unauthorized

#: Seconds by which the host's clock may differ from this one.
CLOCK_SKEW = 60

#: Seconds. The first call may overtake the answer to the registration.
REGISTRATION_WAIT = 10


class Verifier:
    def __init__(self, node_id: str) -> None:
        self._node_id = node_id
        self._keys: dict[str | None, jwt.PyJWK] = {}
        self._group = ""
        self._joined = threading.Event()

    def trust(self, jwks: dict[str, Any]) -> None:
        self._keys = {key.key_id: key for key in jwt.PyJWKSet.from_dict(jwks).keys}

    def join(self, group: str) -> None:
        self._group = group
        self._joined.set()

    def verify(self, authorization: str | None) -> None:
        scheme, _, token = (authorization or "").partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthorized("this agent takes calls only from its host: call the task there")
        try:
            key = self._keys.get(jwt.get_unverified_header(token).get("kid"))
            if key is None:
                raise Unauthorized("the credential is not signed by this agent's host")
            claims = jwt.decode(
                token,
                key.key,
                algorithms=["EdDSA"],
                audience=self._node_id,
                issuer="skillhost",
                leeway=CLOCK_SKEW,
                options={"require": ["exp", "group"]},
            )
        except jwt.PyJWTError as error:
            raise Unauthorized(f"the credential is not valid: {error}") from error
        # A node id is unique only within its group.
        if not self._joined.wait(REGISTRATION_WAIT) or claims["group"] != self._group:
            raise Unauthorized("the credential is for a node of another group")
