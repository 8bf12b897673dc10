import psycopg

from infra.local.services import read_env
from tests.support.command import TICKWELL, Running, alive, refusal

CLICKHOUSE = "infra.local.clickhouse_process"


def services(folder):
    return Running([TICKWELL, "services", "--data", folder / "data"], folder / "log")


def test_the_servers_recover_from_any_kill_and_end_with_the_command(tmp_path, wait_until):
    data = tmp_path / "data"
    with services(tmp_path) as first:
        first.wait_until(lambda: "Ready." in first.log)
        env = read_env(data)
        assert (data / "env").stat().st_mode & 0o077 == 0
        with psycopg.connect(env["TICKWELL_POSTGRES_URL"]) as connection:
            connection.execute("CREATE TABLE kept AS SELECT 7")
        assert "is in use by another" in refusal("services", "--data", data)

        (killed,) = first.running(CLICKHOUSE)
        killed.kill()
        first.wait_until(lambda: first.running(CLICKHOUSE) not in ([], [killed]))
        orphans = first.processes()
        first.process.kill()

    with services(tmp_path) as second:
        second.wait_until(lambda: second.log.count("Ready.") == 2)
        wait_until(lambda: not alive(orphans))
        assert read_env(data) == env
        with psycopg.connect(env["TICKWELL_POSTGRES_URL"]) as connection:
            assert connection.execute("TABLE kept").fetchall() == [(7,)]
        processes = second.processes()
        assert second.stop() == 0
    assert alive(processes) == []
    assert not (data / "env").exists()


def test_stopping_during_the_first_start_leaves_a_folder_that_works(tmp_path):
    with services(tmp_path) as first:
        first.wait_until((tmp_path / "data/postgres/server.log").exists)
        assert first.interrupt() == 0
    with services(tmp_path) as second:
        second.wait_until((tmp_path / "data/env").exists)
        assert second.stop() == 0


def test_data_of_another_format_is_left_alone(tmp_path):
    (tmp_path / "format").write_text("99\n")
    assert "format '99'" in refusal("services", "--data", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["format"]


def test_a_folder_that_cannot_be_made_gets_one_line(tmp_path):
    (tmp_path / "file").touch()
    assert "choose another --data" in refusal("services", "--data", tmp_path / "file")
