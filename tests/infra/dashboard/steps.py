"""What a user does in the browser, and what the network does to it."""

from contextlib import contextmanager

from tests.support.waiting import wait_until

# The longest that a page waits between two loads, and a little more.
_REFRESH_MS = 121_000
_LOADS_HAVE_ENDED = """async () => {
    const { currentView } = await import("/dashboard/core/view.js");
    await Promise.all([...currentView().feeds.values()].map((feed) => feed.loading));
}"""


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def field(page, label):
    return page.get_by_label(label, exact=True)


def fill(page, values):
    for label, value in values.items():
        field(page, label).fill(value)


def switch_tenant(page, name):
    page.locator("header").get_by_label("Tenant").fill(name)
    page.keyboard.press("Enter")


def rows(page):
    return page.locator("tbody tr")


def row_of(page, run_id):
    return rows(page).filter(has=page.locator(f"a[href$='{run_id}']"))


def refresh_until(page, condition):
    """Moves the page's clock on to its next refresh, as often as it takes."""

    def holds_after_a_refresh():
        page.evaluate(_LOADS_HAVE_ENDED)
        page.clock.fast_forward(_REFRESH_MS)
        page.evaluate(_LOADS_HAVE_ENDED)
        return condition()

    wait_until(holds_after_a_refresh)


def refresh_until_shown(page, text):
    refresh_until(page, page.get_by_text(text).first.is_visible)


def lose_next_answer(page, pattern):
    """The node gets the next command that matches, but the page gets no answer."""
    lost = []

    def lose(route):
        if lost or route.request.method == "GET" or "dry_run" in route.request.url:
            return route.fallback()
        lost.append(route.request)
        route.fetch(timeout=0)
        return route.abort()

    page.route(pattern, lose)


@contextmanager
def holding(page, pattern):
    """Requests that match reach the node only when the block ends. Gives those that wait."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    yield held
    while held:
        held.pop(0).continue_()
    page.unroute(pattern)


def wait_in_browser(page, condition):
    """Playwright runs the handlers of routes only during a call to it."""
    wait_until(lambda: page.evaluate("true") and condition())
