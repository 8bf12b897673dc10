import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import program

# For a hang only: on a loaded machine the read side may be far behind.
_PATIENCE_MS = 90_000
# Chromium notes every 4xx and failed request of the API, which some tests bring about.
_REFUSED = "Failed to load resource"

expect.set_options(timeout=_PATIENCE_MS)


# Playwright keeps an event loop running in this thread, so it must not outlast the module.
@pytest.fixture(scope="module")
def browser():
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program("chromium")) as browser,
    ):
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a breach of the policy, or a request to another site."""
    faults = []

    def logged(message):
        of_api = message.text.startswith(_REFUSED) and "/v1/" in message.location["url"]
        if message.type == "error" and not of_api:
            faults.append(message.text)

    def requested(request):
        if not request.url.startswith("http://127.0.0.1:"):
            faults.append(request.url)

    with browser.new_context(timezone_id="Europe/Berlin") as context:
        context.set_default_timeout(_PATIENCE_MS)
        page = context.new_page()
        page.on("console", logged)
        page.on("pageerror", faults.append)
        page.on("request", requested)
        yield page
    assert faults == []


@pytest.fixture
def visit(page, node, tenant):
    return lambda path="": page.goto(f"{node.url}/#/{tenant}{path}")
