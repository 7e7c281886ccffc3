"""What an operator does in the console, in a real browser."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE, eventually
from playwright.sync_api import expect
from stage import ANYTHING, ESCALATING, record

NUMBER, TEXT = {"type": "number"}, {"type": "string"}
HUGE, FINE = "123456789012345678901234567890", "0.10000000000000000001"


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def section(page, name):
    return page.get_by_role("region", name=name, exact=True)


def confirm(page, verb):
    button(page, verb).click()
    button(page.get_by_role("dialog"), verb).click()
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_signing_in_takes_a_real_token_and_keeps_it_out_of_urls_and_cookies(host, page):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(f"{host.url}/ui")
    page.get_by_label("Token").fill("not-a-token")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Unauthorized")
    page.get_by_label("Token").fill(host.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    page.reload()
    expect(page.get_by_role("heading", name="Overview")).to_be_visible()
    assert all(url.startswith(host.url) and host.token not in url for url in urls)
    assert page.context.storage_state() == {"cookies": [], "origins": []}
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_role_is_offered_only_what_it_may_do_and_a_revoked_key_is_signed_out(
    host, page, visit, serve
):
    host.register("work")
    host.enrol("desk", serve().url)
    visit("skills/work/1.0.0", host.key("bot"))
    links = page.get_by_role("navigation", name="Sections").get_by_role("link")
    expect(links).to_have_text(["Skills", "Agents", "Tasks", "Direct calls"])
    expect(page.locator("main").get_by_role("button")).to_have_count(0)
    visit("keys")
    expect(page.get_by_text("There is no such page")).to_be_visible()
    visit("agents")
    expect(page.get_by_role("row").last).to_contain_text("desk")
    expect(button(page, "Drain")).to_have_count(0)
    host.api("DELETE", "keys/bot")
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_skill_is_tried_from_its_schema_and_no_number_is_rounded(host, page, visit):
    inner = record(["rate"], rate=NUMBER)
    schema = record(
        ["id"],
        id=NUMBER,
        note=TEXT,
        size={"enum": ["S", "M"]},
        rush={"type": "boolean"},
        terms=inner,
        more={},
    )
    host.register("mirror", "echo", contract={**ANYTHING, "input_schema": schema})
    visit("skills")
    page.get_by_role("link", name="mirror").click()
    page.get_by_role("link", name="Try it").click()
    button(page, "Run").click()
    expect(section(page, "Result")).to_contain_text("Invalid input")
    page.get_by_label("id", exact=True).fill(HUGE)
    page.get_by_label("rate").fill(FINE)
    page.get_by_label("more").fill("[1.0, null]")
    page.get_by_label("size").select_option(label="M")
    page.get_by_label("rush").select_option(label="false")
    for _ in range(2):
        page.get_by_label("Edit as JSON").click()
    button(page, "Run").click()
    result = json.loads(
        section(page, "Result").locator("pre").inner_text(), parse_float=str
    )
    assert result == {
        "id": int(HUGE),
        "size": "M",
        "rush": False,
        "terms": {"rate": FINE},
        "more": ["1.0", None],
    }
    page.get_by_role("link", name="Timeline").click()
    expect(section(page, "Timeline")).to_contain_text("mirror@1.0.0")
    visit("skills/mirror/1.0.0/limits")
    expect(section(page, "Without a variant")).to_contain_text(
        re.compile(r"1 call.*of 64 MB.*max_fuel")
    )


def test_a_version_is_reviewed_promoted_rolled_back_and_deprecated(host, page, visit):
    def serving():
        return host.invoke("mirror", {}).json()["route"]["version"]

    host.register("mirror", "echo", contract={**ANYTHING, "input_schema": record()})
    wider = {**ANYTHING, "input_schema": record(colour=TEXT)}
    host.register("mirror", "echo", version="1.1", status="staged", contract=wider)
    host.register("mirror", "echo", version="2.0")
    visit("skills/mirror/1.1.0")
    expect(section(page, "Changes from 1.0.0")).to_contain_text("/colour")
    confirm(page, "Promote")
    expect(page.locator("header .badge")).to_have_text(["Active", "Default"])
    assert host.read("skills/mirror/1.1.0")["status"] == "active"
    confirm(page, "Roll back")
    assert serving() == "1.0.0"
    visit("skills/mirror/2.0.0")
    confirm(page, "Make default")
    assert serving() == "2.0.0"
    visit("skills/mirror/1.0.0")
    expect(page.locator("header .version")).to_have_text("1.0.0")
    confirm(page, "Deprecate")
    assert host.read("skills/mirror/1.0.0")["status"] == "deprecated"
    visit("audit?action=rolled_back")
    expect(page.get_by_role("row").last).to_contain_text("Rolled back")


def test_rollback_from_a_stale_page_is_refused_and_revives_no_disabled_version(
    host, page, visit
):
    for version in ["1.0", "1.1", "1.2"]:
        host.register("mirror", "echo", version=version)
    visit("skills/mirror/1.2.0")
    button(page, "Roll back").click()
    host.api("PUT", "skills/mirror/1.1.0/status", json={"status": "disabled"})
    button(page.get_by_role("dialog"), "Roll back").click()
    expect(page.get_by_role("dialog")).to_contain_text("has changed since")
    assert host.invoke("mirror", {}).json()["route"]["version"] == "1.2.0"
    page.reload()
    confirm(page, "Roll back")
    assert host.invoke("mirror", {}).json()["route"]["version"] == "1.0.0"


def test_an_operator_finds_a_staged_version_and_promotes_it(host, page, visit):
    host.register("mirror", status="staged")
    visit("skills", host.key("ops", role="operator"))
    page.get_by_role("link", name="Awaiting promotion").click()
    confirm(page, "Promote")
    assert host.read("skills/mirror/1.0.0")["status"] == "active"


def test_the_webhooks_link_leads_to_a_form_that_answers_a_waiting_client(
    start_host, page, serve
):
    hook = serve()
    host = start_host(f'[tasks.review]\nescalate = {{ webhook = "{hook.url}" }}\n')
    answer = record(["amount"], amount={**NUMBER, "minimum": 0}, note=TEXT)
    host.register("review", contract={**ANYTHING, "output_schema": answer})
    task_id = host.escalated({"order": int(HUGE)})
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(
            host.send, "GET", f"tasks/{task_id}?wait_ms={PATIENCE * 1000}"
        )
        message = json.loads(
            eventually("the webhook is called", lambda: hook.seen)[0].body
        )
        page.goto(message["text"].splitlines()[-1])
        page.get_by_label("Token").fill(host.token)
        page.keyboard.press("Enter")
        expect(section(page, "Payload")).to_contain_text(HUGE)
        page.get_by_label("amount").fill("-1")
        button(page, "Resolve").click()
        expect(section(page, "Your answer").get_by_role("alert")).to_contain_text(
            "Invalid input"
        )
        assert not waiting.done()
        page.get_by_label("amount").fill(FINE)
        button(page, "Resolve").click()
        assert json.loads(waiting.result().text, parse_float=str)["result"] == {
            "amount": FINE
        }
    expect(section(page, "Timeline")).to_contain_text("Resolved by admin")


@pytest.mark.config(ESCALATING)
def test_the_overview_follows_what_happens_without_a_reload(host, page, visit):
    visit()
    expect(section(page, "Open escalations")).to_contain_text("Nobody is needed")
    host.invoke("missing", {})
    host.escalated({})
    expect(section(page, "Failing most")).to_contain_text(
        re.compile("missing.*No provider.*1")
    )
    expect(section(page, "Memory").locator(".legend")).to_contain_text("MB")
    section(page, "Open escalations").get_by_role("link", name="review").click()
    expect(page.get_by_role("textbox", name="Result")).to_be_visible()


def test_an_agent_is_found_and_drained_by_keyboard_alone(host, page, visit, serve):
    url = serve().url
    for number in range(60):
        host.enrol(f"node-{number:02}", url)
    visit("agents")
    button(page, "Next").press("Enter")
    expect(page.locator("tbody tr")).to_have_count(10)
    page.keyboard.press("/")
    page.keyboard.type("node-07")
    expect(page.locator("tbody tr")).to_have_count(1)
    for key in ["Tab", "Tab", "Enter", "Tab", "Enter"]:
        page.keyboard.press(key)
    expect(page.locator("tbody tr")).to_contain_text("Drained")
    expect(button(page, "Resume")).to_be_focused()
    assert [node["node_id"] for node in host.nodes() if node["drained"]] == ["node-07"]


def test_a_key_is_made_shown_once_and_revoked(host, page, visit):
    visit("keys")
    button(page, "New key").click()
    page.get_by_label("Name").fill("billing")
    page.get_by_label("May call").fill("tax.*, quote")
    button(page, "Create").click()
    token = page.locator(".token").inner_text().strip()
    assert host.read("whoami", token)["may_call"] == ["tax.*", "quote"]
    button(page, "Done").click()
    confirm(page, "Revoke")
    assert host.send("GET", "whoami", token).status_code == 401
    assert token not in page.content()


@pytest.mark.config(ESCALATING)
def test_every_page_fits_a_narrow_window_and_the_theme_can_be_switched(
    host, page, visit, serve
):
    long = "x" * 120
    host.register(long, description=long * 3, tags=[long[:60]])
    host.enrol(long, serve().url)
    task_id = host.escalated({long: long})
    page.set_viewport_size({"width": 360, "height": 700})
    lists = [
        "overview",
        "skills",
        "agents",
        "tasks",
        "calls",
        "escalations",
        "keys",
        "audit",
    ]
    for path in [*lists, f"skills/{long}/1.0.0", f"tasks/{task_id}"]:
        visit(path)
        page.reload()
        expect(page.locator(".page .card").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 16, 21)")
    button(page, "Switch between light and dark").click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 247, 249)")
