"""A job's failures in a row, and the notices and the pause that `on_failure` asks for."""

from typing import Literal

from msgspec import json
from msgspec.structs import replace

from domain.agenda import new_runs
from domain.agenda.agenda import Agenda, Cursor
from domain.run.events import RunStaged
from domain.run.public import public_form
from domain.run.run import Run
from domain.times import Instant


def take_in_endings(agenda: Agenda, now: Instant) -> None:
    ended, agenda.ended = agenda.ended, []
    counted = None
    for run in sorted(ended, key=lambda run: (run.ended_at, run.id)):
        if run.notice or not agenda.owns(run):
            continue
        agenda.last_status = run.status
        # Also with no `on_failure`, since one may be added later.
        if run.status == "failed" or (run.status == "succeeded" and agenda.cursor.last_streak):
            _count(agenda, counted := run, now)
    if counted:
        # So that the cursor can be rebuilt. Runs are not always counted in the order they ended.
        agenda.revise(replace(counted, streak=(now, agenda.cursor.streak)))


def notify(
    agenda: Agenda, event: Literal["failed", "recovered", "paused"], run: Run, now: Instant
) -> None:
    if target := agenda.job.definition.notify:
        payload = json.encode({"event": event, "run": public_form(run)})
        cause = f"{run.id}/{run.version}/{event}"
        agenda.record(RunStaged(new_runs.notice(agenda.job, target, payload, cause, now)))


def _count(agenda: Agenda, run: Run, now: Instant) -> None:
    job, before = agenda.job, agenda.cursor
    streak = before.streak + 1 if run.status == "failed" else 0
    agenda.cursor = Cursor(before.next_at, streak)
    if bool(streak) != bool(before.last_streak):
        notify(agenda, "failed" if streak else "recovered", run, now)
    pause_after = job.definition.on_failure and job.definition.on_failure.pause_after
    can_pause = job.status == "active" and not job.definition.schedule.is_one_off
    if streak and pause_after and can_pause and streak >= pause_after and not agenda.pause_for:
        agenda.pause_for = run
