// A job's fields, in the sections that the form shows. An empty one means the API's default.

import { isJobId, isName } from "../core/address.js";
import { area, choice, flag, number, numbers, text } from "../forms/fields.js";
import { foldedSection, group, section, variants } from "../forms/groups.js";
import { pairs } from "../forms/pairs.js";
import { namedField } from "./named_field.js";
import { schedule } from "./schedule.js";

const TYPES = { http: "HTTP request", queue: "Queue for workers", kafka: "Kafka topic" };
const METHODS = Object.fromEntries(
  ["POST", "GET", "HEAD", "PUT", "PATCH", "DELETE", "OPTIONS"].map((name) => [name, name]),
);

const placeholder = (text) => ({ input: { placeholder: text } });
const DEFAULT = placeholder("Default");
const NEVER = placeholder("Never");

const tenant = text("tenant", "Tenant", {
  required: true,
  fault: (name) => !isName(name) && "Write up to 64 letters, digits, _ and -.",
  hint: "It exists once it is used.",
});

const id = text("id", "Id", {
  fault: (id) => !isJobId(id) && "Write up to 128 letters, digits and . _ : -",
  ...placeholder("Generated if empty"),
});

const about = [
  area("description", "Description", { input: { rows: 1 } }),
  pairs("labels", "Label"),
];

/** It is set into the request as text, so it must be one JSON value and no more. */
export const payload = area("payload", "Payload", {
  input: { rows: 5, class: "mono", spellcheck: "false" },
  hint: "Any JSON. It is delivered exactly as written.",
  stored: ({ payload = "null" }) => (payload === "null" ? "" : payload),
  parse: (typed) => (typed.trim() ? typed : "null"),
  check(typed) {
    try {
      JSON.parse(typed.trim() ? typed : "null");
      return [];
    } catch (error) {
      return [{ message: `This is not JSON (${error.message}). Put text in double quotes.` }];
    }
  },
});

/** With `none`, the name of the choice to have no target. */
function target(path, label, none) {
  const awaits = flag(`${path}.await_report`, "Keep the attempt open until its token is reported");
  return variants(choice(`${path}.type`, label, { ...(none && { "": none }), ...TYPES }), {
    http: [
      choice(`${path}.method`, "Method", METHODS),
      text(`${path}.url`, "URL", {
        required: true,
        span: "all",
        ...placeholder("https://example.com/nightly"),
      }),
      pairs(`${path}.headers`, "Header", {
        secret: true,
        sameName: (name) => name.toLowerCase(),
        hint: "Values are secret. Once stored, they can be replaced but not read.",
      }),
      awaits,
    ],
    queue: [text(`${path}.queue`, "Queue", { required: true })],
    kafka: [text(`${path}.topic`, "Topic", { required: true }), awaits],
  });
}

const behaviour = foldedSection("Retries, overlap, outages and failures", [
  choice("priority", "Priority", { medium: "Medium", high: "High", low: "Low" }),
  choice("overlap", "If the last run has not ended", {
    allow: "Run anyway",
    skip: "Skip this one",
    queue: "Wait for it",
    replace: "Cancel and replace it",
  }),
  choice("delivery", "If the outcome is unknown", {
    at_least_once: "Retry (at least once)",
    at_most_once: "Fail (at most once)",
  }),
  number("timeout_seconds", "Timeout (seconds)", DEFAULT),
  number("expires_after_seconds", "Expires after (seconds)", NEVER),
  choice("catch_up", "After an outage", {
    once: "Run the latest missed",
    skip: "Run none",
    all: "Run all missed",
  }),
  number("catch_up_grace_seconds", "Outage grace (seconds)", DEFAULT),
  number("retry.max_attempts", "Most attempts", DEFAULT),
  number("retry.initial_delay_seconds", "First wait (seconds)", DEFAULT),
  number("retry.multiplier", "Wait multiplier", DEFAULT),
  number("retry.max_delay_seconds", "Longest wait (seconds)", DEFAULT),
  numbers("retry.give_up_on", "No retry on statuses", placeholder("Such as 400, 404")),
  number("on_failure.pause_after", "Pause after failures in a row", NEVER),
  number("on_failure.late_after_seconds", "Notify when late by (seconds)", NEVER),
  target("on_failure.notify", "On failure, notify", "Nobody"),
]);

const layout = (jobFields) =>
  group([
    section("Job", jobFields),
    schedule,
    section("Target", [
      target("target", "Type"),
      namedField("throttle", "Throttle", "throttles"),
      payload,
    ]),
    behaviour,
  ]);

const ofNewJob = [id, ...about, flag("paused", "Start paused")];

export const EDIT_LAYOUT = layout(about);
export const NEW_LAYOUT = layout(ofNewJob);
/** For the view of all tenants, where the header does not say whose the job is. */
export const NEW_LAYOUT_WITH_TENANT = layout([tenant, ...ofNewJob]);
