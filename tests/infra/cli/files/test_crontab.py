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
        ("0 15 2 * * sun echo weekly", "'sun' looks like a sixth"),
        ("0 15 2 * * Mon-Friday run", "sixth"),
        ("0 2 * * * root run", "--system"),
        ("0 2 * * * run\u00a0-v", "U+00A0 (no-break space) only looks like a space"),
        ("0\u20032 * * * run", "U+2003"),
        ("0 2 * * * run\u200b", "U+200B"),
        ("\ufeff0 2 * * * run", "U+FEFF"),
        ("0 2 * * * run 'a\0'", "U+0000"),
        ("\x1b[32m0 2 * * *\x1b[0m run", "colour code"),
        ("0 2 * * * \x1b[01;31m\x1b[Krun", "colour code"),
        ("PATH=/bin\u00a0\n@daily run", "PATH, on line 2: U+00A0"),
        ("\x1b[1mA\x1b[0m=1\n@daily run", "A, on line 2: U+001B"),
        ("0 2 * * * -n run", "-n"),
        ("0 2 * * * run \\", "join"),
        ("0 2 * * * caf\udce9", "UTF-8"),
        ("export A=1", "NAME=value"),
        ("CRON_TZ=Mars\n@daily run", "CRON_TZ"),
    ],
)
def test_a_line_that_cannot_be_carried_over_is_named(text, why):
    crontab = read_crontab(f"@daily fine\n{text}", system=False)
    (error,) = crontab.left_out
    assert (error.line, len(crontab.entries)) == (text.count("\n") + 2, 1)
    assert why in error.message


def test_odd_characters_are_the_users_own_in_quotes_comments_and_input():
    command = "printf '\x1b[1m' \"a\u00a0b\" # c\u3000d"
    text = f"\u00a0\n\x1b[2m# note\n@daily {command}%e\u00a0f\n\x1a"
    assert payload(text) == {"command": command, "stdin": "e\u00a0f\n"}


@pytest.mark.parametrize(
    ("rest", "why"),
    [
        ("cd app && ./report", "'cd' looks like a command"),
        ("curl -s localhost", "'curl' looks like a command"),
        ("* root run", "sixth"),
    ],
)
def test_what_stands_in_place_of_the_user_is_named(rest, why):
    (error,) = read_crontab(f"0 3 * * * {rest}", system=True).left_out
    assert why in error.message


@pytest.mark.parametrize(
    ("line", "system", "why"),
    [
        ("0 3 * * * postgres vacuumdb -a", False, "if it is a user, add --system"),
        ("0 3 * * * deployer cd /srv && ./report", False, "if it is a user, add --system"),
        ("0 3 * * * report.sh daily", True, "leave out --system"),
        ("0 22-6 * * * echo c", False, "22-6 runs backwards"),
        ("0 0 * nov-feb/2 * echo c", False, "NOV-FEB runs backwards"),
        ("0 0 * * 1,fri-mon echo c", False, "FRI-MON runs backwards"),
        ("0 6-22 L-3 * 1-7 sh /srv/report", False, None),
        ("@daily cd /srv && ./report", False, None),
        ("@daily postgres vacuumdb -a", True, None),
    ],
)
def test_a_likely_mistake_gets_a_remark(line, system, why):
    crontab = read_crontab(line, system=system)
    assert len(crontab.entries) == 1
    assert [why in remark.message for remark in crontab.remarks] == ([True] if why else [])
