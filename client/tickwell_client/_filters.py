"""Keyword arguments that several calls share. They have the API's names."""

from collections.abc import Sequence
from datetime import datetime
from typing import TypedDict


class JobFilter(TypedDict, total=False):
    ids: Sequence[str]
    label: str | Sequence[str]
    paused_reason: str
    all: bool


class RunFilter(TypedDict, total=False):
    job_id: str
    label: str | Sequence[str]
    trigger: str
    from_: datetime
    to: datetime
    all: bool
