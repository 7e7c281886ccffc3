import copy
import logging
import os
import random
import secrets
import time
import uuid
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from random import getrandbits
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from neighbour import GREETING
from skillhost_sdk import (
    InvalidInput,
    Unavailable,
    call,
    config,
    context,
    http,
    skill,
    state,
)

UNSEEDED, SEEDED, SYSTEM = (
    random.Random(),
    copy.deepcopy(random.Random(7)),
    random.SystemRandom(),
)
# Whatever these leave behind is in the snapshot.
DRAWN = (random.gauss(), UNSEEDED.random(), secrets.token_hex(), uuid.uuid4())


class Size(Enum):
    SMALL = "small"
    LARGE = "large"


class Label(TypedDict):
    text: str
    weight: NotRequired[float]


@dataclass
class Part:
    """A part of an order.

    Attributes:
        price: In euros.
    """

    price: Decimal
    size: Size = Size.SMALL
    due: date | None = None
    key: bytes = b""
    place: tuple[int, Label | bool] = (0, False)
    parts: list["Part"] = field(default_factory=list)


def fetch(url: str) -> dict[str, Any]:
    response = http.post(
        url, json={"text": "é" * 5000}, headers={"Authorization": "own"}
    )
    return {"status": response.status, "json": response.json()}


def remember() -> dict[str, Any]:
    state.set("text", "é")
    state.set("gone", b"1")
    state.delete("gone")
    text = (state.get("text") or b"").decode()
    return {
        "count": state.increment("count"),
        "text": text,
        "keys": sorted(state.keys()),
    }


@skill
def probe(
    do: Literal[
        "echo",
        "work",
        "sample",
        "context",
        "call",
        "fetch",
        "state",
        "log",
        "fail",
        "types",
    ],
    value: Any = None,
    part: Part | None = None,
    times: Annotated[int, {"minimum": 1}] = 1,
) -> dict[str, Any]:
    """Tries one of the host's services.

    Args:
        do: Which one,
            by name.
    """
    match do:
        case "sample":
            before = time.monotonic()
            time.sleep(0.02)
            return {
                "random": {
                    "random": random.random(),
                    "imported": getrandbits(64),
                    "gauss": random.gauss(),
                    "own": UNSEEDED.random(),
                    "system": SYSTEM.random(),
                    "secrets": secrets.token_hex(),
                    "urandom": os.urandom(8),
                    "uuid4": uuid.uuid4(),
                },
                "seeded": SEEDED.random(),
                "now_ms": int(datetime.now().timestamp() * 1000),
                "slept_ms": (time.monotonic() - before) * 1000,
            }
        case "work":
            return {"sum": sum(n * n for n in range(3_000_000))}
        case "context":
            return {
                "caller": context().caller,
                "task": context().task_id,
                "locale": config.get("locale"),
            }
        case "call":
            return {"value": call(value["task"], value["payload"])}
        case "fetch":
            return fetch(value)
        case "state":
            return remember()
        case "log":
            print("printed", end="")
            logging.getLogger("probe").warning("logged")
            return {}
        case "fail":
            kinds = {"input": InvalidInput, "down": Unavailable}
            raise kinds.get(value, ValueError)("on purpose")
        case "types":
            assert (
                part and isinstance(times, int) and isinstance(part.parts[0].due, date)
            )
            assert (
                part.parts[0].due == datetime.strptime("2030-01-02", "%Y-%m-%d").date()
            )
            return {
                "part": part,
                "total": (part.price + part.parts[0].price) * times,
                "bytes": len(part.key),
            }
    return {"value": value, "greeting": GREETING}
