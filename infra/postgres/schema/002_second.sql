-- The transaction that added each head, so that a process can read only the heads that are new to
-- it (infra/postgres/heads.py).
ALTER TABLE heads ADD COLUMN added_in xid8 NOT NULL DEFAULT pg_current_xact_id();
CREATE INDEX heads_added ON heads (added_in);
