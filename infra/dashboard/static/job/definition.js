// A job's definition, to read.

import { address } from "../core/address.js";
import { previewSchedule } from "../core/api.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { plural, scheduleInBrief, seconds, targetInBrief, word } from "../core/words.js";
import { facts, link, source } from "../parts/layout.js";
import { labels, moment } from "../parts/values.js";

/** The main facts. `timing` is one more, as `facts` takes it, which stands after the schedule. */
export function summary(view, job, timing) {
  const { tenant, schedule } = job;
  const body = { schedule, after: job.created_at, count: 1 };
  const load = () => previewSchedule(tenant, body);
  const preview = live(view, "schedule in words", load, { inputs: body, minor: true });
  const expression = schedule.cron ?? schedule.rrule;
  const linked = (path, name) => name && link(address(tenant, `${path}/${name}`), name);
  return h(
    "section.panel.summary",
    facts([
      [
        "Schedule",
        [
          (preview.isAnswered && preview.data?.description) || scheduleInBrief(schedule),
          expression && h("small", h("code", expression), ` in ${schedule.timezone}`),
        ],
      ],
      timing,
      ["Target", targetInBrief(job.target)],
      ["Calendar", linked("/calendars", schedule.calendar)],
      ["Throttle", linked("/throttles", job.throttle)],
      ["Labels", labels(tenant, job.labels)],
    ]),
  );
}

/** What the summary leaves out. */
export const definition = (job) =>
  h("div.padded", settings(job), h("h3", "Payload"), source("Payload", job.payload));

function settings(job) {
  const { schedule, target, retry, on_failure: onFailure } = job;
  const waits = `${seconds(retry.initial_delay_seconds)}, times ${retry.multiplier} each time`;
  return facts([
    ["Priority", word(job.priority)],
    ["Timeout", seconds(job.timeout_seconds)],
    ["Attempts", `${retry.max_attempts} at most`],
    ["Wait before a retry", `${waits}, up to ${seconds(retry.max_delay_seconds)}`],
    ["No retry on", retry.give_up_on.join(", ")],
    ["Overlap", word(job.overlap)],
    ["Catch-up", `${word(job.catch_up)}, with a grace of ${seconds(job.catch_up_grace_seconds)}`],
    ["Delivery", word(job.delivery)],
    ["Expires after", job.expires_after_seconds && seconds(job.expires_after_seconds)],
    ["Starts", moment(schedule.starts_at)],
    ["Ends", moment(schedule.ends_at)],
    ["Ends after", schedule.count && plural(schedule.count, "occurrence")],
    ["Except", schedule.except?.join(", ")],
    ["Jitter", schedule.jitter_seconds && seconds(schedule.jitter_seconds)],
    ["Headers", Object.keys(target.headers ?? {}).join(", ")],
    ["Awaits a report", target.await_report && "Yes"],
    ["Notifies", onFailure?.notify && targetInBrief(onFailure.notify)],
    [
      "Notifies when late by",
      onFailure?.late_after_seconds && seconds(onFailure.late_after_seconds),
    ],
    [
      "Pauses after",
      onFailure?.pause_after && `${plural(onFailure.pause_after, "failed run")} in a row`,
    ],
    ["Created", moment(job.created_at)],
    ["Version", job.version],
  ]);
}
