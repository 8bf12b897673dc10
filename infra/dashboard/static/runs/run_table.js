// Runs as a list.

import { runAddress } from "../core/address.js";
import { between, count, duration, took, word } from "../core/words.js";
import { pagedList } from "../lists/paged.js";
import { link } from "../parts/layout.js";
import { clipped, jobLink, moment, runStatus } from "../parts/values.js";
import { whyWaiting } from "./waiting.js";

const SKIP_REASONS = {
  missed: "Missed in an outage",
  overlap: "The previous run had not ended",
  expired: "Too late to start",
  paused: "The job was paused",
};

export function whySkipped({ skip_reason: reason, occurrences }) {
  const stretch = occurrences > 1 ? ` (${count(occurrences)} occurrences)` : "";
  return reason && (SKIP_REASONS[reason] ?? word(reason)) + stretch;
}

/**
 * With `ofOneJob`, there is no column for the job. `action(run)` draws a button, in place of the
 * status. The other options are those of `pagedList`.
 */
export const runList = (view, { ofOneJob = false, action, ...options }) =>
  pagedList(view, {
    name: "Runs",
    key: (run) => run.id,
    columns: [
      ["Scheduled", (run) => link(runAddress(run), moment(run.scheduled_at))],
      !ofOneJob && ["Job", (run) => jobLink(view, run.tenant, run.job_id), "job"],
      !action && ["Status", runStatus],
      ["Trigger", (run) => word(run.trigger), "wide muted"],
      ["Late by", (run) => duration(between(run.due_at, run.started_at)), "number wide"],
      ["Took", (run) => duration(took(run)), ofOneJob ? "number" : "number wide"],
      ["Attempts", (run) => run.attempt_count, "number wide"],
      [
        "Detail",
        (run) => clipped(whyWaiting(run) ?? run.error ?? whySkipped(run) ?? ""),
        "rest wide muted",
      ],
      action && ["Action", action, "number action"],
    ],
    ...options,
  });
