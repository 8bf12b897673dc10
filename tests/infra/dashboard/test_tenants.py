"""The operator's list of tenants."""

import pytest
from playwright.sync_api import expect

from tests.infra.dashboard.records import put_jobs, run_once, wait_for_history
from tests.infra.dashboard.steps import field, follow, rows
from tests.support.stores import fresh_name


@pytest.fixture
def tenant():
    """A name that is on the first page, among all the tenants of the shared node."""
    return f"0{fresh_name()}"


def test_the_list_of_tenants_has_their_numbers_and_switches_to_one(page, node, api):
    put_jobs(api, ["a", "b", "c"])
    run_once(api, "a", "succeeded")
    run_once(api, "b")
    wait_for_history(api)
    page.goto(f"{node.url}/#/-/throttles")
    follow(page, "List the tenants")
    cells = rows(page).filter(has_text=api.tenant).get_by_role("cell")
    expect(cells).to_have_text([api.tenant, "3", "2", "1"])
    follow(page, api.tenant)
    expect(field(page, "Tenant")).to_have_value(api.tenant)
    expect(rows(field(page, "Failing jobs")).locator(".name")).to_have_text(["b"])
