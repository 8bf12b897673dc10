"""Every page fits a phone, and shows a tenant's text as text."""

import re
from urllib.parse import quote

from playwright.sync_api import expect

from tests.infra.dashboard.records import put_job, run_once, wait_for_history
from tests.infra.dashboard.steps import row_of

HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script>\"'&amp;"
CUT_IDS = "(names) => names.filter((name) => name.scrollWidth > name.clientWidth).length"


def test_hostile_text_stays_text_and_every_page_fits_a_phone(page, node, api):
    job_id, name = "j" * 128, "n" * 64
    api.put(f"/throttles/{name}", {"max_in_flight": 0}).expect(201)
    api.put(f"/calendars/{name}", {"closed_weekdays": ["FRI", "SAT", "SUN"]}).expect(201)
    put_job(api, job_id, labels={HOSTILE: HOSTILE}, payload=HOSTILE)
    api.patch(f"/jobs/{job_id}", {"description": HOSTILE + "w" * 500}).expect(200)
    run_id = run_once(api, job_id, worker=HOSTILE, error=HOSTILE, output=HOSTILE)
    api.post(f"/jobs/{job_id}/trigger").expect(202)
    wait_for_history(api)
    page.set_viewport_size({"width": 360, "height": 720})
    page.emulate_media(color_scheme="dark")
    hostile = "<img src=x onerror=alert(1)><script>"
    for path, (selector, text) in {
        f"/runs/{run_id}": (".error", hostile),
        f"/runs?when=/&{quote(HOSTILE)}=x": (".left-out", hostile),
        "/dead-letters": ("tbody", hostile),
        f"/jobs?q={quote(HOSTILE)}": ("tbody", hostile),
        f"/jobs/{job_id}?tab=changes": (".difference", hostile),
        f"/jobs/{job_id}?tab=definition": ("pre", hostile),
        f"/jobs/{job_id}?tab=upcoming": (".labels", hostile),
        f"/jobs/{job_id}/edit": (".preview", "00:00"),
        f"/jobs/{job_id}/versions/1": ("pre", hostile),
        f"/jobs/{job_id}": (".summary", hostile),
        "/queues": ("tbody", "work"),
        "/throttles": ("tbody", name),
        "/calendars": ("tbody", name),
        f"/calendars/{name}": (".weekdays", "Sun"),
        "/jobs/gone": (".title", "No such job"),
        "/jobs/../limits": ("h1", "No such page"),
        "": ("[aria-label='Coming next']", job_id),
    }.items():
        page.goto(f"{node.url}/#/{api.tenant}{path}")
        expect(page.locator(selector)).to_contain_text(text)
        expect(page.locator(".loading")).to_have_count(0)
        assert page.locator("main :is(img, script)").count() == 0, path
        assert page.evaluate("() => document.documentElement.scrollWidth") == 360, path
        assert page.locator(".name").evaluate_all(CUT_IDS) == 0, path

    page.get_by_role("group", name="Runs by status").focus()
    for _ in range(2):  # The run is in the newest column, unless a new one has begun since.
        page.keyboard.press("ArrowLeft")
        if "Failed" in page.locator(".reading").inner_text():
            break
    page.keyboard.press("Enter")
    expect(row_of(page, run_id)).to_be_visible()
    expect(page).to_have_url(re.compile(r"/runs\?when="))
