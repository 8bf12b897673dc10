import pytest


def test_the_page_comes_under_a_strict_policy(node):
    page = node.api.get("/")
    policy = page.headers["Content-Security-Policy"]
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    assert "default-src 'none'" in policy
    assert "require-trusted-types-for 'script'" in policy
    assert "unsafe" not in policy


def test_a_file_that_has_not_changed_is_not_sent_again(node):
    tag = node.api.get("/dashboard/core/start.js").headers["ETag"]
    assert node.api.get("/dashboard/core/start.js", headers={"If-None-Match": tag}).status == 304
    assert node.api.get("/dashboard/core/api.js", headers={"If-None-Match": tag}).status == 200


@pytest.mark.parametrize("path", ["../app.py", "%2e%2e/app.py", "core/%00", "core/missing.js"])
def test_no_other_file_is_served(node, path):
    assert node.api.get(f"/dashboard/{path}").status == 404
