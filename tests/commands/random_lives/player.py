"""Does to a cell, at random, what tenants, nodes, workers and time can do."""

from contextlib import suppress

from msgspec.structs import replace

from commands import tenants, throttles
from commands.dispatch.push_delivery import AHEAD
from commands.duties import expander, planner, reaper
from commands.ports import PUSH_LANE
from commands.requests import JobWrite, RunFilter
from commands.runs import outcomes, run_actions
from domain.errors import RequestError, WrongState
from domain.job.definition import Definition, OnFailure
from domain.job.pause import PauseTerms
from domain.job.retry import RetryPolicy
from domain.limits import Limits
from domain.request_key import RequestKey
from domain.run.attempt import Result
from domain.run.token import split_token
from domain.schedule.schedule import Schedule
from domain.times import SECOND
from tests.support.stepped import FAILED, HOOK, LEASE, QUEUE, START, SUCCEEDED, every
from tests.support.stepped_node import WORKER_LEASE

TENANT_OF = {"a": "acme", "b": "acme", "jittery": "other"}
LANES = (PUSH_LANE, QUEUE.queue)

_THROTTLE = "partner"
_CHOICES = {
    "target": [HOOK, QUEUE],
    "priority": ["high", "medium", "low"],
    "timeout": [20 * SECOND, 600 * SECOND],
    "retry": [RetryPolicy(1), RetryPolicy(3, SECOND, 3.0, 5 * SECOND)],
    "catch_up": ["skip", "once", "all"],
    "catch_up_grace": [SECOND, 8 * SECOND],
    "overlap": ["allow", "skip", "queue", "replace"],
    "delivery": ["at_least_once", "at_least_once", "at_most_once"],
    "expires_after": [None, None, None, 12 * SECOND],
    "on_failure": [None, OnFailure(QUEUE), OnFailure(HOOK, 2), OnFailure(HOOK, None, 2000)],
    "throttle": [None, None, _THROTTLE],
}
_WEIGHTS = {
    "wait": 16, "serve": 14, "report": 16, "claim_ahead": 8, "release": 6, "one_duty": 8,
    "restore": 3,
    "edit": 8, "pause_or_resume": 5, "delete": 1, "trigger": 3, "backfill": 1, "cancel": 4,
    "retry": 3, "by_filter": 1, "heartbeat": 6, "relinquish": 1, "set_limits": 1,
    "crash": 1, "stop": 1, "start": 5, "set_throttle": 2, "delete_throttle": 1,
    "pause_for_a_while": 3,
}  # fmt: skip


class Player:
    def __init__(self, cell, referee, random):
        self.cell, self.referee, self.random = cell, referee, random
        self.attempts = []
        self._last_sign = self._lease_ends = 0
        self.lift_limits()

    def step(self):
        (name,) = self.random.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
        self.advance(1)
        # Failures show the steps that led to them.
        print(self.cell.now - START, name)
        with suppress(RequestError):
            getattr(self, name)()
        self.referee.look()

    def advance(self, milliseconds):
        cell, referee = self.cell, self.referee
        referee.time_passes(cell.now, cell.now + milliseconds)
        cell.advance(milliseconds)
        if not cell.nodes and not referee.silent_since and cell.now >= self._lease_ends:
            referee.silent_since = self._last_sign

    def wait(self):
        self.advance(self.random.choice([300, 1000, 1000, 2500, 4000, 11_000]))

    def edit(self):
        id, choose = self._any_job(), self.random.choice
        job = self.referee.jobs.get(id)
        fields = {name: choose(values) for name, values in _CHOICES.items()}
        definition = Definition(self._schedule(id), **fields)
        if job and job.status != "deleted":
            name = choose(["schedule"] * 4 + list(_CHOICES))
            definition = replace(job.definition, **{name: getattr(definition, name)})
            if self.random.random() < 0.2:
                schedule = replace(definition.schedule, timezone=choose(["UTC", "Asia/Tokyo"]))
                definition = replace(definition, schedule=schedule)
        self.cell.write(JobWrite(TENANT_OF[id], id, definition, b"%d" % self.cell.now))

    def restore(self):
        id, referee = self._any_job(), self.referee
        if before := referee.jobs.get(id):
            version = self.random.randint(1, before.version)
            self.cell.restore(version, id, TENANT_OF[id])
            referee.look()
            job = referee.jobs[id]
            assert (job.definition, referee.payloads[id]) == referee.versions[id, version]
            is_held = before.status in ("paused", "deleted")
            has_resumed = before.pause_terms.is_over(self.cell.now)
            assert (job.status == "paused") == (is_held and not has_resumed)

    def pause_or_resume(self):
        id = self._any_job()
        self.cell.change(self.random.choice(["pause", "resume", "resume"]), id, TENANT_OF[id])

    def pause_for_a_while(self):
        id, until = self._any_job(), self.cell.now + self.random.choice([1, 2000, 9000])
        if self._coin():
            # An occurrence may be due at the very end.
            until += -until % (15 * SECOND)
        self.cell.change("pause", id, TENANT_OF[id], PauseTerms(until))

    def delete(self):
        self.cell.change("delete", id := self._any_job(), TENANT_OF[id])

    def trigger(self):
        id, key = self._any_job(), self.random.choice([None, "key"])
        payload = self.random.choice([None, b'"its own"'])
        self.referee.own_payloads[self.cell.trigger(id, TENANT_OF[id], key, payload).id] = payload

    def backfill(self):
        start = self.cell.now - self.random.choice([10, 10, 120]) * SECOND
        self.cell.backfill(start, self.cell.now, id := self._any_job(), TENANT_OF[id])

    def cancel(self):
        if (
            run := self._any_run("waiting", "retrying")
            if self._coin()
            else self._any_run("running")
        ):
            self.cell.cancel(run.id, run.tenant)
            self.referee.look()
            self.referee.cancelled.add(run.id)

    def retry(self):
        if run := self._any_run("failed", "cancelled"):
            self.cell.retry(run.id, run.tenant)

    def by_filter(self):
        act = self.random.choice([run_actions.cancel_runs, run_actions.retry_runs])
        id, name = self._any_job(), self.random.choice([None, "one", "two"])
        key = name and RequestKey.of(name, (act.__name__, id), None)
        act(self.cell.store, RunFilter(None, id), False, key)

    def set_limits(self):
        limits = self.random.choice([Limits(), Limits(), Limits(2), Limits(None, 1.0)])
        self._limit("acme", None, limits)

    def set_throttle(self):
        limits = [
            Limits(1),
            Limits(0),
            Limits(None, 0.3),
            Limits(None, 2.5),
            Limits(2, 1.0),
            Limits(),
        ]
        self._limit(TENANT_OF[self._any_job()], _THROTTLE, self.random.choice(limits))

    def delete_throttle(self):
        tenant = TENANT_OF[self._any_job()]
        is_named = any(
            job.tenant == tenant and job.status != "deleted" and job.definition.throttle
            for job in self.referee.jobs.values()
        )
        try:
            throttles.delete_throttle(self.cell.store, tenant, _THROTTLE)
        except WrongState:
            assert is_named
        else:
            assert not is_named
            self.referee.limits_set(tenant, _THROTTLE, Limits())

    def lift_limits(self):
        self._limit("acme", None, Limits())
        for tenant in ("acme", "other"):
            self._limit(tenant, _THROTTLE, Limits())

    def _limit(self, tenant, throttle, limits):
        if throttle:
            throttles.put_throttle(self.cell.store, tenant, throttle, limits)
        else:
            tenants.set_limits(self.cell.store, tenant, limits)
        self.referee.limits_set(tenant, throttle, limits)

    def one_duty(self):
        if self.cell.nodes:
            duties = [planner.plan, expander.expand, reaper.reap_leases, _review]
            duty = self.random.choice([*duties, lambda _: self.cell.sweeper.sweep()])
            duty(self.cell.store)

    def serve(self):
        for node in self.cell.nodes[:1]:
            self.cell.do_duties()
            for lane in LANES:
                node.claim(lane, self.random.choice([1, 100]))
            self.release(node)

    def claim_ahead(self):
        if self.cell.nodes:
            self.random.choice(self.cell.nodes).claim(self.random.choice(LANES), ahead=AHEAD)

    def release(self, node=None):
        for each in [node] if node else self.cell.nodes:
            started = each.dispatch()
            self.referee.look()
            for attempt in started:
                self.referee.handed_over(attempt)
                self.attempts.append((each, attempt))

    def relinquish(self):
        for node in self.cell.nodes:
            node.relinquish(node.held)

    def report(self):
        out = list(self.referee.out.values())
        attempts = [each for each in out if self._coin()] + self._any_past_attempt()
        attempts = list({attempt.token: attempt for attempt in attempts}.values())
        results = [SUCCEEDED, FAILED, FAILED, Result("failed", unknown=True)]
        words = [
            outcomes.Ended(
                split_token(attempt.token),
                self.random.choice(results),
                ended_at=self.cell.now - self.random.choice([0, 0, 3000]),
            )
            for attempt in attempts
        ]
        heard = outcomes.record(self.cell.store, words)
        assert heard == [attempt in out for attempt in attempts], "2: whose word counts"

    def heartbeat(self):
        referee, now = self.referee, self.cell.now
        for attempt in [*referee.out.values(), *self._any_past_attempt()]:
            run, state = referee.runs[attempt.run_id], self.cell.heartbeat(attempt)
            if referee.out.get(run.id) is not attempt or now >= attempt.starts_at + attempt.timeout:
                assert state == "stale", "2"
                continue
            assert state == "cancel_requested" or run.id not in referee.cancelled, "7"
            assert state != "stale"
            if run.queue:
                referee.may_be_lost_at[run.id] = now + WORKER_LEASE

    def crash(self):
        if self.cell.nodes:
            self._lose(self.cell.nodes[0].crash, self.cell.now + LEASE)
            if self._coin():
                self.advance(LEASE + self.random.choice([0, 20 * SECOND]))

    def stop(self):
        if self.cell.nodes:
            self._lose(self.cell.nodes[0].stop, self.cell.now)
            self.advance(self.random.choice([500, 15 * SECOND, 40 * SECOND]))

    def start(self):
        if len(self.cell.nodes) < 1 + (self.random.random() < 0.2):
            self.cell.start_node()
            if self.referee.silent_since:
                self.referee.outages.append((self.referee.silent_since, self.cell.now))
            self.referee.silent_since = None

    def _lose(self, how, lease_ends):
        referee, node = self.referee, self.cell.nodes[0]
        how()
        self._last_sign, self._lease_ends = self.cell.now, max(self._lease_ends, lease_ends)
        for holder, attempt in self.attempts:
            is_out = referee.out.get(attempt.run_id) is attempt
            if holder is node and is_out and attempt.target == HOOK:
                referee.may_be_lost_at[attempt.run_id] = lease_ends

    def _schedule(self, id):
        jitter = 5 * SECOND if id == "jittery" else 0
        near = self.cell.now // 20_000 * 20_000
        return self.random.choice(
            [
                every(3, starts_at=START, jitter=jitter),
                every(7, starts_at=START, jitter=jitter, ends_at=near + 50 * SECOND),
                Schedule(cron="*/5 * * * * *", jitter=jitter),
                Schedule(cron="* * * * *", jitter=jitter),
                every(4, starts_at=START if jitter else None, jitter=jitter),
                Schedule(at=near + self.random.choice([500, 20_500]), jitter=jitter),
                Schedule(delay=self.random.choice([0, 3 * SECOND]), jitter=jitter),
            ]
        )

    def _any_job(self):
        return self.random.choice(list(TENANT_OF))

    def _any_run(self, *statuses):
        runs, now = self.referee.runs.values(), self.cell.now
        shown = [run for run in runs if run.status in statuses and run.due_at <= now]
        return self.random.choice(shown) if shown else None

    def _any_past_attempt(self):
        return [self.random.choice(self.attempts)[1]] if self.attempts else []

    def _coin(self):
        return self.random.random() < 0.5


def _review(store):
    reaper.review_runs(store, running_too=True)
