"""Looks up time zones in the tzdata package, and not on the host, so that all nodes agree."""

import re
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from io import BytesIO
from zoneinfo import ZoneInfo

from domain.errors import Invalid
from domain.schedule.wording.quoting import quote

_TZDATA = files("tzdata")
# tzdata has EST and MST, but without the daylight saving that people expect of them.
_NAMES = {
    name.lower(): name
    for name in _TZDATA.joinpath("zones").read_text().split()
    if name not in ("EST", "MST", "Factory")
}
_CITIES = {key.rpartition("/")[2]: name for key, name in sorted(_NAMES.items(), reverse=True)}

# Errors suggest a zone for these abbreviations and Windows names (without "Standard Time").
_NICKNAMES = {
    nickname: name
    for name, nicknames in {
        "America/New_York": "est edt et eastern us_eastern",
        "America/Chicago": "cst cdt ct central",
        "America/Denver": "mst mdt mt mountain",
        "America/Phoenix": "us_mountain",
        "America/Los_Angeles": "pst pdt pt pacific",
        "America/Anchorage": "akst akdt alaskan",
        "America/Halifax": "ast adt atlantic",
        "America/Sao_Paulo": "brt e._south_america",
        "Pacific/Honolulu": "hawaiian",
        "Europe/London": "bst gmt",
        "Europe/Berlin": "cest w._europe",
        "Europe/Paris": "romance",
        "Europe/Budapest": "central_europe",
        "Europe/Warsaw": "central_european",
        "Europe/Athens": "eest gtb",
        "Europe/Helsinki": "fle",
        "Europe/Moscow": "msk russian",
        "Africa/Johannesburg": "sast south_africa",
        "Asia/Dubai": "arabian",
        "Asia/Kolkata": "ist india",
        "Asia/Singapore": "sgt",
        "Asia/Shanghai": "china",
        "Asia/Tokyo": "jst",
        "Asia/Seoul": "kst korea",
        "Australia/Sydney": "aest aedt aus_eastern",
        "Pacific/Auckland": "nzst nzdt new_zealand",
        "UTC": "z coordinated_universal",
    }.items()
    for nickname in nicknames.split()
}
_OFFSET = re.compile(r"(?:utc|gmt)?_?([+-])([0-9]{1,2})(?::?00)?")
_MAX_NAME_LENGTH = 40


def read_zone(text: str, field: str) -> str:
    """Returns the IANA spelling of a zone in any letter case, or raises Invalid with advice."""
    key = text.strip().lower()
    if key in _NAMES:
        return _NAMES[key]
    advice = _advice("_".join(key[:_MAX_NAME_LENGTH].split()))
    if key in ("est", "mst"):
        raise Invalid(field, f"{quote(text)} ignores daylight saving time; {advice}")
    raise Invalid(field, f"{quote(text)} is not an IANA time zone; {advice}")


def same_zone(name: str, other: str) -> bool:
    """Returns whether two names have the same rules, as a link and its zone do."""
    return _rules(name) == _rules(other)


def agreed_zone(zone: str | None, named: str | None, field: str, source: str) -> str | None:
    """Returns the zone from `timezone` or the one named in `field`, which must not differ."""
    if zone and named and not same_zone(zone, named):
        raise Invalid(field, f"{source} names '{named}' but timezone is '{zone}'; keep one of them")
    return zone or named


@cache
def load_zone(name: str) -> ZoneInfo:
    return ZoneInfo.from_file(BytesIO(_rules(name)), key=name)


def _rules(name: str) -> bytes:
    return _TZDATA.joinpath(f"zoneinfo/{name}").read_bytes()


def _advice(key: str) -> str:
    """Suggests what to write instead of a name that is not an IANA zone."""
    if offset := _OFFSET.fullmatch(key):
        sign = "-" if offset[1] == "+" else "+"
        if fixed := _NAMES.get(f"etc/gmt{sign}{int(offset[2])}"):
            return (
                f"name a city, such as 'Europe/Berlin', or write '{fixed}' for that offset "
                "all year (the sign is reversed in these names)"
            )
    if name := _nearest(key):
        return f"did you mean '{name}'?"
    return "write a name such as 'America/Chicago' or 'UTC'"


def _nearest(key: str) -> str | None:
    """Returns the zone that a nickname, a city or a misspelt name probably means."""
    place = re.sub(r"(_standard|_daylight|_summer)?_time$", "", key).rpartition("/")[2]
    if name := _NICKNAMES.get(place) or _NAMES.get(key) or _CITIES.get(place):
        return name
    close = get_close_matches(place, _CITIES, n=1, cutoff=0.75)
    return _CITIES[close[0]] if close else None
