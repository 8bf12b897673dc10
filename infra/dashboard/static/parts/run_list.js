// Runs as a table, and the filters that select them.

import { runAddress } from "../core/address.js";
import { DAY, HOUR, iso, now } from "../core/times.js";
import { between, count, dateAndTime, duration, took, word } from "../core/words.js";
import { choiceFilter, wordFilter } from "./filters.js";
import { link, table } from "./layout.js";
import { clipped, jobLink, moment, runStatus } from "./values.js";

export const STATUSES = [
  "succeeded",
  "running",
  "waiting",
  "cancelled",
  "skipped",
  "retrying",
  "failed",
];

const SPANS = { "1h": HOUR, "24h": DAY, "7d": 7 * DAY, "30d": 30 * DAY };
const SKIP_REASONS = {
  missed: "Missed in an outage",
  overlap: "The previous run had not ended",
  expired: "Too late to start",
};

export const statusFilter = () => wordFilter("status", STATUSES);
export const triggerFilter = () =>
  wordFilter("trigger", ["schedule", "manual", "catch_up", "backfill", "notification"]);

/** `when` is a span up to now, or `start/end` as a chart's column gives it. */
export function whenFilter({ when }) {
  const { from, to } = runFilters({ when });
  return choiceFilter("when", "Scheduled", {
    "": "Any time",
    "1h": "Last hour",
    "24h": "Last 24 hours",
    "7d": "Last 7 days",
    "30d": "Last 30 days",
    ...(to && { [when]: `${dateAndTime(from)} to ${dateAndTime(to)}` }),
  });
}

/** An address's query as the API's filters. */
export function runFilters({ status, trigger, label, job, when = "" }) {
  const ends = when.split("/");
  let [from, to] = ends.length === 2 && ends.every((end) => Date.parse(end)) ? ends : [];
  if (Object.hasOwn(SPANS, when)) from = iso(now() - SPANS[when]);
  const all = Object.entries({ status, trigger, label, job_id: job, from, to });
  return Object.fromEntries(all.filter(([, value]) => value));
}

export function whySkipped({ skip_reason: reason, occurrences }) {
  const stretch = occurrences > 1 ? ` (${count(occurrences)} occurrences)` : "";
  return reason && (SKIP_REASONS[reason] ?? word(reason)) + stretch;
}

/** With no `tenant`, the runs are all of one job. `last` is a further column. */
export const runTable = (runs, tenant, last) =>
  table(
    [
      ["Scheduled", (run) => link(runAddress(run), moment(run.scheduled_at))],
      tenant && ["Job", (run) => jobLink(tenant, run.tenant, run.job_id)],
      !last && ["Status", runStatus],
      ["Trigger", (run) => word(run.trigger), "wide muted"],
      ["Late by", (run) => duration(between(run.due_at, run.started_at)), "number wide"],
      ["Took", (run) => duration(took(run)), tenant ? "number wide" : "number"],
      ["Attempts", (run) => run.attempt_count, "number wide"],
      ["Error", (run) => clipped(run.error ?? whySkipped(run) ?? ""), "rest wide muted"],
      last,
    ],
    runs,
  );
