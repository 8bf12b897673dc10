// A job's fields, in the groups that the form shows. An empty one means the API's default.

import { JOB_ID, NAME } from "../core/address.js";
import { h } from "../core/dom.js";
import { area, choice, flag, group, list, number, pairs, text, variants } from "./fields.js";

const KINDS = {
  cron: "Cron",
  every_seconds: "Fixed rate",
  at: "Once, at a time",
  delay_seconds: "Once, after a delay",
};
const TYPES = { http: "HTTP request", queue: "Queue for workers", kafka: "Kafka topic" };
const METHODS = Object.fromEntries(
  ["POST", "GET", "HEAD", "PUT", "PATCH", "DELETE", "OPTIONS"].map((name) => [name, name]),
);
const A_TIME = {
  placeholder: "2030-01-04 09:00",
  hint: "In the job's zone, unless it ends in Z or an offset.",
};

export const identity = (job) =>
  group({
    ...(!job.id && {
      tenant: text("tenant", "Tenant", job.tenant, {
        required: true,
        pattern: NAME,
        title: "Letters, digits, _ and -",
        hint: "It exists once it is used.",
      }),
      id: text("job_id", "Id", "", {
        pattern: JOB_ID,
        title: "Letters, digits and . _ : -",
        placeholder: "Generated if empty",
      }),
    }),
    description: area("description", "Description", job.description, { rows: 1 }),
    labels: pairs("labels", "Label", job.labels),
    ...(!job.id && { paused: flag("paused", "Start paused") }),
  });

export function schedule(given) {
  const kind = choice(
    "schedule",
    "Kind",
    Object.keys(KINDS).find((key) => key in given),
    KINDS,
  );
  const one = (key, control, label, options) => [
    key,
    group({ [key]: control(`schedule.${key}`, label, given[key], { required: true, ...options }) }),
  ];
  const controls = {
    _kind: variants(
      kind,
      Object.fromEntries([
        one("cron", text, "Cron expression", {
          class: "mono",
          hint: "minute hour day month weekday",
        }),
        one("every_seconds", number, "Every (seconds)"),
        one("at", text, "At", A_TIME),
        one("delay_seconds", number, "Delay (seconds)"),
      ]),
    ),
    timezone: text("schedule.timezone", "Time zone", given.timezone, {
      list: "zones",
      placeholder: "UTC",
    }),
    _limits: group({
      starts_at: text("schedule.starts_at", "Starts at", given.starts_at, A_TIME),
      ends_at: text("schedule.ends_at", "Ends at", given.ends_at, A_TIME),
      jitter_seconds: number("schedule.jitter_seconds", "Jitter (seconds)", given.jitter_seconds),
      except: list("schedule.except", "Except on", given.except, {
        span: "all",
        placeholder: "2030-12-25, 2031-01-01",
      }),
    }),
  };
  const zones = h(
    "datalist",
    { id: "zones" },
    Intl.supportedValuesOf("timeZone").map((zone) => h("option", zone)),
  );
  const limited = controls._limits.read() !== undefined;
  const limits = h(
    "details",
    { open: limited },
    h("summary", "Start, end, jitter and exceptions"),
    h("div.fields", controls._limits),
  );
  return group(controls, h("div.group", kind, controls._kind, controls.timezone, limits, zones));
}

/** With `none`, the name of the choice to have no target. */
export function target(path, label, given, none) {
  const own = given ?? {};
  const type = choice(path, label, own.type, { ...(none && { "": none }), ...TYPES });
  const awaits = () =>
    flag(
      `${path}.await_report`,
      "Keep the attempt open until its token is reported",
      own.await_report,
    );
  const name = (key, title) => text(`${path}.${key}`, title, own[key], { required: true });
  const fields = variants(type, {
    http: group({
      method: choice(`${path}.method`, "Method", own.method, METHODS),
      url: text(`${path}.url`, "URL", own.url, {
        required: true,
        span: "all",
        placeholder: "https://example.com/nightly",
      }),
      headers: pairs(
        `${path}.headers`,
        "Header",
        own.headers,
        "Values are secret. *** keeps the stored one.",
      ),
      await_report: awaits(),
    }),
    queue: group({ queue: name("queue", "Queue") }),
    kafka: group({ topic: name("topic", "Topic"), await_report: awaits() }),
  });
  return group({ type, _fields: fields });
}

export const payload = (job) =>
  area("payload", "Payload", job.payload === "null" ? "" : job.payload, {
    rows: 5,
    class: "mono",
    spellcheck: "false",
    blank: "null",
    hint: "Any JSON. It is delivered exactly as written.",
  });

export function behaviour(job) {
  const setting = (key, label, placeholder) => number(key, label, job[key], { placeholder });
  const retry = (key, label) =>
    number(`retry.${key}`, label, job.retry?.[key], { placeholder: "Default" });
  return group({
    priority: choice("priority", "Priority", job.priority, {
      medium: "Medium",
      high: "High",
      low: "Low",
    }),
    overlap: choice("overlap", "If the last run has not ended", job.overlap, {
      allow: "Run anyway",
      skip: "Skip this one",
      queue: "Wait for it",
      replace: "Cancel and replace it",
    }),
    delivery: choice("delivery", "If the outcome is unknown", job.delivery, {
      at_least_once: "Retry (at least once)",
      at_most_once: "Fail (at most once)",
    }),
    timeout_seconds: setting("timeout_seconds", "Timeout (seconds)", "Default"),
    expires_after_seconds: setting("expires_after_seconds", "Expires after (seconds)", "Never"),
    throttle: text("throttle", "Throttle", job.throttle, { placeholder: "None" }),
    catch_up: choice("catch_up", "After an outage", job.catch_up, {
      once: "Run the latest missed",
      skip: "Run none",
      all: "Run all missed",
    }),
    catch_up_grace_seconds: setting("catch_up_grace_seconds", "Outage grace (seconds)", "Default"),
    retry: group({
      max_attempts: retry("max_attempts", "Most attempts"),
      initial_delay_seconds: retry("initial_delay_seconds", "First wait (seconds)"),
      multiplier: retry("multiplier", "Wait multiplier"),
      max_delay_seconds: retry("max_delay_seconds", "Longest wait (seconds)"),
      give_up_on: list("retry.give_up_on", "No retry on statuses", job.retry?.give_up_on, {
        placeholder: "Such as 400, 404",
      }),
    }),
    on_failure: group({
      pause_after: number(
        "on_failure.pause_after",
        "Pause after failures in a row",
        job.on_failure?.pause_after,
        { placeholder: "Never" },
      ),
      notify: target("on_failure.notify", "On failure, notify", job.on_failure?.notify, "Nobody"),
    }),
  });
}
