// The schedule that is being typed, in words and with the times at which it will run once saved.

import { previewSchedule } from "../core/api.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { iso, wallClock } from "../core/times.js";
import { inZone } from "../core/words.js";
import { inFormWords, ownFaults } from "../forms/faults.js";
import { explanation } from "../parts/states.js";
import { fromNow } from "../parts/values.js";
import { tenantOf } from "./named_field.js";

const TIMES = 5;
// While an edit leaves these alone, an interval or a delay keeps counting from when it was set.
const TIMING = ["every_seconds", "at", "delay_seconds", "starts_at"];

/** `part` is the part of the form that holds the schedule. */
export function schedulePreview(draft, part) {
  const fields = part.fields(draft);
  if (ownFaults(draft, fields).length) return shown(h("p.muted", "Fill in the schedule."));
  const { schedule } = draft.read(fields);
  const [job, tenant] = [draft.record, tenantOf(draft)];
  if (schedule.calendar && !tenant) return shown(h("p.muted", "Fill in the tenant."));
  const keepsTiming = Boolean(job.id) && TIMING.every((key) => schedule[key] === job.schedule[key]);
  const load = () => loadPreview(tenant, schedule, keepsTiming && job);
  const inputs = [schedule, job.version, schedule.calendar && tenant];
  const { data, problem, isAnswered } = live(draft.view, "preview", load, { inputs, typed: true });
  if (!data) return shown(problem ? refusal(problem, draft) : h("p.muted", "Loading…"));
  const isPaused = job.status === "paused" || draft.edits.has("paused");
  return h(
    "div.preview.live",
    { "aria-busy": `${!isAnswered}` },
    h("strong", { "aria-live": "polite" }, data.description),
    data.times.length ? times(data) : h("p", withNoTimeAhead(data, isPaused)),
    data.warnings?.map((warning) => h("small.overridden", inFormWords(warning, draft.layout))),
    keepsTiming &&
      keepsCounting(schedule, job) &&
      h("small.overridden", "The count includes past occurrences, so it may end sooner."),
    isPaused && data.times.length > 0 && h("small", "Nothing runs until the job is resumed."),
  );
}

const shown = (content) => h("div.preview.live", content);

const refusal = (problem, { layout }) =>
  problem.errors?.length
    ? problem.errors.map(({ message }) => h("p.bad", inFormWords(message, layout)))
    : h("p.bad", explanation(problem));

const zoneOf = ({ timezone, cron, rrule }) =>
  timezone ??
  cron?.match(/^(?:CRON_)?TZ=(\S+)/i)?.[1] ??
  rrule?.match(/DTSTART;[^:]*TZID="?([^:;"]+)/i)?.[1] ??
  "UTC";

/** The API's preview counts from now, and a stored count with no start has been running for longer. */
const keepsCounting = (schedule, job) =>
  schedule.count &&
  job.schedule.count &&
  !schedule.starts_at &&
  schedule.cron === job.schedule.cron;

/** `job` is the stored job if the schedule keeps its timing. */
async function loadPreview(tenant, schedule, job) {
  const preview = (schedule, after) => previewSchedule(tenant, { schedule, after, count: TIMES });
  const answer = { ...(await preview(schedule)), zone: zoneOf(schedule) };
  const isDelay = "delay_seconds" in schedule;
  if (job && (isDelay || ("every_seconds" in schedule && !schedule.starts_at))) {
    return { ...answer, times: await keptTimes(preview, schedule, job), keepsTiming: true };
  }
  if (answer.times.length || job) return { ...answer, keepsTiming: Boolean(job) };
  // A one-off whose time has passed still has that time when it is asked for from the start.
  const hasPassed = "at" in schedule && (await preview(schedule, iso(0))).times.length > 0;
  return { ...answer, runsNow: hasPassed || schedule.delay_seconds === 0 };
}

/** The API's preview counts from now, so it is given the job's next planned time to start from. */
async function keptTimes(preview, { delay_seconds: delay, ...schedule }, { next_run_at: next }) {
  const start = delay === undefined ? "starts_at" : "at";
  return next ? (await preview({ ...schedule, [start]: next })).times : [];
}

function withNoTimeAhead({ runsNow, keepsTiming }, isPaused) {
  if (runsNow)
    return `It will run ${isPaused ? "once it is resumed" : "now, as soon as it is saved"}.`;
  if (!keepsTiming) return "No time is ahead.";
  return isPaused ? "It is paused, and keeps its times." : "No time is ahead. Saving adds no run.";
}

function times({ times, zone }) {
  const offsets = new Set(times.map((time) => wallClock(time, zone).timeZoneName));
  return [
    h(
      "ol",
      times.map((time) => h("li", h("span", inZone(time, zone)), fromNow(time))),
    ),
    h("small", `In ${zone}.`, offsets.size > 1 && " The clocks change between these times."),
  ];
}
