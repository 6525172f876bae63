import shutil

import pytest

from tests.support import need

# Each window would load its address bar as two more pages. This list replaces Playwright's, which keeps Chromium from
# calling its own services, so Chromium gets neither names nor a proxy.
_UNUSED = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,PaintHolding,MediaRouter,LensOverlay"
_OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--disable-quic"]
_OPTIONS = ["--disable-gpu", f"--disable-features={_UNUSED}", *_OFFLINE]


@pytest.fixture(scope="module")
def browser():
    chromium = need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_OPTIONS)


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if the page logs an error, opens a dialog or asks for anything but pages."""
    contexts, complaints = [], []

    def visit(path, fragment="", **settings):
        contexts.append(browser.new_context(offline=True, viewport={"width": 1200, "height": 800}, **settings))
        page = contexts[-1].new_page()
        page.on("pageerror", complaints.append)
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and complaints.append(message.text))
        page.on("request", lambda request: request.is_navigation_request() or complaints.append(request.url))
        page.goto(path.as_uri() + fragment)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert complaints == []
