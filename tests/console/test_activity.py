"""What the host remembers for the console, and whom it shows it to."""

import re

import pytest
from harness import BINARY, eventually
from playwright.sync_api import expect
from stage import ESCALATING, Host

NESTING = '[skills.probe]\ncalls = ["inner"]\n[skills.inner]\ncalls = ["work"]\n'
SECRET = "private-words"


def call(task_type, payload):
    return {"op": "call", "task_type": task_type, "payload": payload}


@pytest.fixture
def nested(host, serve):
    """A payload for `probe` that logs, and reaches an agent through another skill."""
    host.register("probe", "probe", calls=["inner"])
    host.register("inner", "probe", calls=["work"])
    host.enrol("desk", serve().url)
    return {
        "op": "all",
        "ops": [{"op": "log", "text": SECRET}, call("inner", call("work", SECRET))],
    }


@pytest.mark.config(NESTING)
def test_an_operator_sees_the_logs_and_nested_calls_that_the_caller_may_not(
    host, nested, page, visit
):
    bot = host.key("bot")
    task_id = host.stored("probe", nested, "succeeded", bot)
    for path in [f"tasks/{task_id}", f"tasks/{task_id}/timeline", "tasks"]:
        text = host.send("GET", path, bot).raise_for_status().text
        assert SECRET not in text and "inner" not in text and "limits" not in text
    host.kill()
    host.start()
    visit(f"tasks/{task_id}", host.key("ops", role="operator"))
    expect(page.locator(".timeline pre")).to_contain_text(SECRET)
    expect(page.locator(".timeline")).to_contain_text(
        "Chosen because it was the best provider"
    )
    expect(page.locator(".tree .tree")).to_contain_text(
        re.compile("work.*Succeeded.*desk")
    )


@pytest.mark.config(NESTING)
def test_recent_calls_hold_no_payload_log_or_message_and_answers_hold_no_trail(
    host, nested
):
    for payload in [nested, {"op": "panic", "text": SECRET}]:
        answer = host.invoke("probe", payload).text
        assert SECRET in answer and "trail" not in answer
    recent = host.send("GET", "calls")
    assert SECRET not in recent.text
    failed, succeeded = recent.json()["calls"]
    assert (failed["code"], succeeded["code"]) == ("skill_failed", None)
    assert succeeded["attempts"][0]["trail"]["calls"][0]["task_type"] == "inner"


@pytest.mark.config(NESTING)
def test_a_tree_of_many_calls_is_cut_and_says_so(host, nested):
    host.invoke(
        "probe", {"op": "all", "ops": [call("inner", {"op": "count"})] * 40}
    ).raise_for_status()
    trail = host.read("calls")["calls"][0]["attempts"][0]["trail"]
    assert (len(trail["calls"]), trail["calls_omitted"]) == (32, 8)


def test_the_buffer_is_bounded_and_successes_do_not_wash_out_a_failure(
    start_host, monkeypatch
):
    monkeypatch.setenv("TOKIO_WORKER_THREADS", "1")
    host = start_host()
    host.register("mirror", "echo")
    host.invoke("missing", {})
    for _ in range(300):
        host.invoke("mirror", {})
    first = host.read("calls?limit=200")
    rest = host.read(f"calls?limit=200&cursor={first['next']}")
    assert (len(first["calls"]), len(rest["calls"]), rest["next"]) == (200, 57, None)
    assert rest["calls"][-1]["code"] == "no_provider"
    total = host.read("overview")["total"]
    assert (total["calls"], total["errors"]) == (301, 1)


def test_each_attempt_says_why_its_provider_was_chosen(host, serve):
    def whys(**fields):
        task_id = host.stored("work", {}, "succeeded", **fields)
        attempts = host.read(f"tasks/{task_id}/timeline")["task"]["attempts"]
        return [
            (attempt["trail"]["why"], attempt["trail"]["equals"])
            for attempt in attempts
        ]

    for node_id in "ab":
        host.enrol(node_id, serve().url)
    assert whys() == [("least_loaded", 2)]
    assert whys(strategy="round_robin") == [("round_robin", 2)]
    host.api("POST", "agents/a/heartbeat", json={"cpu_percent": 99})
    host.enrol("b", serve(lambda _: (503, "{}")).url)
    assert whys() == [("best", 1), ("demoted", 1)]


@pytest.mark.config(ESCALATING)
def test_a_key_sees_only_its_own_calls_and_an_operator_only_its_group(host, serve):
    bot, other = host.key("bot"), host.key("other")
    ops, outsider = (
        host.key("ops", role="operator"),
        host.key("out", role="operator", group="west"),
    )
    host.enrol("desk", serve().url)
    host.invoke("missing", {}, bot)
    task_id = host.escalated({})
    calls = [
        len(host.read("calls", token)["calls"]) for token in (bot, other, ops, outsider)
    ]
    assert calls == [1, 0, 1, 0]
    for token, count in [(ops, 1), (outsider, 0)]:
        seen = host.read("overview", token)
        figures = [
            seen["total"]["errors"],
            seen["backlog"]["escalated"],
            seen["agents"]["healthy"],
        ]
        assert [
            *figures,
            len(seen["failures"]),
            len(host.read("fleet", token)["agents"]),
        ] == [count] * 5
    drain = {"drained": True, "group": "default"}
    assert host.send("GET", "overview", bot).status_code == 403
    assert host.send("PUT", "agents/desk/drain", bot, json=drain).status_code == 403
    assert (
        host.send("PUT", "agents/desk/drain", outsider, json=drain).status_code == 404
    )
    assert host.send("GET", f"tasks/{task_id}/timeline", outsider).status_code == 404


def test_a_drain_outlasts_heartbeats_registering_again_and_a_restart(host, serve):
    url = serve().url
    host.enrol("desk", url)
    host.api("PUT", "agents/desk/drain", json={"drained": True})
    for event in [
        lambda: host.api("POST", "agents/desk/heartbeat", json={"status": "healthy"}),
        lambda: host.enrol("desk", url),
        lambda: (host.kill(), host.start()),
    ]:
        event()
        assert "it is draining" in host.invoke("work", {}).json()["detail"]
    task_id = host.stored("work", {}, "pending")
    host.api("PUT", "agents/desk/drain", json={"drained": False})
    assert host.read(f"tasks/{task_id}?wait_ms=50000")["status"] == "succeeded"
    actions = [entry["action"] for entry in host.read("audit?subject=desk")["entries"]]
    assert actions == ["resumed", "drained"]


def test_the_demo_prints_the_address_of_a_console_full_of_activity(tmp_path):
    host, log = Host(tmp_path, ""), tmp_path / "log"
    command = [BINARY, "demo", "--listen=127.0.0.1:0", "--data-dir=data"]
    try:
        with log.open("w") as stderr:
            host.spawn(command, {"SKILLHOST_ADMIN_TOKEN": host.token}, stderr=stderr)
        found = eventually(
            "the tour ends",
            lambda: re.search(r"console is at (\S+)/ui\n", log.read_text()),
        )
        host.url = found[1]
        assert host.http.get(f"{host.url}/ui").status_code == 200
        seen = host.read("overview")
        assert seen["total"]["calls"] > seen["total"]["errors"] > 0
        assert (seen["backlog"]["escalated"], seen["agents"]["healthy"]) == (1, 1)
        eventually(
            "more calls come", lambda: host.read("overview")["total"] != seen["total"]
        )
    finally:
        host.close()
