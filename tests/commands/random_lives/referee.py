"""Holds a cell to the numbered promises, from its events and from what holders were handed."""

import math
from collections import Counter, defaultdict

from domain.job.events import JobDefined, JobEvent, JobResumed
from domain.run import events
from domain.times import SECOND
from infra.postgres.mapper import decode
from tests.support.stepped_node import WORKER_LEASE

_NEW_EVENTS = """
WITH taken AS (DELETE FROM outbox RETURNING *)
SELECT topic, state FROM taken, unnest(ids, versions) AS named (stream, version), LATERAL (
    SELECT * FROM events WHERE originator_id = stream AND originator_version = version LIMIT 1
) AS event
ORDER BY taken.id, stream DESC, version
"""


def life_of(run):
    return run.job_id, run.job_created_at


class Referee:
    def __init__(self, cell):
        self.cell = cell
        self.jobs, self.payloads, self.runs = {}, {}, {}
        # By run, the payload that its trigger gave it, or None.
        self.own_payloads = {}
        # By job, the time after which its schedule held when it was last written.
        self._set_after = {}
        # By a job's life: the occurrences that must have a run, and one-offs' that may.
        self.owed, self.allowed = defaultdict(set), defaultdict(set)
        # By job and version: the definition and the payload that a restore must bring back.
        self.versions = {}
        # By a job's life, the occurrences that have passed in its pauses.
        self._passed = defaultdict(set)
        self.outages, self.silent_since = [], None
        # The attempts that were handed over and have not ended, by run.
        self.out = {}
        # When each one's holder may be taken for lost.
        self.may_be_lost_at = {}
        self.handed, self.cancelled, self.retried = set(), set(), set()
        self.seen = Counter()
        # By tenant and throttle: the limits, since when they hold, and the starts under them.
        self.limits = {}
        # The tenant and throttle that each run's latest attempt started under.
        self._limiters = {}

    def limits_set(self, tenant, throttle, limits):
        self.limits[tenant, throttle] = limits, self.cell.now, []

    def time_passes(self, since, until):
        for job in self.jobs.values():
            if job.status in ("active", "paused") and not job.definition.schedule.is_one_off:
                first = max(since - job.jitter_offset, job.created_at)
                due = job.timetable.between(first, until - job.jitter_offset)
                record = self.owed if job.status == "active" else self._passed
                record[job.id, job.created_at].update(due)

    def look(self):
        for row in self.cell.sql(_NEW_EVENTS):
            event = decode(*row)
            self.seen[row[0]] += 1
            if isinstance(event, JobEvent):
                self._job_changed(event)
            elif isinstance(event, events.RunEvent):
                self._run_changed(event, event.run, self.runs.get(event.run.id))
                self.runs[event.run.id] = event.run

    def handed_over(self, attempt):
        run, now = self.runs[attempt.run_id], self.cell.now
        job = self._job_of(run)
        assert now >= max(run.due_at, run.ready_at), "1, 5: early"
        assert (run.id, attempt.attempt) not in self.handed, "2: an attempt was handed over twice"
        assert run.id not in self.out, "2: two holders at once"
        assert run.secret and attempt.token.endswith(run.secret), "2: it had been taken back"
        assert job, "3: an attempt after the delete"
        assert job.status != "paused" or run.trigger in ("manual", "notification"), "4"
        assert run.id not in self.cancelled, "7: an attempt after the cancel"
        assert run.occurrences == 1, "9: one run would do for several occurrences"
        definition = job.definition
        if run.trigger != "notification":
            payload = self.own_payloads.get(run.id) or self.payloads[job.id]
            assert (attempt.target, attempt.payload) == (definition.target, payload)
            assert now - run.due_at <= (definition.expires_after or now), "it had expired"
            if definition.overlap != "allow":
                others = [self.runs[id] for id in self.out]
                assert not [o for o in others if life_of(o) == life_of(run) and not o.notice]
        if run.is_occurrence:
            life = life_of(run)
            assert run.scheduled_at in self.owed[life] | self.allowed[life], "3, 4: not wanted"
            on_time = run.trigger == "schedule" and run.id not in self.retried
            if on_time and attempt.attempt == 1 and run.scheduled_at not in self.allowed[life]:
                assert not self._was_missed(run, job), "8: the policy was not applied"
        self.handed.add((run.id, attempt.attempt))
        self.out[run.id] = attempt
        self._check_caps(attempt, None if run.notice else definition.throttle)
        self.may_be_lost_at[run.id] = attempt.starts_at + (
            WORKER_LEASE if run.queue else attempt.timeout
        )

    def check_that_nothing_vanished(self, until):
        counted, skipped_in_pauses = defaultdict(list), Counter()
        for run in self.runs.values():
            if run.why_skipped == "paused":
                skipped_in_pauses[life_of(run)] += run.occurrences
            elif run.is_occurrence and run.status != "withdrawn" and run.scheduled_at <= until:
                owed = sorted(at for at in self.owed[life_of(run)] if at >= run.scheduled_at)
                covered = owed[: run.occurrences] if run.occurrences > 1 else [run.scheduled_at]
                counted[life_of(run)] += covered
        for life in {*counted, *self.owed}:
            assert len(set(counted[life])) == len(counted[life]), "1: two runs for an occurrence"
            assert {at for at in self.owed[life] if at <= until} <= set(counted[life]), "9"
            assert set(counted[life]) <= self.owed[life] | self.allowed[life], "3, 4: not wanted"
        for job in self.jobs.values():
            life = job.id, job.created_at
            if job.status in ("active", "completed"):
                passed = self._passed[life] - self.owed[life]
                assert skipped_in_pauses[life] == len(passed), "a pause's occurrences are on record"
            at = job.timetable.next_after(-1)
            if job.status != "deleted" and job.definition.schedule.is_one_off and at <= until:
                assert at in counted[job.id, job.created_at], "4: a one-off never ran"

    def _check_caps(self, attempt, throttle):
        now = self.cell.now
        self._limiters[attempt.run_id] = {(attempt.tenant, None), (attempt.tenant, throttle)}
        for limiter in self._limiters[attempt.run_id] & self.limits.keys():
            limits, since, starts = self.limits[limiter]
            if attempt.starts_at <= since:
                continue  # It was claimed under the former limits.
            if limits.max_in_flight is not None:
                in_flight = sum(limiter in self._limiters[id] for id in self.out)
                assert in_flight <= limits.max_in_flight, "too many in flight"
            if rate := limits.max_starts_per_second:
                starts.append(now)
                span = math.ceil(rate) / rate * SECOND
                assert sum(now - at < span for at in starts) <= math.ceil(rate), "too many starts"

    def _job_changed(self, event):
        before = self.jobs.get(event.job.id)
        job = self.jobs[event.job.id] = event.job
        if before and before.pause_terms.is_over(job.updated_at):
            assert isinstance(event, JobResumed), "a pause outlasted its end"
            self._owe_what_followed_the_pause(job, before.paused_until)
        if isinstance(event, JobDefined):
            self.payloads[job.id] = event.payload
            self._set_after[job.id] = job.plans_after
        self.versions[job.id, job.version] = job.definition, self.payloads[job.id]
        if job.definition.schedule.is_one_off:
            self.allowed[job.id, job.created_at].add(job.timetable.next_after(-1))

    def _owe_what_followed_the_pause(self, job, until):
        """A timed pause ends on time, however late the job is resumed."""
        if not job.definition.schedule.is_one_off:
            first = max(until - 1 - job.jitter_offset, self._set_after[job.id])
            due = job.timetable.between(first, job.updated_at - job.jitter_offset)
            self.owed[job.id, job.created_at].update(due)

    def _run_changed(self, event, run, before):
        job = self._job_of(run)
        assert run.version == (before.version if before else 0) + 1
        if before and before.status == "withdrawn":
            before = None
        if before and not before.is_open:
            assert isinstance(event, events.RunRetried), "an ended run changed"
        if isinstance(event, events.RunRetried):
            self.cancelled.discard(run.id)
            self.retried.add(run.id)
        if run.id in self.cancelled:
            assert run.status in ("running", "cancelled", "succeeded"), "7"
        if isinstance(event, events.AttemptRevoked):
            assert run.id not in self.out, "2: it was taken back from its holder"
        if isinstance(event, events.AttemptEnded):
            self._attempt_ended(run, before, job)
        if run.skip_reason == "missed":
            assert self._was_missed(run, job) and job.definition.catch_up != "all", "8"
        if run.trigger == "catch_up" and (before is None or before.trigger == "schedule"):
            assert self._was_missed(run, job) and job.definition.catch_up != "skip", "8"
        if run.skip_reason == "overlap":
            assert job.definition.overlap == "skip" and not run.background
        if run.skip_reason == "expired":
            assert self.cell.now > run.due_at + job.definition.expires_after

    def _attempt_ended(self, run, before, job):
        attempt, now = run.attempt, self.cell.now
        held = self.out.pop(run.id, None)
        assert held and held.attempt == attempt.number, "6: an unsent attempt was counted"
        if attempt.outcome == "lost":
            assert now >= min(self.may_be_lost_at[run.id], held.starts_at + held.timeout), "6"
            assert run.failures == before.failures, "6: a loss used an attempt"
        if attempt.outcome == "timed_out":
            assert now >= held.starts_at + held.timeout, "5: an early timeout"
        if run.status != "retrying" or run.notice:
            return
        policy, wait = job.definition.retry, run.ready_at - attempt.ended_at
        if attempt.outcome in ("lost", "timed_out"):
            assert job.definition.delivery == "at_least_once"
        if attempt.outcome == "lost":
            assert wait == 0 and run.losses < 5, "6"
        else:
            least = policy.initial_delay * policy.multiplier ** (run.failures - 1)
            assert 1 <= wait / min(least, policy.max_delay) <= 1.2, "5"
            assert run.failures < policy.max_attempts, "5"

    def _job_of(self, run):
        job = self.jobs[run.job_id]
        return job if job.created_at == run.job_created_at and job.status != "deleted" else None

    def _was_missed(self, run, job):
        going_on = [(self.silent_since, self.cell.now)] if self.silent_since else []
        grace = job.definition.catch_up_grace
        return any(began < run.due_at < ended - grace for began, ended in self.outages + going_on)
