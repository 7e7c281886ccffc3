"""Keeps schemathesis on loopback and quick, and tells the 5xx that a request asks for.

tests/e2e/interfaces/openapi.rs sets the environment.
"""

import json
import os
import re

import requests
import schemathesis

OWN_SERVER = os.environ["FUZZ_OWN_SERVER"]
PROVIDED = os.environ["FUZZ_PROVIDED"].split(",")
ASK_FOR_NO_5XX = "FUZZ_ASK_FOR_NO_5XX" in os.environ
OWN_KEYS = ("admin", "caller")
LONGEST_WAIT_MS = 20

CHAIN = "Skillhost-Chain"
MAX_DEPTH = 5
NAME = re.compile(r"[A-Za-z0-9][\w.:-]{0,127}", re.ASCII)
RANGE = re.compile(r"[\s*xX^~<>=,v]*\d.*", re.DOTALL)
# Less than this may not be enough, on a loaded machine.
ENOUGH_MS = 30_000
LIMITS = {
    "max_execution_time_ms": (ENOUGH_MS, "timeout"),
    "max_fuel": (100_000_000, "fuel_exhausted"),
    "max_memory_mb": (16, "memory_exceeded"),
}


def pinned(value, field=""):
    """No URL lacks a colon, so the host is given none but our own, in any field of any shape."""
    if isinstance(value, dict):
        return {key: pinned(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [pinned(item) for item in value]
    if isinstance(value, str) and (":" in value or field.endswith(("endpoint", "url"))):
        return OWN_SERVER
    data = getattr(value, "data", value)
    return data.replace(b":", b"") if isinstance(data, bytes) else value


def shorten(fields):
    wait = fields.get("wait_ms")
    if (
        isinstance(wait, int | float | str)
        and str(wait).isdigit()
        and int(wait) > LONGEST_WAIT_MS
    ):
        fields["wait_ms"] = LONGEST_WAIT_MS


def is_like(pattern, value):
    return isinstance(value, str) and pattern.fullmatch(value)


def is_under(enough, value):
    return type(value) is int and 0 < value < enough


def is_requirement(key, value):
    """Whether a constraint asks of a provider what those here do not declare."""
    if key in ("network_access", "python_version", "required_packages"):
        return value not in (None, False, []) or value == ""
    return key.startswith("x-")


def withdraw_from_task(task):
    if is_like(NAME, task.get("task_type")) and task["task_type"] not in PROVIDED:
        task["task_type"] = PROVIDED[0]
        yield "no_provider"
    if is_like(NAME, task.get("variant")) and task["variant"] != "sandbox":
        del task["variant"]
        yield "no_provider"
    if is_like(RANGE, task.get("version")):
        del task["version"]
        yield "no_provider"
    if is_under(ENOUGH_MS, task.get("timeout_ms")):
        del task["timeout_ms"]
        yield "timeout"
    given = task.get("constraints")
    for constraints in given if isinstance(given, list) else [given]:
        for key in list(constraints) if isinstance(constraints, dict) else []:
            if key in LIMITS and is_under(LIMITS[key][0], constraints[key]):
                del constraints[key]
                yield LIMITS[key][1]
            elif is_requirement(key, constraints[key]):
                del constraints[key]
                yield "no_provider"


def withdraw(path, headers, body):
    """Takes out of a request what asks for a 5xx, and gives the codes that it asked for."""
    codes = set()
    if path == "/api/v1/invoke" and isinstance(body, dict):
        codes.update(withdraw_from_task(body))
    chain = str(headers.get(CHAIN)).strip()
    if re.fullmatch(r"\+?[0-9]+", chain) and int(chain) >= MAX_DEPTH:
        headers[CHAIN] = str(int(chain) % MAX_DEPTH)
        codes.add("max_depth_exceeded")
    return codes


@schemathesis.hook
def before_call(context, case, kwargs):
    case.body = pinned(case.body)
    if isinstance(case.body, dict):
        if case.path == "/api/v1/leases" and case.body.get("wait_ms") is None:
            case.body["wait_ms"] = LONGEST_WAIT_MS
        shorten(case.body)
    shorten(case.query or {})
    if (
        case.path.startswith("/api/v1/keys/{name}")
        and case.path_parameters.get("name") in OWN_KEYS
    ):
        case.path_parameters["name"] = "someone"
    if ASK_FOR_NO_5XX:
        withdraw(case.path, case.headers or {}, case.body)


@schemathesis.check
def every_5xx_is_asked_for(context, response, case):
    """The request has a part that asks for this very code, and gets no 5xx without such parts."""
    if response.status_code < 500:
        return
    sent = response.request
    headers, body = sent.headers.copy(), json.loads(sent.body or "null")
    code = response.json()["code"]
    assert code in withdraw(case.path, headers, body), response.text
    del headers["Content-Length"]
    again = requests.request(
        sent.method, sent.url, headers=headers, data=json.dumps(body), timeout=300
    )
    assert again.status_code < 500, again.text
