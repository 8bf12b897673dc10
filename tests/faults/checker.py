"""Compares what clients were told, what targets saw, and what the stores say.

It knows nothing of the faults, and no check depends on how fast anything was.
"""

from collections import Counter, defaultdict

from tests.faults.caps import caps_hold
from tests.faults.targets import ALL_TENANTS, BACKLOG_QUEUES

_ENDED = {"succeeded", "failed", "cancelled", "skipped"}
_UNKNOWN = {"lost", "timed_out"}
_MOST_LOSSES = 5
_STATUS_AFTER = {
    "create": "active",
    "pause": "paused",
    "resume": "active",
    "delete": "deleted",
    "undelete": "paused",
}


def check(evidence):
    """One line for each broken promise, beginning with its kind."""
    checks = (
        _writes_stand,
        _outcomes_stand,
        _each_occurrence_has_one_run,
        _each_backfill_has_one_run,
        _changes_reach_a_backlog_at_once,
        caps_hold,
        _skips_have_a_cause,
        _nothing_is_early_or_stale,
        _runs_reach_their_own_target,
        _repeats_have_a_cause,
        _runs_end_for_a_reason,
        _history_agrees,
    )
    surprises = [f"surprise: {each}" for each in evidence.surprises]
    return [line for each in checks for line in each(evidence)] + surprises


def _writes_stand(evidence):
    for change in evidence.changes:
        status, revision = evidence.stored_jobs.get(change.job_id, {}).get(change.version, ("", ""))
        if revision != str(change.revision) or status != _STATUS_AFTER.get(change.action, status):
            yield f"lost: {change} is stored as {status!r}, revision {revision}"
    for job_id in evidence.stored_jobs.keys() - evidence.jobs.keys():
        yield f"doubled: no client was told of the job {job_id}"
    manual = {run.id for run in evidence.history.values() if run.trigger == "manual"}
    for run_id in evidence.triggered - manual:
        yield f"dropped: the triggered run {run_id}"
    for run_id in manual - evidence.triggered:
        yield f"doubled: no client was told of the triggered run {run_id}"


def _outcomes_stand(evidence):
    for (run_id, attempt), outcome in evidence.reports.items():
        if _outcome(evidence, run_id, attempt) != outcome:
            yield f"lost: the report {outcome} of attempt {attempt} of {_run(evidence, run_id)}"
    allowed = {200: {"cancelled"}, 202: {"cancelled", "succeeded"}, 409: _ENDED}
    for run_id, answer in evidence.cancels.items():
        if run_id not in evidence.history or evidence.history[run_id].status not in allowed[answer]:
            yield f"lost: the cancel, answered with {answer}, of {_run(evidence, run_id)}"
    done = {(d.run_id, d.attempt) for d in evidence.deliveries if d.answer == "succeeded"}
    for run in evidence.history.values():
        if run.status == "succeeded" and (run.id, len(run.outcomes)) not in done:
            yield f"dropped: no target did the work of {run}"


def _each_occurrence_has_one_run(evidence):
    counts, paused = defaultdict(Counter), defaultdict(list)
    for run in evidence.history.values():
        if run.skip_reason == "paused":
            paused[run.job_id].append(run)
        elif run.trigger not in ("manual", "backfill") and (job := evidence.jobs.get(run.job_id)):
            counts[job.id].update(_occurrences(run, job))
    changes = _changes_by_job(evidence)
    for job in evidence.jobs.values():
        owed, allowed = _expected(job, changes[job.id])
        for time in sorted(owed - counts[job.id].keys()):
            yield f"dropped: {job.id} has no run for {time}"
        for time, count in counts[job.id].items():
            if count > 1:
                yield f"doubled: {job.id} has {count} runs for {time}"
            if time not in allowed:
                yield f"unwanted: {job.id} has a run for {time}"
        for run in paused[job.id]:
            if not counts[job.id].keys().isdisjoint(_occurrences(run, job)):
                yield f"doubled: an occurrence that has a run is also in {run}"


def _each_backfill_has_one_run(evidence):
    counts = Counter()
    for run, job in _runs_with_jobs(evidence):
        if run.trigger == "backfill":
            counts.update((job.id, time) for time in _occurrences(run, job))
    owed = Counter((job_id, t) for job_id, times in evidence.backfills.items() for t in times)
    for job_id, time in owed - counts:
        yield f"dropped: {job_id} has no backfill for {time}"
    for job_id, time in counts - owed:
        yield f"doubled: {job_id} has a backfill too many for {time}"


def _changes_reach_a_backlog_at_once(evidence):
    """An attempt that starts after a change was answered obeys it, however old its run is."""
    changes = _changes_by_job(evidence)
    for delivery in evidence.deliveries:
        run = evidence.history.get(delivery.run_id)
        span = evidence.spans.get((delivery.run_id, delivery.attempt))
        if not (run and span and delivery.worker and delivery.worker.queue in BACKLOG_QUEUES):
            continue
        before = [change for change in changes[run.job_id] if change.answered_at < span[0]]
        if change := _change_that_was_ignored(delivery, changes[run.job_id], span[0]):
            yield f"stale: {delivery} started after {change}"
        # A resume counts from when it was asked for, up to when the worker had the run.
        switches = [c for c in before if c.action == "pause"]
        switches += [
            c for c in changes[run.job_id] if c.action == "resume" and c.asked_at <= delivery.at
        ]
        last = max(switches, key=lambda change: change.version, default=None)
        if last and last.action == "pause":
            yield f"unwanted: {delivery} started after {last}"


def _expected(job, changes):
    """The occurrences that must have a run, and those that may: a change was under way."""
    if job.every is None:
        return {job.starts_at}, {job.starts_at}
    times = range(job.starts_at, changes[-1].answered_at + 1, job.every)
    owed, allowed, start = set(), set(), None
    for change in changes:
        if change.action in ("create", "resume"):
            start = start or change
        elif change.action not in ("edit", "rollback") and start:
            owed |= {t for t in times if start.answered_at < t < change.asked_at}
            allowed |= {t for t in times if start.asked_at <= t <= change.answered_at}
            start = None
    return owed, allowed


def _skips_have_a_cause(evidence):
    calls = [delivery for delivery in evidence.deliveries if delivery.by_http]
    for run, job in _runs_with_jobs(evidence):
        if run.status != "skipped" or run.skip_reason == "paused":
            continue
        if run.skip_reason == "overlap" and job.overlap in ("skip", "replace"):
            continue
        if run.skip_reason != "missed" or job.catch_up == "all":
            yield f"skipped: against its job's policies, {run}"
            continue
        # A call that fell due and arrived within the grace shows a scheduler alive in that time.
        own = [call for call in calls if call.tenant == job.tenant]
        for time in _occurrences(run, job):
            if any(time <= call.scheduled_at and call.at <= time + job.grace for call in own):
                yield f"skipped: {time} while a scheduler was alive, in {run}"


def _nothing_is_early_or_stale(evidence):
    changes = _changes_by_job(evidence)
    for run in evidence.history.values():
        if run.started_at is not None and run.started_at < run.scheduled_at:
            yield f"early: {run}"
    for delivery in evidence.deliveries:
        if delivery.at < delivery.scheduled_at:
            yield f"early: {delivery}"
        run = evidence.history.get(delivery.run_id)
        own = changes[run.job_id] if run else []
        if change := _change_that_was_ignored(delivery, own, delivery.scheduled_at):
            yield f"stale: {delivery} came after {change}"


def _change_that_was_ignored(delivery, changes, time):
    """The last change answered before `time`, if the delivery has no revision from it onwards."""
    last = next((change for change in reversed(changes) if change.answered_at < time), None)
    possible = {change.revision for change in changes if last and change.version >= last.version}
    return None if delivery.revision in possible else last


def _runs_reach_their_own_target(evidence):
    jobs = {run.id: job for run, job in _runs_with_jobs(evidence)}
    for delivery in evidence.deliveries:
        if job := jobs.get(delivery.run_id):
            worker = delivery.worker
            queue, served = (worker.queue, worker.tenant) if worker else (None, ALL_TENANTS)
            is_own = delivery.tenant == job.tenant and served in (job.tenant, ALL_TENANTS)
            if queue != job.queue or not is_own:
                yield f"misdirected: {delivery} is of {job}"


def _repeats_have_a_cause(evidence):
    seen = Counter((delivery.run_id, delivery.attempt) for delivery in evidence.deliveries)
    for (run_id, attempt), count in seen.items():
        if count > 1:
            yield f"doubled: attempt {attempt} was sent {count} times, of {_run(evidence, run_id)}"
        if _outcome(evidence, run_id, attempt) is None:
            yield f"unrecorded: a target saw attempt {attempt} of {_run(evidence, run_id)}"
    for run, job in _runs_with_jobs(evidence):
        causes = {"failed"} | (_UNKNOWN if job.delivery == "at_least_once" else set())
        if not causes.issuperset(run.outcomes[:-1]):
            yield f"doubled: nothing called for another attempt of {run}"


def _runs_end_for_a_reason(evidence):
    deleted = {change.job_id for change in evidence.changes if change.action == "delete"}
    for run, job in _runs_with_jobs(evidence):
        if run.status not in _ENDED:
            yield f"unended: {run}"
        elif job.id in deleted:
            continue
        elif run.status == "cancelled":
            if run.id not in evidence.cancels and job.overlap != "replace":
                yield f"dropped: nobody cancelled {run}"
        elif run.status == "failed" and job.delivery == "at_least_once":
            losses = run.outcomes.count("lost")
            if losses < _MOST_LOSSES and len(run.outcomes) - losses < job.max_attempts:
                yield f"dropped: attempts were left for {run}"


def _history_agrees(evidence):
    for run_id in evidence.history.keys() | evidence.stored_runs.keys():
        shown, stored = evidence.history.get(run_id), evidence.stored_runs.get(run_id)
        if shown != stored:
            yield f"history: shows {shown} for {stored}"
    for job_id in evidence.shown_jobs.keys() | evidence.stored_jobs.keys():
        versions = evidence.stored_jobs.get(job_id)
        stored = versions and (max(versions), versions[max(versions)][0])
        if (shown := evidence.shown_jobs.get(job_id)) != stored:
            yield f"history: shows the job {job_id} as {shown} for {stored}"


def _occurrences(run, job):
    return [run.scheduled_at + n * (job.every or 0) for n in range(run.occurrences)]


def _runs_with_jobs(evidence):
    runs = evidence.history.values()
    return [(run, evidence.jobs[run.job_id]) for run in runs if run.job_id in evidence.jobs]


def _changes_by_job(evidence):
    changes = defaultdict(list)
    for change in evidence.changes:
        changes[change.job_id].append(change)
    return changes


def _run(evidence, run_id):
    return evidence.history.get(run_id, run_id)


def _outcome(evidence, run_id, attempt):
    outcomes = evidence.history[run_id].outcomes if run_id in evidence.history else ()
    return outcomes[attempt - 1] if attempt <= len(outcomes) else None
