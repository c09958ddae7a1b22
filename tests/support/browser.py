"""The machine's Chromium, through Playwright. A console error or a failed request fails the test.

Playwright's blocking interface keeps an event loop running on its thread, so a browser is closed
again before any async test runs.
"""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.lite import LOGIN

# A toast can cover a button, and never leaves while the pointer waits over it.
_CLICK_THROUGH_TOASTS = """{
    const sheet = new CSSStyleSheet();
    sheet.replaceSync("[data-scope=toast], [data-scope=toast] * {pointer-events: none !important}");
    document.adoptedStyleSheets.push(sheet);
}"""
_PATIENCE_MS = 60_000
_OFFLINE = [
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    if not program:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("This test needs Chromium on the PATH, or its path in CHROMIUM.")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_OFFLINE)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def watched_page(browser, url, *, expected=(), **options):
    """`expected` holds a piece of the text of each fault that the test causes on purpose."""
    defaults = {"viewport": {"width": 1440, "height": 810}, "locale": "en-US"}
    context = browser.new_context(base_url=url, **defaults | options)
    context.set_default_timeout(_PATIENCE_MS)
    context.add_init_script(_CLICK_THROUGH_TOASTS)
    faults = []

    def on_console(message):
        if message.type == "error":
            faults.append(f"console: {message.text} at {message.location['url']}")

    def on_request(request):
        if not request.url.startswith((url, "data:", "blob:")):
            faults.append(f"left the server: {request.url}")

    def on_response(response):
        if response.status >= 400:
            faults.append(f"{response.status} {response.request.method} {response.url}")

    def on_failure(request):
        # A page that is left gives up its requests.
        if request.failure != "net::ERR_ABORTED":
            faults.append(f"{request.failure} {request.url}")

    context.on("console", on_console)
    context.on("weberror", lambda error: faults.append(f"uncaught: {error.error}"))
    context.on("request", on_request)
    context.on("response", on_response)
    context.on("requestfailed", on_failure)
    try:
        yield context.new_page()
    finally:
        context.close()
        faults = [fault for fault in faults if not any(text in fault for text in expected)]
        print(*faults, sep="\n")
    assert not faults


def log_in(page, password, then="/"):
    page.goto(then)
    page.locator("[name=username]").fill(LOGIN)
    page.locator("[name=password]").fill(password)
    page.locator("[name=password]").press("Enter")
    page.wait_for_url(then)


def visit(page, path, text):
    """Through the UI's own router, since loading its bundle again takes seconds."""
    page.evaluate(
        "path => { history.pushState({}, '', path); dispatchEvent(new PopStateEvent('popstate')) }",
        path,
    )
    expect(page.get_by_text(text).filter(visible=True).first).to_be_visible()
