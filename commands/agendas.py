"""The locked jobs of one transaction: fetches what their rules need, stores what they decide."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Self

from msgspec.structs import replace

from commands.ports import Recall, Session
from domain.agenda import changing, overlap, settling
from domain.agenda.agenda import Agenda, Cursor
from domain.events import Event
from domain.job.events import JobEvent
from domain.job.job import Job
from domain.refusals import Unavailable
from domain.request_key import RequestKey
from domain.run import attempting
from domain.run.events import CancelRequested
from domain.run.run import Run
from domain.run.token import token_of
from domain.times import MINUTE, Instant

log = logging.getLogger(__name__)


def unreadable_job() -> Unavailable:
    return Unavailable(
        "the stored job cannot be read, and can only be deleted; the node's log has the cause"
    )


class Agendas:
    def __init__(
        self, session: Session, cursors: dict[str, Cursor], *, for_a_duty: bool = False
    ) -> None:
        """`cursors` are those of the jobs that the transaction has just locked."""
        self._session = session
        self._stored = cursors
        self._for_a_duty = for_a_duty
        # Read after the locks, so that these are no older than what the last holder left.
        jobs = session.jobs.read(cursors)
        self.present = session.present()
        self.now = self.present.now
        self._agendas = {stream: Agenda(job, cursors[stream]) for stream, job in jobs.items()}
        self._faulty = cursors.keys() - jobs.keys()
        self._whole: set[str] = set()
        self._recalls: list[Recall] = []
        self._keys: dict[str, RequestKey] = {}

    @classmethod
    def lock(cls, session: Session, streams: Collection[str]) -> Self:
        return cls(session, session.jobs.lock(streams))

    @classmethod
    def lock_free(cls, session: Session, streams: Collection[str]) -> Self:
        """For a duty, which leaves a job that someone else has locked to its next pass."""
        return cls(session, session.jobs.lock(streams, wait=False), for_a_duty=True)

    def has_locked(self, stream: str) -> bool:
        return stream in self._stored

    def __iter__(self) -> Iterator[Agenda]:
        return iter(self._agendas.values())

    def get(self, stream: str) -> Agenda | None:
        return self._agendas.get(stream)

    def to_change(self, stream: str) -> Agenda | None:
        """For a request, which must not take a job that it cannot read for one that is gone."""
        if stream in self._faulty:
            raise unreadable_job()
        return self.get(stream)

    def is_unreadable(self, stream: str) -> bool:
        return stream in self._faulty

    def salvage(self, job: Job) -> None:
        """Let `job` stand for a locked one that cannot be read."""
        self._faulty.remove(job.stream)
        self._agendas[job.stream] = Agenda(job, self._stored[job.stream])

    def changed_under(self, key: RequestKey | None, streams: Iterable[str]) -> None:
        """Store the request's key with its changes to those jobs or runs."""
        if key:
            self._keys |= dict.fromkeys(streams, key.used(self.now))

    def add(self, job: Job) -> Agenda:
        """For a job that is not stored yet. Its first version is its lock."""
        stream = job.stream
        self._agendas[stream] = agenda = Agenda(job)
        self._whole.add(stream)
        return agenda

    def lock_runs(
        self, runs: Iterable[Run], *, review_by: Instant | None = None
    ) -> dict[str, Agenda]:
        """Put in hand, as they are now, those that are still open and whose jobs are locked."""
        ids = [run.id for run in runs if self.has_locked(run.job_stream)]
        return self.take(self._session.runs.lock(ids, review_by=review_by))

    def take(self, runs: Iterable[Run]) -> dict[str, Agenda]:
        """Put locked runs in hand. Gives the agenda of each, by the run's id."""
        taken = {}
        for run in runs:
            if agenda := self._agendas.get(run.job_stream):
                agenda.runs.setdefault(run.id, run)
                taken[run.id] = agenda
        return taken

    def take_all_runs(self, agendas: Collection[Agenda]) -> None:
        """Before a change to a job: put all of its open runs in hand, with none claimed ahead."""
        streams = {agenda.job.stream for agenda in agendas} - self._whole
        self._whole |= streams
        self.take(self._session.runs.lock_all_of(streams))
        for agenda in agendas:
            agenda.has_more_runs = False
        self.take_back_unreleased(agendas)

    def take_back_unreleased(self, agendas: Iterable[Agenda]) -> None:
        """Undo the claims in hand that their nodes have not released, and now cannot."""
        claims = [
            (agenda, run, run.claim.lease, run.attempt.started_at)
            for agenda in agendas
            for run in agenda.runs.values()
            if run.claim and run.claim.lease is not None and run.attempt
        ]
        marks = self._session.leases.marks({lease for _, _, lease, _ in claims})
        for agenda, run, lease, starts_at in claims:
            if starts_at > marks.get(lease, starts_at):
                self._recalls.append(Recall(lease, token_of(run), "taken_back"))
                agenda.record(attempting.take_back(run, self.now))

    def change(self, changes: Sequence[tuple[Agenda, JobEvent]]) -> None:
        self.take_all_runs([agenda for agenda, _ in changes])
        for agenda, event in changes:
            changing.change(agenda, event, self.now)

    def for_each(
        self, rule: Callable[[Agenda], None], among: Iterable[Agenda] | None = None
    ) -> None:
        """In a duty's pass, a job whose rule breaks is set aside and the others go on."""
        for agenda in list(self if among is None else among):
            try:
                rule(agenda)
            except Exception:
                if not self._for_a_duty:
                    raise
                extra = {"tenant": agenda.job.tenant, "job": agenda.job.id}
                log.exception("set a job aside for a minute", extra=extra)
                self._faulty.add(agenda.job.stream)
                del self._agendas[agenda.job.stream]

    def save(self) -> None:
        self._settle(list(self))
        if more := [a for a in self if a.has_more_runs and overlap.nobody_has_the_turn(a)]:
            self.take_all_runs(more)
            self._settle(more)
        if failing := [agenda for agenda in self if agenda.pause_for]:
            self.take_all_runs(failing)
            for agenda in failing:
                changing.pause_for_failures(agenda, self.now)
            self._settle(failing)
        self._store()

    def _settle(self, agendas: list[Agenda]) -> None:
        runs = self._session.runs
        stored = runs.latest([run.id for agenda in agendas for run in agenda.wanted])
        needed = {a.job.stream: most for a in agendas if (most := settling.line_needed(a))}
        lines, longer = runs.lock_lines_of(
            {s: n for s, n in needed.items() if s not in self._whole}
        )
        self.take(lines)
        for stream in longer:
            self._agendas[stream].has_more_runs = True

        def settle(agenda: Agenda) -> None:
            if agenda.wanted:
                settling.stage_wanted(agenda, stored)
            settling.settle(agenda, self.present)

        self.for_each(settle, agendas)

    def _with_key(self, event: Event) -> Event:
        if hasattr(event, "key") and (key := self._keys.pop(event.originator_id, None)):
            return replace(event, key=key)
        return event

    def _store(self) -> None:
        session = self._session
        events = [event for agenda in self for event in agenda.events]
        session.append_all(list(map(self._with_key, events)) if self._keys else events)
        session.jobs.set_cursors(
            [
                (agenda.job, agenda.cursor)
                for stream, agenda in self._agendas.items()
                # A new schedule may begin with the same occurrence, at another due time.
                if agenda.cursor != self._stored.get(stream) or agenda.job.planned_at == self.now
            ]
        )
        session.jobs.postpone(self._faulty, self.now + MINUTE)
        for event in events:
            if type(event) is CancelRequested and (claim := event.run.claim) and claim.lease:
                self._recalls.append(Recall(claim.lease, token_of(event.run), "cancel"))
        session.leases.recall(self._recalls)
