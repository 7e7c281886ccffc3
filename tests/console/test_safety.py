"""Users' text stays text, and other origins get nothing."""

import json

import pytest
from harness import eventually
from playwright.sync_api import expect
from stage import ANYTHING, ESCALATING, record

MARKUP = "<b id=injected>bold</b><img src=x onerror=document.title=1>"


@pytest.mark.config(ESCALATING)
def test_markup_in_a_description_payload_log_line_or_agent_name_shows_as_text(
    host, page, visit, serve
):
    schema = record(**{MARKUP: {"description": MARKUP, "enum": [MARKUP]}})
    host.register(
        "review",
        description=MARKUP,
        owner=MARKUP,
        contract={**ANYTHING, "input_schema": schema},
    )
    host.register("probe", "probe")
    host.enrol(
        "desk",
        serve(lambda _: (500, json.dumps({"message": MARKUP}))).url,
        "review",
        name=MARKUP,
    )
    logged = host.stored("probe", {"op": "log", "text": MARKUP}, "succeeded")
    escalated = host.stored("review", {MARKUP: MARKUP}, "escalated")
    for path, place in [
        ("skills", "tbody"),
        ("skills/review/1.0.0", "header p"),
        ("skills/review/1.0.0/try", "form"),
        ("agents", "tbody"),
        (f"tasks/{logged}", ".timeline pre"),
        ("escalations", "tbody"),
        (f"escalations/{escalated}", "[aria-label=Payload]"),
        ("overview", "[aria-label='Open escalations']"),
    ]:
        visit(path)
        page.reload()
        expect(page.locator(place)).to_contain_text(MARKUP)
        expect(page.locator("#injected, main img")).to_have_count(0)


def test_a_page_on_another_origin_changes_nothing_even_with_the_token(
    host, page, visit, serve
):
    host.register("work")
    visit()
    before = host.read("audit")
    page.goto(serve(lambda _: (200, "<p>Another site"), "text/html").url)
    outcomes = page.evaluate(
        """async ([url, token]) => {
            const body = JSON.stringify({name: "intruder", role: "admin"});
            const headers = {authorization: `Bearer ${token}`};
            const tries = [
                ["keys", {method: "POST", body, mode: "no-cors", credentials: "include"}],
                ["keys", {method: "POST", body, headers}],
                ["skills/work/1.0/status", {method: "PUT", body: '{"status": "disabled"}', headers}],
                ["keys", {headers}],
            ];
            const send = ([path, options]) => fetch(`${url}/api/v1/${path}`, options);
            return Promise.all(tries.map((own) => send(own).then(({type}) => type, () => "refused")));
        }""",
        [host.url, host.token],
    )
    assert set(outcomes) <= {"opaque", "refused"}
    for headers in [
        {"origin": "https://elsewhere.example"},
        {"origin": "null"},
        {"origin": host.url, "sec-fetch-site": "same-site"},
    ]:
        refused = host.send(
            "POST", "keys", headers=headers, json={"name": "k", "role": "admin"}
        )
        assert (refused.status_code, refused.json()["code"]) == (403, "forbidden")
    assert host.read("audit") == before


def test_the_console_cannot_be_framed_or_made_to_parse_markup(host, page, visit):
    policy = host.http.get(f"{host.url}/ui").headers["content-security-policy"]
    assert "frame-ancestors 'none'" in policy and "default-src 'none'" in policy
    assert "unsafe" not in policy
    visit()
    parse = "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } }"
    assert page.evaluate(parse) == "TypeError"


def test_behind_a_proxy_the_public_url_is_trusted_and_linked_to(
    start_host, serve, tmp_path
):
    hook, host = serve(), start_host()
    host.kill()
    (tmp_path / "skillhost.toml").write_text(
        f'public_url = "https://ops.example/sh/"\ntasks.review.escalate.webhook = "{hook.url}"'
    )
    host.start()
    assert (
        host.send(
            "GET", "whoami", headers={"origin": "https://ops.example"}
        ).status_code
        == 200
    )
    link = f"https://ops.example/sh/ui#/escalations/{host.escalated({})}"
    message = json.loads(eventually("the webhook is called", lambda: hook.seen)[0].body)
    assert message["blocks"][-1]["elements"][0]["elements"][0]["url"] == link
