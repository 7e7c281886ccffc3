import os
import shutil

import pytest
from harness import PATIENCE
from playwright.sync_api import expect, sync_playwright
from stage import Host, Server

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture
def start_host(tmp_path):
    hosts = []

    def start(config=""):
        hosts.append(Host(tmp_path, config))
        hosts[-1].start()
        return hosts[-1]

    yield start
    for host in hosts:
        host.close()


@pytest.fixture
def host(start_host, request):
    mark = request.node.get_closest_marker("config")
    return start_host(mark.args[0] if mark else "")


@pytest.fixture
def serve():
    servers = []

    def start(answer=lambda _: (200, "{}"), content_type="application/json"):
        servers.append(Server(answer, content_type))
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(scope="session")
def browser():
    names = [
        os.environ.get("CHROMIUM", "chromium"),
        "chromium-browser",
        "google-chrome",
    ]
    program = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        # With no program, it takes the browser that `playwright install` fetched.
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-quic"]
        )


@pytest.fixture
def page(browser):
    """A tab in which any uncaught error, or any breach of the security policy, fails the test."""
    faults = []

    def note_breach(message):
        if (
            "Content Security Policy" in message.text
            and "frame-ancestors" not in message.text
        ):
            faults.append(message.text)

    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", note_breach)
        yield page
    assert not faults


@pytest.fixture
def visit(host, page):
    """Opens a page of the console, signing in the first time."""

    def visit(path="", token=None):
        is_first = not page.url.startswith(host.url)
        page.goto(f"{host.url}/ui#/{path}")
        if is_first:
            page.get_by_label("Token").fill(token or host.token)
            page.keyboard.press("Enter")
        expect(page.locator(".page")).to_be_visible()

    return visit
