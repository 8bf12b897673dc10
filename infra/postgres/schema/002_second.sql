-- When each version of a job, with all before it, was superseded or deleted
-- (infra/postgres/tables/versions.py).
CREATE TABLE superseded_versions (
    job uuid NOT NULL,
    version integer NOT NULL,
    superseded_at bigint NOT NULL,
    was_deleted boolean NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    PRIMARY KEY (job, version)
);
-- SQL cannot read an event's time, so the versions that are already stored count from now. This
-- reads every job's events, and so comes before any statement whose lock would hold up the nodes.
INSERT INTO superseded_versions (job, version, superseded_at, was_deleted, tenant)
SELECT originator_id, max(originator_version) - 1, (SELECT now_ms()), topic = 'job.created', tenant
FROM events
WHERE originator_id >= 'ff000000-0000-0000-0000-000000000000' AND originator_version > 1
    AND topic NOT IN ('job.completed', 'job.deleted')
GROUP BY originator_id, topic = 'job.created', tenant;
CREATE INDEX superseded_versions_to_expire ON superseded_versions (was_deleted, superseded_at);

-- The transaction that added each head, so that a process can read only the heads that are new to
-- it (infra/postgres/tables/heads.py).
ALTER TABLE heads ADD COLUMN added_in xid8 NOT NULL DEFAULT pg_current_xact_id();
CREATE INDEX heads_added ON heads (added_in);

-- Idempotency keys of requests that neither create a job nor trigger a run
-- (infra/postgres/tables/keys.py).
ALTER TABLE idempotency_keys ADD COLUMN fingerprint bytea, ADD COLUMN used_at bigint,
    ADD COLUMN changes bigint NOT NULL DEFAULT 1;
CREATE INDEX idempotency_keys_to_expire ON idempotency_keys (used_at) WHERE used_at IS NOT NULL;

-- The job's streak of failures when it was resumed, so that its next success counts as a recovery.
ALTER TABLE job_cursors ADD COLUMN former_streak integer NOT NULL DEFAULT 0;

-- The job's spell of lateness (domain/job_runs/lateness.py).
ALTER TABLE job_cursors ADD COLUMN is_late boolean NOT NULL DEFAULT false,
    ADD COLUMN spell_due_at bigint;

-- Under a publication, Postgres refuses to change rows of a table with no replica identity, and
-- these two have no primary key.
ALTER TABLE heads REPLICA IDENTITY FULL;
ALTER TABLE this_cell REPLICA IDENTITY FULL;

-- How long history is kept. `migrate` copies it here, because the pruner cannot ask ClickHouse.
ALTER TABLE this_cell ADD COLUMN history bigint;

-- A job whose change left out some of its open runs needs a sweep (infra/postgres/tables/sweeps.py).
ALTER TABLE job_cursors ADD COLUMN sweep_at bigint, ADD COLUMN sweep_version integer,
    ADD COLUMN sweep_standing smallint, ADD COLUMN sweep_scheduled_at bigint,
    ADD COLUMN sweep_run uuid;
CREATE INDEX job_cursors_to_sweep ON job_cursors (tenant, sweep_at) WHERE sweep_at IS NOT NULL;

-- Finds a job's claimed runs without reading those that wait. It is on an expression, so that the
-- query planner cannot choose `open_runs_of_job` in its place.
DROP INDEX open_runs_running;
CREATE INDEX open_runs_running ON open_runs (tenant, uuid_send(job)) WHERE running;

-- The starts that still count against max_starts_per_second (domain/limits.py).
ALTER TABLE tenants ADD COLUMN recent_starts bytea;

CREATE TABLE throttles (
    stream uuid PRIMARY KEY,
    next_start_at double precision NOT NULL DEFAULT 0,
    tenant text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    state bytea NOT NULL,
    recent_starts bytea
) WITH (fillfactor = 50);
CREATE INDEX throttles_of_tenant ON throttles (tenant, name);

-- The throttle that each job names. Both columns are stream ids.
CREATE TABLE throttled_jobs (
    job uuid PRIMARY KEY,
    throttle uuid NOT NULL
);
CREATE INDEX throttled_jobs_of_throttle ON throttled_jobs (throttle);

CREATE TABLE calendars (
    stream uuid PRIMARY KEY,
    version integer NOT NULL,
    -- Its place in its tenant's line for the replanner. Null once every job has its latest version.
    turn_at bigint,
    tenant text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    state bytea NOT NULL
);
CREATE INDEX calendars_of_tenant ON calendars (tenant, name);
CREATE INDEX calendars_in_turn ON calendars (tenant, turn_at) WHERE turn_at IS NOT NULL;

-- The calendar that each job names, and the latest version of it that has reached the job.
CREATE TABLE calendar_jobs (
    job uuid PRIMARY KEY,
    calendar uuid NOT NULL,
    version integer NOT NULL
);
CREATE INDEX calendar_jobs_of_calendar ON calendar_jobs (calendar, version);

-- The latest checkpoint that reached ClickHouse with outbox rows. It shows when ClickHouse lost some.
CREATE TABLE confirmed_mark (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    as_of bigint NOT NULL
);

-- Events that the relay could not read. Their streams are not pruned until they are replayed.
CREATE TABLE set_aside_events (stream uuid, version integer, PRIMARY KEY (stream, version));

-- A row that is moved from another cell keeps its time, so the lowest id need not be the oldest.
CREATE INDEX outbox_by_time ON outbox (recorded_at);

-- Workers' recent lease requests, on their way to the relay (infra/postgres/polls.py).
CREATE TABLE worker_polls (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    recorded_at bigint NOT NULL DEFAULT now_ms(),
    polls bytea NOT NULL
);

-- This cell's part in each tenant's latest erasure (commands/erasure/ports.py). It stays for good,
-- so that a rebuild can tell a new or restored ClickHouse what was erased.
CREATE TABLE erasures (
    tenant text COLLATE "C" PRIMARY KEY,
    number integer NOT NULL,
    stage text NOT NULL,
    requested_at bigint NOT NULL DEFAULT now_ms(),
    -- When the cell last deleted the tenant's last row.
    deleted_at bigint,
    done_at bigint,
    last_stream uuid NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000',
    events_scanned bigint NOT NULL DEFAULT 0,
    -- The tenant's streams that had an event in `set_aside_events`.
    set_aside text[] NOT NULL DEFAULT '{}',
    -- Digests of the idempotency keys of the latest requests to erase the tenant.
    request_keys text[] NOT NULL DEFAULT '{}'
);
CREATE INDEX erasures_unfinished ON erasures (requested_at) WHERE stage <> 'done';
