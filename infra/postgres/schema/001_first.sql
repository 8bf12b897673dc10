-- Times are milliseconds since the Unix epoch. A `state` is MessagePack (infra/postgres/mapper.py).

-- The only clock that decides anything.
CREATE FUNCTION now_ms() RETURNS bigint LANGUAGE sql VOLATILE PARALLEL SAFE
RETURN floor(date_part('epoch', clock_timestamp()) * 1000)::bigint;

-- The record. The primary key refusing a second event of a version is what decides a claim.
CREATE TABLE events (
    originator_id uuid NOT NULL,
    originator_version integer NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    topic text NOT NULL,
    state bytea NOT NULL,
    PRIMARY KEY (originator_id, originator_version)
) WITH (autovacuum_vacuum_scale_factor = 0.05);

-- One row for each transaction whose events the read side does not have yet.
CREATE TABLE outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    recorded_at bigint NOT NULL DEFAULT now_ms(),
    size integer NOT NULL,
    ids uuid[] NOT NULL,
    versions integer[] NOT NULL
);
ALTER TABLE outbox ALTER ids SET STORAGE EXTERNAL, ALTER versions SET STORAGE EXTERNAL;

-- Working tables. They are written with the events, and can be rebuilt from them.

CREATE TABLE tenants (
    name text COLLATE "C" PRIMARY KEY,
    -- When max_starts_per_second next allows a start.
    next_start_at double precision NOT NULL DEFAULT 0,
    state bytea NOT NULL
) WITH (fillfactor = 70);

CREATE TABLE jobs (
    stream uuid PRIMARY KEY,
    ended_at bigint,
    tenant text COLLATE "C" NOT NULL,
    state bytea NOT NULL,
    payload bytea NOT NULL
);
CREATE INDEX jobs_ended ON jobs (ended_at) WHERE ended_at IS NOT NULL;

-- Apart from `jobs` because it changes with every run. Its row is the job's lock.
CREATE TABLE job_cursors (
    job uuid PRIMARY KEY,
    next_at bigint,
    plan_at bigint,
    streak integer NOT NULL,
    tenant text COLLATE "C" NOT NULL
);
CREATE INDEX job_cursors_to_plan ON job_cursors (tenant, plan_at) WHERE plan_at IS NOT NULL;

CREATE TABLE open_runs (
    id uuid PRIMARY KEY,
    job uuid NOT NULL,
    scheduled_at bigint NOT NULL,
    ready_at bigint NOT NULL,
    review_at bigint,
    lease bigint,
    rank smallint NOT NULL,
    standing smallint NOT NULL,
    running boolean NOT NULL,
    tenant text COLLATE "C" NOT NULL,
    -- Null while it may not be claimed.
    lane text COLLATE "C",
    state bytea NOT NULL
);
CREATE INDEX open_runs_to_pick ON open_runs (lane, tenant, rank, ready_at) WHERE lane IS NOT NULL;
CREATE INDEX open_runs_of_job ON open_runs (job, standing, scheduled_at);
CREATE INDEX open_runs_to_review ON open_runs (review_at) WHERE review_at IS NOT NULL;
CREATE INDEX open_runs_running ON open_runs (tenant) WHERE running;

CREATE TABLE dead_letters (
    id uuid PRIMARY KEY,
    tenant text COLLATE "C" NOT NULL,
    state bytea NOT NULL
);
CREATE INDEX dead_letters_of_tenant ON dead_letters (tenant, id);

CREATE TABLE idempotency_keys (
    key uuid PRIMARY KEY,
    stream uuid NOT NULL,
    tenant text COLLATE "C" NOT NULL
);
CREATE INDEX idempotency_keys_of_stream ON idempotency_keys (stream);

-- Whatever is ready in a lane at some time has a head of that time or earlier. Heads are added and
-- deleted, never updated, so writers do not wait for each other (infra/postgres/heads.py).
CREATE TABLE heads (
    ready_at bigint NOT NULL,
    turn_at bigint NOT NULL,
    lane text COLLATE "C" NOT NULL,
    tenant text COLLATE "C" NOT NULL
);
CREATE INDEX heads_in_turn ON heads (lane, turn_at);
-- On an expression, so that the planner cannot take one index for the other.
CREATE INDEX heads_of_tenant ON heads ((lane || '/' || tenant), turn_at);

-- Who is alive. None of this is history.

CREATE TABLE leases (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    renewed_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    -- Claims that start by this time may have been sent.
    released_to bigint NOT NULL DEFAULT 0,
    scheduler boolean NOT NULL,
    dead boolean NOT NULL DEFAULT false,
    node text NOT NULL
) WITH (fillfactor = 10);
-- The first sign of life: the time until a scheduler starts is an outage.
INSERT INTO leases (renewed_at, expires_at, scheduler, dead, node)
VALUES (now_ms(), now_ms(), true, true, 'migrate');

CREATE TABLE recalls (
    lease bigint NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY,
    token text NOT NULL,
    reason text NOT NULL,
    PRIMARY KEY (lease, id)
);

CREATE TABLE outages (
    ended bigint PRIMARY KEY,
    began bigint NOT NULL
);

-- Work that one node does at a time.
CREATE TABLE duties (
    duty text PRIMARY KEY,
    holder text NOT NULL,
    expires_at bigint NOT NULL
);

-- Cells.

-- One row, which `migrate` adds.
CREATE TABLE this_cell (
    name text NOT NULL,
    id uuid NOT NULL DEFAULT gen_random_uuid()
);
CREATE UNIQUE INDEX this_cell_alone ON this_cell ((true));

-- This cell's part in each tenant's latest move. It stays for good, to tell a node with an old
-- placement where to go (infra/postgres/fence.py, infra/moves/stages.py).
CREATE TABLE moves (
    tenant text COLLATE "C" PRIMARY KEY,
    number integer NOT NULL,
    stage text NOT NULL,
    -- The other cell.
    cell text NOT NULL,
    -- When a node may take the mover for dead.
    lapses_at bigint
);
CREATE INDEX moves_unfinished ON moves (stage) WHERE stage NOT IN ('here', 'gone');

-- Streams that changed while their tenant was being copied.
CREATE TABLE changed_streams (
    tenant text COLLATE "C" NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY,
    stream uuid NOT NULL,
    PRIMARY KEY (tenant, id)
);

-- The rest is used only in the cell "main".

CREATE TABLE cells (
    name text PRIMARY KEY,
    id uuid NOT NULL
);

CREATE TABLE placements (
    tenant text COLLATE "C" PRIMARY KEY,
    cell text NOT NULL,
    -- The number of the move that brought it there.
    move integer NOT NULL DEFAULT 0
);
CREATE INDEX placements_in_cell ON placements (cell);
CREATE SEQUENCE placement_turns;
