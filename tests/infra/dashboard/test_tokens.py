"""Signing in and out, with tokens that are checked against published keys."""

import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from playwright.sync_api import expect

from tests.infra.dashboard.records import put_job, wait_for_history
from tests.infra.dashboard.steps import field, follow, press, rows, switch_tenant
from tests.support.key_server import published, serving_keys

KEY = ec.generate_private_key(ec.SECP256R1())


def sign_in(page, tenant, scope="read write", key=KEY):
    claims = {"tenant": tenant, "scope": scope, "aud": "tickwell", "iss": "idp", "sub": "ada"}
    field(page, "Token").fill(jwt.encode(claims, key, "ES256", {"kid": "key"}))
    page.keyboard.press("Enter")


def test_tokens_lead_to_their_tenant_and_reach_other_tabs(page, api, start_web_node):
    put_job(api, "job")
    wait_for_history(api)
    with serving_keys(published(KEY, "key")) as key_server:
        web = start_web_node(key_server.env)
        page.goto(f"{web.url}/#/-/jobs?status=active")
        sign_in(page, "former", key=ec.generate_private_key(ec.SECP256R1()))
        expect(page.get_by_role("alert")).to_contain_text("The token is refused")
        expect(page).to_have_url(f"{web.url}/#/former/jobs?status=active")
        sign_in(page, api.tenant, scope="read")
        expect(rows(page)).to_have_count(1)
        expect(field(page, "Tenant")).to_have_value(api.tenant)

        follow(page, "job")
        press(page, "Pause")
        expect(page.locator(".notice")).to_contain_text('needs the scope "write"')
        follow(page, "Edit")
        field(page, "Description").fill("typed before signing in again")
        press(page, "Save changes")
        press(page, "Use another token")
        sign_in(page, api.tenant)
        expect(field(page, "Description")).to_have_value("typed before signing in again")
        expect(page.locator(".notice")).to_have_count(0)
        press(page, "Save changes")
        expect(page.get_by_role("heading", name="job", exact=True)).to_be_visible()
        expect(page.get_by_role("link", name="Tenants")).to_have_count(0)

        other = page.context.new_page()
        other.goto(f"{page.url}?tab=changes")
        expect(rows(other).filter(has_text="typed before signing in again")).to_contain_text("ada")
        assert other.evaluate("localStorage.length") == 0
        switch_tenant(other, "another")
        expect(other.get_by_role("button", name="Use another token")).to_be_visible()
        other.locator("header").get_by_role("button", name="Sign out").click()
        for tab in (other, page):
            expect(field(tab, "Token")).to_be_visible()
