"""One tenant's client: it creates, edits, pauses, triggers and cancels, and notes each answer."""

import itertools
import random
import time
from dataclasses import asdict, replace

from domain.schedule.instants import parse_instant
from domain.times import DAY, SECOND, format_instant
from tests.faults.evidence import Caps, Change, Job, now
from tests.faults.targets import BACKFILLED_QUEUE, GROWN_QUEUE, QUEUES
from tests.support.waiting import wait_until

# Each tenant has one recurring job of each kind. Only the last three are paused or deleted.
_KINDS = [
    {"catch_up": "all"},
    {"catch_up": "skip"},
    {"catch_up": "once"},
    {"delivery": "at_most_once"},
    {"overlap": "skip"},
    {"overlap": "queue", "every": 3 * SECOND},
    {"overlap": "replace"},
    {"catch_up": "all"},
    {"catch_up": "once"},
    {"catch_up": "skip", "overlap": "skip"},
]
_THROTTLE, _THROTTLE_CAPS = "partner", Caps(max_in_flight=3, max_starts_per_second=5)
# Backfilled runs: enough to press against the throttle, and more than the sweeper takes at once.
_THROTTLED, _BACKLOG = 10, 1100
# By this age, a job with no worker has more occurrences waiting than are given runs.
_GROWN = 40 * SECOND


class Client:
    def __init__(self, tenant, call, url, evidence, seed):
        self._tenant, self._call, self._url, self._evidence = tenant, call, url, evidence
        self._random = random.Random(f"{seed}/{tenant}")
        self._numbers = itertools.count()
        self._queues = itertools.cycle(self._random.sample(QUEUES, len(QUEUES)))
        self._latest = {}
        self._paused = set()
        self._recurring = []
        self._throttled = []
        self._backlogs = []
        self._growing = None
        # The job whose pauses end by themselves.
        self._timed = f"{tenant}-timed"
        self._deleted = None

    def begin(self):
        for number, kind in enumerate(_KINDS):
            first = now() + self._random.randrange(SECOND)
            job = Job(self._tenant, f"{self._tenant}-{number}", first, **{"every": SECOND, **kind})
            # The first always calls by HTTP, which is how the checker sees a scheduler alive.
            self._put(replace(job, queue=self._queue_or_none() if number else None))
            self._recurring.append(job.id)
        self._put(Job(self._tenant, self._timed, now(), SECOND))
        self._pause_for_a_while()
        self._edit(self._recurring[-1])
        self._roll_back(self._recurring[-1])
        self._call("PUT", f"/throttles/{_THROTTLE}", asdict(_THROTTLE_CAPS), expect={200, 201})
        self._evidence.caps[self._tenant, _THROTTLE] = _THROTTLE_CAPS
        for name, queue in (("calls", None), ("works", next(self._queues))):
            job_id = self._backfilled(name, _THROTTLED, queue=queue, throttle=_THROTTLE)
            self._throttled.append(job_id)

    def set_limits(self, caps):
        self._call("PUT", "/limits", asdict(caps), expect={200})
        self._evidence.caps[self._tenant, None] = caps

    def fall_behind(self):
        """Adds two jobs with backlogs to pause, resume and edit. Says when the second has grown."""
        self._growing = Job(self._tenant, f"{self._tenant}-grown", now(), SECOND, queue=GROWN_QUEUE)
        self._put(self._growing)
        self._backlogs.append(self._backfilled("backlog", _BACKLOG, queue=BACKFILLED_QUEUE))
        self._edit_and_pause(self._backlogs[-1])
        return self._growing.starts_at + _GROWN

    def step(self):
        actions = [
            self._create,
            self._edit,
            self._toggle,
            self._trigger,
            self._cancel,
            self._restore,
            self._delete,
            self._change_a_backlog,
            self._pause_for_a_while,
        ]
        self._random.choices(actions, weights=[30, 25, 15, 10, 20, 12, 4, 25, 10])[0]()

    def end(self):
        """Leaves nothing paused, and no occurrence to come."""
        if self._growing:
            time.sleep(max(self._growing.starts_at + _GROWN - now(), 0) / SECOND)
            self._take_in_the_grown_backlog()
        wait_until(self._has_resumed, 300, f"the pause of {self._timed} to end")
        for job_id in [*self._recurring, *self._throttled, *self._backlogs, self._timed]:
            if job_id in self._paused:
                self._change(job_id, "resume", "POST", "/resume")
            later = {"schedule": {"starts_at": format_instant(now() + 30 * DAY)}}
            self._change(job_id, "retire", "PATCH", body=later)

    def _put(self, job):
        schedule = {"every_seconds": job.every / SECOND, "starts_at": format_instant(job.starts_at)}
        body, asked_at = self._definition(job, schedule), now()
        self._call("PUT", f"/jobs/{job.id}", body, expect={200, 201}, timeout=60)
        self._note_creation(job, asked_at)

    def _backfilled(self, name, count, **fields):
        """Makes a job that fires every second, with runs for that many past occurrences."""
        end = now() - self._random.randrange(SECOND)
        times = range(end - count * SECOND, end, SECOND)
        job = Job(self._tenant, f"{self._tenant}-{name}", times.start, SECOND, **fields)
        self._put(job)
        body = {"from": format_instant(times.start), "to": format_instant(times.stop)}
        path = f"/jobs/{job.id}/backfill"
        answer = self._call("POST", path, body, expect={200, 202}, headers=self._key(), timeout=60)
        assert answer.json["runs"] == count, answer.json
        self._evidence.backfills[job.id] = times
        return job.id

    def _create(self):
        at = now() + self._random.randrange(-SECOND, 3 * SECOND)
        draft = Job(self._tenant, "", at, queue=self._queue_or_none())
        body = self._definition(draft, {"at": format_instant(at)})
        asked_at = now()
        made = self._call("POST", "/jobs", body, expect={200, 201}, headers=self._key()).json
        self._note_creation(replace(draft, id=made["id"]), asked_at)

    def _edit_and_pause(self, job_id):
        """So that each backlog meets both, whatever the seed."""
        self._edit(job_id, priority="high")
        self._toggle(job_id)

    def _take_in_the_grown_backlog(self):
        job, self._growing = self._growing, None
        self._backlogs.append(job.id)
        self._edit_and_pause(job.id)

    def _change_a_backlog(self):
        if self._growing and now() >= self._growing.starts_at + _GROWN:
            self._take_in_the_grown_backlog()
        for job_id in self._backlogs:
            if self._random.random() < 0.5:
                self._toggle(job_id)
            else:
                # A new priority has to reach every waiting run.
                self._edit(job_id, priority=self._random.choice(["high", "medium", "low"]))

    def _edit(self, job_id=None, **fields):
        job_id = job_id or self._random.choice(self._recurring + self._throttled)
        revision = self._latest[job_id].version + 1
        body = {"payload": revision, "description": str(revision), **fields}
        self._change(job_id, "edit", "PATCH", body=body, revision=revision)

    def _toggle(self, job_id=None):
        job_id = job_id or self._random.choice(self._recurring[len(_KINDS) - 3 :])
        action = "resume" if job_id in self._paused else "pause"
        self._change(job_id, action, "POST", f"/{action}")
        self._paused ^= {job_id}

    def _pause_for_a_while(self):
        """The resume is noted at once, as a change that takes effect at exactly `until`."""
        if not self._has_resumed():
            return
        version, asked_at = self._latest[self._timed].version, now()
        until = asked_at + self._random.randrange(SECOND, 6 * SECOND)
        path, body = f"/jobs/{self._timed}/pause", {"until": format_instant(until)}
        match = {"If-Match": f'"{version}"'}
        # The precondition is checked first, so a 422 means that no try arrived before `until`.
        if self._call("POST", path, body, expect={200, 412, 422}, headers=match).status != 422:
            self._note(Change(self._timed, "pause", asked_at, now(), version + 1))
            self._note(Change(self._timed, "resume", until, until, version + 2))

    def _has_resumed(self):
        return self._call("GET", f"/jobs/{self._timed}", expect={200}).json["status"] == "active"

    def _delete(self):
        if len(self._recurring) == len(_KINDS):
            self._deleted = self._recurring.pop()
            self._change(self._deleted, "delete", "DELETE")

    def _restore(self):
        if self._deleted and self._random.random() < 0.5:
            self._undelete()
        else:
            self._roll_back(self._random.choice(self._recurring))

    def _roll_back(self, job_id):
        """Restores a version with another revision, since any other would change nothing."""
        revision = self._latest[job_id].revision
        if others := [each for each in self._changes_of(job_id) if each.revision != revision]:
            wanted = self._random.choice(others)
            body = {"version": wanted.version}
            self._change(job_id, "rollback", "POST", "/restore", body, wanted.revision)

    def _undelete(self):
        """If-Match cannot name a deleted job's version, so a key makes this happen once."""
        job_id, self._deleted = self._deleted, None
        wanted, asked_at = self._random.choice(self._changes_of(job_id)), now()
        path, body = f"/jobs/{job_id}/restore", {"version": wanted.version}
        self._call("POST", path, body, expect={200}, headers=self._key())
        version = self._latest[job_id].version + 1
        self._note(Change(job_id, "undelete", asked_at, now(), version, wanted.revision))
        self._recurring.append(job_id)
        self._paused.add(job_id)

    def _changes_of(self, job_id):
        return [change for change in self._evidence.changes if change.job_id == job_id]

    def _trigger(self):
        # Not a job that may be deleted: a request that was given up on can still arrive.
        path = f"/jobs/{self._random.choice(self._recurring[: len(_KINDS) - 1])}/trigger"
        run = self._call("POST", path, expect={200, 202}, headers=self._key()).json
        assert parse_instant(run["scheduled_at"], "scheduled_at") <= now(), run
        self._evidence.triggered.add(run["id"])

    def _cancel(self):
        """A run that a target has just seen and not finished."""
        lately = reversed(self._evidence.deliveries[-30:])
        own = [d for d in lately if d.tenant == self._tenant and d.answer != "succeeded"]
        if own and (run_id := own[0].run_id) not in self._evidence.cancels:
            answer = self._call("POST", f"/runs/{run_id}/cancel", expect={200, 202, 409})
            self._evidence.cancels[run_id] = answer.status

    def _change(self, job_id, action, method, suffix="", body=None, revision=None):
        """If-Match makes it happen once. A 412 then means that an earlier try went through."""
        before, asked_at = self._latest[job_id], now()
        match = {"If-Match": f'"{before.version}"'}
        self._call(
            method, f"/jobs/{job_id}{suffix}", body, expect={200, 204, 404, 412}, headers=match
        )
        revision = before.revision if revision is None else revision
        self._note(Change(job_id, action, asked_at, now(), before.version + 1, revision))

    def _note_creation(self, job, asked_at):
        self._evidence.jobs[job.id] = job
        self._note(Change(job.id, "create", asked_at, now(), 1))

    def _note(self, change):
        self._latest[change.job_id] = change
        self._evidence.changes.append(change)

    def _definition(self, job, schedule):
        http, queue = {"type": "http", "url": self._url}, {"type": "queue", "queue": job.queue}
        return {
            "schedule": schedule,
            "target": queue if job.queue else http,
            "payload": 0,
            "description": "0",
            "timeout_seconds": 8,
            "retry": {"max_attempts": job.max_attempts, "initial_delay_seconds": 0.2},
            "catch_up": job.catch_up,
            "catch_up_grace_seconds": job.grace / SECOND,
            "overlap": job.overlap,
            "delivery": job.delivery,
            "throttle": job.throttle,
        }

    def _key(self):
        return {"Idempotency-Key": str(next(self._numbers))}

    def _queue_or_none(self):
        return next(self._queues) if self._random.random() < 0.6 else None
