// The filters of lists of runs.

import { isJobId } from "../core/address.js";
import { of, query } from "../core/api.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { choiceFilter, named, setFilter, textFilter } from "../lists/filters.js";
import { empty } from "../parts/states.js";

export const STATUSES = [
  "succeeded",
  "running",
  "waiting",
  "cancelled",
  "skipped",
  "retrying",
  "failed",
];

/** The triggers of a job's own runs, which are all but notices. Statistics count only those. */
export const OWN_TRIGGERS = ["schedule", "manual", "catch_up", "backfill"];
export const OWN = "own";

export const OPEN_STATUSES = ["waiting", "running", "retrying"];

export const statusFilter = choiceFilter(
  "status",
  { open: "Not ended", ...named(STATUSES) },
  (status) => (status === "open" ? OPEN_STATUSES : status),
);

export const triggerFilter = choiceFilter(
  "trigger",
  { [OWN]: "All but notices", ...named([...OWN_TRIGGERS, "notification"]) },
  (trigger) => (trigger === OWN ? OWN_TRIGGERS : trigger),
);

export const jobFilter = textFilter("job", "Job id", "A job's whole id", (text) =>
  isJobId(text)
    ? { parameters: { job_id: text }, words: `Job: ${text}` }
    : { fault: `“${text}” is not a job's id.` },
);

/** What an empty list shows. If the job filter holds a part of some ids, it offers those. */
export function noRunMatches(view, title) {
  const text = view.query.job?.trim();
  const load = () => query(`${of(view.tenant)}/jobs`, { q: text, limit: 5 });
  const feed = text && live(view, "similar jobs", load, { inputs: text, minor: true });
  const ids = [...new Set(feed?.isAnswered ? feed.data?.items.map((job) => job.id) : [])];
  if (!ids.length || ids.includes(text)) return empty(title, "Widen the filters to see others.");
  const offer = (id) => h("button.plain", { onclick: () => setFilter(view, "job", id) }, id);
  return empty(
    title,
    "The filter needs a job's whole id. Did you mean one of these?",
    ids.map(offer),
  );
}
