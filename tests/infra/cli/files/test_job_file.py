import msgspec
import pytest

from infra.cli.exits import Failure
from infra.cli.files.job_file import read_file
from infra.cli.files.source import Source, read_source


def as_sent(text, name="f.yaml"):
    (job,) = read_file(Source(name, text)).jobs
    return msgspec.json.encode(job.definition).decode()


@pytest.mark.parametrize(
    "word", ["no", "NO", "on", "02:00", "2027-01-04", "0755", "0x1F", "1_000", ".inf", "+49", "="]
)
def test_what_yaml_would_guess_at_stays_as_written(word):
    assert as_sent(f"jobs:\n a:\n  payload: {word}") == f'{{"payload":"{word}"}}'


@pytest.mark.parametrize("word", ["1.10", "-0", "1.0e3", "1" * 30, "true", "null", '"12"'])
def test_what_json_spells_the_same_way_is_sent_as_written(word):
    assert as_sent(f"jobs:\n a:\n  payload: {word}") == f'{{"payload":{word}}}'


def test_keys_and_fields_that_take_only_text_are_text():
    text = "jobs:\n- id: 7\n  labels: {no: 1.10, 1: true}"
    assert as_sent(text) == '{"labels":{"no":"1.10","1":"true"}}'


def test_fields_that_the_client_types_as_text_and_a_targets_address_are_text():
    text = "jobs:\n a: {description: 1.10, throttle: 7, target: {topic: 8}, timeout_seconds: 9}"
    assert (
        as_sent(text)
        == '{"description":"1.10","throttle":"7","target":{"topic":"8"},"timeout_seconds":9}'
    )


def test_merged_keys_yield_to_a_jobs_own():
    text = "x-d: &d {priority: low, overlap: skip}\njobs:\n a: {priority: high, <<: *d}\n---\n"
    assert as_sent(text) == '{"priority":"high","overlap":"skip"}'


def test_json_may_have_what_yaml_may_not():
    text = '{\n\t"jobs": {"a": {\n\t"payload"\n: ["\\ud83d\\ude00", "\u2028\x7f", 1e3, {}]}}}'
    assert as_sent(text, "<stdin>") == '{"payload":["😀","\u2028\x7f",1e3,{}]}'
    assert read_file(Source("f.json", text)).jobs[0].line_of("payload[1].deeper") == 4


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_files_are_read_as_editors_save_them(tmp_path, encoding):
    (tmp_path / "f").write_bytes("jobs:\r\n a:\r\n  description: é".encode(encoding))
    assert read_file(read_source(str(tmp_path / "f"))).jobs[0].definition == {"description": "é"}


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("# nothing", ":1: the file is empty"),
        ("jobs:\n", ":1: there are no jobs"),
        ("\njob: {}", ":2: 'job' is not known"),
        ("jobs:\n a: {}\n a: {}", ":3: 'a' is also on line 2"),
        ("jobs:\n- id: a\n- id: a", ":3: the id 'a' is also on line 2"),
        ("jobs:\n- {}", ":2: this job needs an `id`"),
        ("jobs:\n a:\n  cron: */5 * * * *", ":3: .*in quotes"),
        ("jobs:\n a:\n  cron: @daily", ":3: .*in quotes"),
        ("jobs:\n\ta: {}", ":2: .*tabs"),
        ("jobs:\n a:\n  payload: 12e4567", ":3: 12e4567 could be text or a number"),
        ("jobs:\n a:\n  payload: !env NOT_SET_ANYWHERE", ":3: .*is not set"),
        ("jobs:\n a:\n  payload: !json '1, 2'", ":3: .*is not JSON"),
        ("jobs:\n a:\n  paused: yes", ":3: paused is either"),
        ("jobs:\n a:\n  payload: !!python/name:os.system", ":3: the tag"),
        ("jobs:\n a:\n  payload: &loop [*loop]", "nested too deep"),
        ("jobs:\n a:\n  payload:\n   n:\u00a01", ":4: U.00A0 only looks like a space"),
        ("jobs: []\n---\njobs: []", ":3: a second document"),
    ],
)
def test_a_fault_names_its_line(text, error):
    with pytest.raises(Failure, match=error):
        read_file(Source("f.yaml", text))


def test_a_field_that_is_left_empty_has_its_default_but_data_keeps_its_nulls():
    text = (
        "jobs:\n a:\n  description:\n  labels:\n  retry: {max_attempts: ~}\n"
        "  target: {headers: {A: }}\n  payload: {b: , c: [{d: null}]}"
    )
    assert as_sent(text) == (
        '{"retry":{},"target":{"headers":{"A":null}},"payload":{"b":null,"c":[{"d":null}]}}'
    )
