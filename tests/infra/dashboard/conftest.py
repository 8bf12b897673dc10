import pytest
from playwright.sync_api import expect, sync_playwright

from tests.infra.dashboard.records import wait_for_history
from tests.support.node import Cluster
from tests.support.programs import program

# For a hang only. After a slow answer, a page waits up to two minutes before it asks again.
_PATIENCE_MS = 180_000
# Chromium notes every 4xx and failed request of the API, which some tests bring about.
_REFUSED = "Failed to load resource"
# For each window Chromium renders the address bar's popups, which costs a quarter of a test's CPU.
# The switch that turns them off replaces Playwright's own, so its features are repeated after them.
_DISABLED_FEATURES = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,"
    "AimEnabled,AvoidCorsURLLoaderRestartOnRedirect,AvoidUnnecessaryBeforeUnloadCheckSync,"
    "DestroyProfileOnBrowserClose,HttpsFirstBalancedModeAutoEnable,HttpsUpgrades,LensOverlay,"
    "MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,PreconnectToSearch,"
    "ThirdPartyStoragePartitioning"
)

expect.set_options(timeout=_PATIENCE_MS)


# Playwright keeps an event loop running in this thread, so it must not outlast these tests.
@pytest.fixture(scope="package")
def browser():
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(
            executable_path=program("chromium"), args=[f"--disable-features={_DISABLED_FEATURES}"]
        ) as browser,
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
        # It runs as a real clock does, and tests can move it on.
        context.clock.install()
        context.on("console", logged)
        context.on("weberror", lambda failure: faults.append(failure.error))
        context.on("request", requested)
        yield context.new_page()
    assert faults == []


@pytest.fixture
def visit(page, node, api):
    """Opens a page of the test's tenant, once history has all that the test has done."""

    def visit(path=""):
        wait_for_history(api)
        page.goto(f"{node.url}/#/{api.tenant}{path}")

    return visit


@pytest.fixture
def start_web_node(node, tmp_path):
    """Starts a node with settings of its own, which serves the shared node's stores."""
    with Cluster(tmp_path, node.env) as cluster:
        yield lambda env: cluster.start("commands,queries", env)
