"""docs/analysts.md, held against a server that has the local analyst's login."""

import re
from contextlib import closing
from pathlib import Path

import clickhouse_connect
import pytest
from clickhouse_connect.driver.exceptions import DatabaseError

from domain.run import lifecycle
from domain.schedule.schedule import Schedule
from domain.times import HOUR
from infra.local.clickhouse import ClickHouse
from tests.support.history import History, a_job, claimed, ended, now, staged

PAGE = (Path(__file__).parents[2] / "docs/analysts.md").read_text()
LOGIN, _, REST = PAGE.partition("## Queries worth having")
VIEWS = ["attempts", "freshness", "jobs", "runs", "upcoming_runs"]


def blocks(language, text):
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


class WithTenantFilter(ClickHouse):
    """With a second analyst, `acme`, whom the page's XML keeps to that tenant."""

    def _prepare(self):
        command = super()._prepare()
        users = self.folder / "users.xml"
        text = users.read_text()
        analyst = re.findall(r"<analyst>(.*?)</analyst>", text, re.DOTALL)[-1]
        limited = f"<acme>{analyst}{blocks('xml', LOGIN)[0]}</acme></users>"
        users.write_text(text.replace("</users>", limited))
        return command


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with WithTenantFilter(tmp_path_factory.mktemp("analysts")) as server:
        with closing(History(server.url)) as history:
            for tenant in ("acme", "other"):
                job = a_job(tenant, schedule=Schedule(delay=2 * HOUR), at=now() - HOUR)
                failed = ended(job, claimed(job, staged(job, now() - 3 * HOUR)), "failed")
                missed = lifecycle.skip(staged(job, now() - 2 * HOUR), "missed", now()).run
                history.add(job, failed, ended(job, claimed(job, failed)), missed)
        yield server


@pytest.fixture
def analyst(server):
    with closing(clickhouse_connect.get_client(dsn=server.analyst_url)) as client:
        yield client


def test_every_documented_query_finds_something(analyst):
    queries = blocks("sql", REST)
    assert len(queries) == 9
    for query in queries:
        assert analyst.query(query).result_rows, query


def test_an_analyst_reads_the_views_and_nothing_else(analyst):
    assert [name for (name,) in analyst.query("SHOW TABLES FROM tickwell").result_rows] == VIEWS
    assert analyst.command("SELECT count() FROM tickwell.runs") == 4
    for statement in ("SELECT * FROM tickwell.job_states", "DROP VIEW tickwell.runs"):
        with pytest.raises(DatabaseError, match=r"ACCESS_DENIED|READONLY"):
            analyst.command(statement)


def test_a_row_filter_keeps_an_analyst_to_one_tenant(server):
    url = server.analyst_url.replace("analyst:", "acme:")
    with closing(clickhouse_connect.get_client(dsn=url)) as limited:
        for view in set(VIEWS) - {"freshness"}:
            tenants = limited.query(f"SELECT DISTINCT tenant FROM tickwell.{view}").result_rows
            assert tenants == [("acme",)], view
        assert limited.command("SELECT count() FROM tickwell.runs") == 2


def test_the_documented_statements_for_a_login_parse(analyst):
    """The local server keeps its users in a file, so it cannot run them."""
    for statement in filter(str.strip, "".join(blocks("sql", LOGIN)).split(";")):
        assert analyst.command("SELECT formatQuerySingleLine(%(text)s)", {"text": statement})


def test_every_view_and_column_has_a_comment_that_the_page_repeats(analyst):
    views = analyst.query("SELECT name, comment FROM system.tables WHERE database = 'tickwell'")
    assert len(views.result_rows) == len(VIEWS)
    for view, meaning in views.result_rows:
        section = PAGE.partition(f"### `{view}`\n\n{meaning}\n")[2].partition("###")[0]
        columns = analyst.query(f"DESCRIBE tickwell.{view}").named_results()
        documented = re.findall(r"^\| `(\w+)` \| .* \| (.+) \|$", section, re.MULTILINE)
        assert documented == [(column["name"], column["comment"]) for column in columns]
