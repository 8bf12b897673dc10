"""Reads the text of `rrule`: a rule alone, or the DTSTART, RRULE and EXDATE lines of an event."""

import re
from functools import lru_cache
from typing import NamedTuple

from domain.schedule.rrule.rule import read_rule
from domain.schedule.rrule.stamps import RULE_FIELD, Stamp, bad_rule, parse_stamp
from domain.schedule.wording.quoting import quote
from domain.schedule.zones import read_zone

MAX_TEXT_LENGTH = 64_000

# A line of a known name starts anew even if it is indented, or follows another after a space.
_KNOWN_LINE = re.compile(r"[ \t](?=(?:DTSTART|RRULE|EXDATE)[;:])", re.IGNORECASE)
_FOLD = re.compile(r"\n[ \t]")
_LINE = re.compile(r"([A-Za-z0-9-]+)((?:;[^:]*)?):(.*)")


class ZonedStamp(NamedTuple):
    """A DTSTART or EXDATE value, and the zone of its TZID."""

    stamp: Stamp
    zone: str | None


class RuleLines(NamedTuple):
    rule: str
    start: ZonedStamp | None
    exceptions: list[ZonedStamp]


def keys_set_by(text: str) -> list[str]:
    """Returns the keys of a schedule that the text's lines set, whether or not they are valid."""
    capitals = text.upper()
    if "DTSTART" not in capitals:
        return []
    has_zone = re.search(r"DTSTART[^:]{0,100}TZID", capitals)
    return ["starts_at", "except", *(["timezone"] if has_zone else [])]


def read_lines(text: str, max_exceptions: int) -> RuleLines:
    """Parses the text, or raises Invalid with the name of what is wrong or not supported."""
    if len(text) > MAX_TEXT_LENGTH:
        raise bad_rule(f"is {len(text):,} characters long; the limit is {MAX_TEXT_LENGTH:,}")
    rules: list[str] = []
    stamps: dict[str, list[ZonedStamp]] = {"DTSTART": [], "EXDATE": []}
    for line in _unfolded(text):
        found = _LINE.fullmatch(line)
        name, parameters, value = found.groups() if found else ("RRULE", "", line)
        name = name.upper()
        if name == "RRULE":
            if parameters:
                raise bad_rule(f"RRULE takes no parameter such as {quote(parameters[1:])}")
            if rules:
                raise bad_rule(f"{quote(line)} is a second RRULE; give each rule a job of its own")
            rules.append(read_rule(value))
        elif name in stamps:
            if len(stamps[name]) + value.count(",") >= max_exceptions:
                raise bad_rule(f"has more than {max_exceptions:,} {name} values")
            stamps[name] += _stamps(name, parameters, value)
        else:
            raise bad_rule(
                f"the line {quote(name)} is not supported; keep only DTSTART, RRULE and EXDATE"
            )
    if not rules:
        raise bad_rule("has no RRULE; write one like 'FREQ=WEEKLY;BYDAY=TU'")
    if len(stamps["DTSTART"]) > 1:
        raise bad_rule("has DTSTART twice; keep one")
    return RuleLines(rules[0], next(iter(stamps["DTSTART"]), None), stamps["EXDATE"])


def _unfolded(text: str) -> list[str]:
    text = _KNOWN_LINE.sub(" \n", "\n".join(text.splitlines()))
    # An indented line of a known name is now two breaks, of which unfolding removes the first.
    return [line for line in map(str.strip, _FOLD.sub("", text).split("\n")) if line]


def _stamps(name: str, parameters: str, values: str) -> list[ZonedStamp]:
    zone = _zone(name, parameters)
    return [ZonedStamp(parse_stamp(name, value), zone) for value in values.split(",")]


# This is cached because a thousand EXDATE lines may repeat the same parameters.
@lru_cache(maxsize=16)
def _zone(name: str, parameters: str) -> str | None:
    zone = None
    for parameter in filter(None, parameters.split(";")):
        key, _, value = parameter.partition("=")
        if key.upper() == "TZID":
            zone = read_zone(value.strip('"'), RULE_FIELD)
        elif parameter.upper() not in ("VALUE=DATE", "VALUE=DATE-TIME"):
            raise bad_rule(f"{quote(parameter)} in {name} is not supported; keep only TZID")
    return zone
