"""Every page says how old its data is."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.infra.dashboard.records import put_job, wait_for_history
from tests.infra.dashboard.steps import (
    button,
    follow,
    holding,
    press,
    refresh_until,
    refresh_until_shown,
    rows,
)
from tests.support.proxy import Proxy


def test_the_label_tells_of_a_node_that_is_away_and_ages_while_it_hangs(page, visit, api):
    put_job(api, "job")
    page.route("**/v1/**", lambda route: route.abort())
    visit("/jobs")
    expect(page.get_by_role("alert")).to_contain_text("The node does not answer")
    expect(page.locator(".freshness")).to_have_text("No data")
    page.unroute("**/v1/**")
    refresh_until_shown(page, "Up to date")

    with holding(page, "**/v1/**"):
        for _ in range(2):  # An answer that was on its way may have undone the first step.
            page.clock.fast_forward(20_000)
        expect(page.locator(".freshness")).to_have_text(re.compile(r"Data is \d+ (s|min) old"))
        expect(page.locator(".warning")).to_contain_text("may have changed since")
        expect(rows(page)).to_have_count(1)
    refresh_until_shown(page, "Up to date")
    expect(page.locator(".warning")).to_have_count(0)


def test_a_run_page_says_that_history_is_behind(page, visit, api):
    def behind(route):
        as_of = datetime.now(UTC) - timedelta(hours=2, minutes=30)
        route.fulfill(json={"items": [], "next_cursor": None, "as_of": as_of.isoformat()})

    put_job(api, "job")
    run = api.post("/jobs/job/trigger").expect(202)
    page.route("**/runs?*", behind)
    visit(f"/runs/{run['id']}")
    expect(button(page, "Cancel")).to_be_visible()
    expect(page.locator(".freshness")).to_have_text("Data is 2 h old")
    expect(page.locator(".warning")).to_contain_text("may have changed since")


def test_a_page_outlasts_an_outage_of_clickhouse(page, node, api, start_web_node):
    put_job(api, "job")
    wait_for_history(api)
    with Proxy(node.env["TICKWELL_CLICKHOUSE_URL"]) as clickhouse:
        web = start_web_node({"TICKWELL_CLICKHOUSE_URL": clickhouse.url})
        page.goto(f"{web.url}/#/{api.tenant}/jobs")
        expect(rows(page)).to_have_count(1)

        clickhouse.close()
        refresh_until(page, page.locator(".warning", has_text="ClickHouse").is_visible)
        expect(page.locator(".freshness")).to_contain_text("old")
        follow(page, "job")
        expect(page.get_by_label("Timeline").get_by_role("alert")).to_contain_text("ClickHouse")
        press(page, "Pause")
        expect(button(page, "Resume")).to_be_visible()

        clickhouse.open()
        refresh_until_shown(page, "Up to date")
        expect(page.get_by_text("No runs yet")).to_be_visible()
