"""Why a due run has not started, as SQL that the API's queries and the view `runs` share.

No event records that a run waits for a worker or a limit, since that would cost a write for each
run. It is worked out from the tables `limits` and `polls` when someone asks.
"""

from domain.times import MINUTE
from projections.expressions import IS_READY, NOW_INSTANT

# The `tenant` of the polls of a worker that takes the runs of all tenants.
ALL_TENANTS = ""
# Whether a row of `polls` is recent enough for its worker to count.
IS_RECENT_POLL = f"polled_at > {NOW_INSTANT} - {MINUTE}"


def waiting_for(scope: str = "true", database: str = "") -> str:
    """Returns the expression for `waiting_for` of the run `r` in `runs_by_time`.

    `scope` is a condition on `tenant` that covers the runs in question. For a tenant with no limits
    and no throttles, the result is that of `domain.run.public`.
    """
    # In `limits`, a tenant's own limits are the row whose `throttle` is empty.
    limits = f"{database}limits FINAL WHERE {scope}"
    full = f"""(
        SELECT tenant, name FROM (
            SELECT tenant, throttle AS name, if(rate = 0, 0, max_in_flight) AS cap, 0 AS running
            FROM {limits}
            UNION ALL
            SELECT tenant, arrayJoin(arrayDistinct(['', toString(throttle)])), NULL, 1
            FROM {database}runs_by_time FINAL WHERE {scope} AND status = 'running')
        GROUP BY tenant, name HAVING sum(running) >= max(cap))"""
    polled = f"""(
        SELECT tenant, queue FROM {database}polls
        WHERE ({scope} OR tenant = '{ALL_TENANTS}') AND {IS_RECENT_POLL})"""
    # The throttles whose rate is no higher than their tenant's.
    slower = f"""(
        SELECT tenant, arrayJoin(arrayFilter(
            (name, own) -> name != '' AND own <= ifNull(tenant_rate, inf), names, rates))
        FROM (
            SELECT tenant, groupArray(throttle) AS names, groupArray(assumeNotNull(rate)) AS rates,
                minIf(rate, throttle = '') AS tenant_rate
            FROM {limits} AND rate IS NOT NULL GROUP BY tenant))"""
    own_limits = f"SELECT tenant FROM {limits} AND throttle = ''"
    queue = "ifNull(r.queue, '')"
    return f"""multiIf(
        NOT {IS_READY}, NULL,
        r.waits_for = 'resume', 'resume',
        r.waits_for != '', 'overlap',
        r.throttle != '' AND (r.tenant, r.throttle) GLOBAL IN {full}, 'throttle',
        (r.tenant, '') GLOBAL IN {full}, 'limit',
        {queue} != '' AND (r.tenant, {queue}) GLOBAL NOT IN {polled}
            AND ('{ALL_TENANTS}', {queue}) GLOBAL NOT IN {polled}, 'worker',
        (r.tenant, r.throttle) GLOBAL IN {slower}, 'throttle',
        r.tenant GLOBAL IN ({own_limits} AND rate IS NOT NULL), 'limit',
        {queue} != '', 'worker',
        r.throttle != '', 'throttle',
        r.tenant GLOBAL IN ({own_limits} AND max_in_flight IS NOT NULL), 'limit',
        NULL)"""
