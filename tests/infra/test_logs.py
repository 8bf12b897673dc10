import json
import logging

from infra.logs import JsonLines, Text

RECORD = logging.makeLogRecord({"msg": "failed:\n\x1b[2J", "levelname": "ERROR", "job": "a\nb"})


def test_a_json_line_carries_the_extra_fields():
    line = json.loads(JsonLines().format(RECORD))
    assert (line["level"], line["message"], line["job"]) == ("error", RECORD.msg, "a\nb")


def test_a_users_text_can_neither_forge_a_line_nor_steer_the_terminal():
    assert Text().format(RECORD).endswith(r"failed:\n\x1b[2J job=a\nb")
