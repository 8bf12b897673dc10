import pytest

from infra.cli.files.crontab import read_crontab


def payload(text, system=False):
    (entry,) = read_crontab(text, system=system).entries
    return entry.payload


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("a  'b  c' # d", {"command": "a  'b  c' # d"}),
        ("A=1 run", {"command": "A=1 run"}),
        (r"date +\%F \$x", {"command": r"date +%F \$x"}),
        (r"mail joe%Hi,%%50\% off", {"command": "mail joe", "stdin": "Hi,\n\n50% off\n"}),
        (r"echo \\%in", {"command": r"echo \\", "stdin": "in\n"}),
    ],
)
def test_a_command_means_what_it_does_to_cron(written, expected):
    assert payload(f"  # caf\udce9\n\n\t*/5\t*  * * mon-fri \t{written} ") == expected


def test_variables_hold_from_their_line_on_and_are_not_expanded():
    text = "A = ' x '\nB=$A # y\nC=\n@daily run\nA=later"
    assert payload(text)["environment"] == {"A": " x ", "B": "$A # y", "C": ""}


def test_only_cron_tz_sets_the_zone():
    text = "TZ=Asia/Tokyo\n@daily a\nCRON_TZ=europe/oslo\n@daily b\nCRON_TZ=\n@daily c"
    crontab = read_crontab(text, system=False)
    assert [entry.timezone for entry in crontab.entries] == [None, "Europe/Oslo", None]
    assert [remark.line for remark in crontab.remarks] == [1]


def test_a_system_crontab_has_a_user():
    assert payload("17 * * * *\troot\tcd / && x", True) == {"command": "cd / && x", "user": "root"}
    assert "--system" in read_crontab("@daily /bin/x -v", system=True).left_out[0].message


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("@reboot run", "@reboot"),
        ("0 25 * * * run", "25"),
        ("0 2 * * run", "weekday"),
        ("0 2 * * *", "no command"),
        ("0 0 2 * * * run", "sixth"),
        ("0 2 * * * root run", "--system"),
        ("0 2 * * * -n run", "-n"),
        ("0 2 * * * run \\", "join"),
        ("0 2 * * * caf\udce9", "UTF-8"),
        ("export A=1", "NAME=value"),
        ("CRON_TZ=Mars\n@daily run", "CRON_TZ"),
    ],
)
def test_a_line_that_cannot_be_carried_over_is_named(text, why):
    crontab = read_crontab(f"@daily fine\n{text}", system=False)
    (fault,) = crontab.left_out
    assert (fault.line, len(crontab.entries)) == (text.count("\n") + 2, 1)
    assert why in fault.message
