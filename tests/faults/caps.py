"""Holds the recorded starts and ends of attempts to their throttles and their tenants' limits."""

from collections import defaultdict

from domain.times import SECOND


def caps_hold(evidence):
    """Only attempts that a target saw count: a lost one may never have been sent."""
    starts, flights = defaultdict(list), defaultdict(list)
    seen_at = {(each.run_id, each.attempt): each.at for each in evidence.deliveries}
    for attempt in seen_at.keys() & evidence.spans.keys():
        run = evidence.history.get(attempt[0])
        if job := run and evidence.jobs.get(run.job_id):
            started_at, ended_at = evidence.spans[attempt]
            for key in {(job.tenant, job.throttle), (job.tenant, None)}:
                starts[key].append(started_at)
                # A claim reads the clock before it counts, so its start can precede its place.
                flights[key].append((max(started_at, seen_at[attempt]), ended_at))
    for key, caps in evidence.caps.items():
        seconds = [(start, start + SECOND) for start in starts[key]]
        count, time = _most_at_once(seconds)
        if count > caps.max_starts_per_second:
            yield f"over: {key} had {count} starts in the second up to {time}, with {caps}"
        count, time = _most_at_once(flights[key])
        if count > caps.max_in_flight:
            yield f"over: {key} had {count} attempts in flight at {time}, with {caps}"


def _most_at_once(spans):
    """How many of the spans overlap at most, and when. A span does not include its end."""
    steps = [step for start, end in spans if start < end for step in ((start, 1), (end, -1))]
    count, most = 0, (0, 0)
    for time, step in sorted(steps):
        count += step
        most = max(most, (count, time))
    return most
