import shutil

import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def page():
    """A Chromium page that can reach only this machine."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        opened = browser.new_page(viewport={"width": 1500, "height": 1000})
        opened.set_default_timeout(120_000)
        opened.route(
            lambda url: not url.startswith(("http://127.0.0.1:", "file:", "blob:")),
            lambda route: route.abort(),
        )
        yield opened
        browser.close()


@pytest.fixture
def quiet(page):
    """Any console message, error, dialog or request fails the test."""
    seen = []
    page.set_default_timeout(30_000)
    page.on("console", lambda message: seen.append(message.text))
    page.on("pageerror", lambda error: seen.append(str(error)))
    page.on("dialog", lambda dialog: (seen.append(dialog.message), dialog.dismiss()))
    page.on(
        "request",
        lambda one: one.is_navigation_request() or one.url.startswith("blob:") or seen.append(one.url),
    )
    yield
    assert seen == []
