// Single values as they appear in tables and facts.

import { ALL_TENANTS, address, jobAddress } from "../core/address.js";
import { h } from "../core/dom.js";
import { SECOND } from "../core/times.js";
import { dateAndTime, relative, word } from "../core/words.js";
import { link } from "./layout.js";

export const status = (name, text = word(name)) => h("span.status", { "data-status": name }, text);

export const runStatus = (run) =>
  run.cancel_requested && run.status === "running"
    ? status("running", "Cancelling")
    : status(run.status);

export const jobStatus = (job) =>
  job.paused_reason === "failures" ? status("failed", "Paused by failures") : status(job.status);

export const moment = (time) =>
  time && h("time", { datetime: time, title: time }, dateAndTime(time));

export const fromNow = (time) =>
  time && h("time.relative", { datetime: time, title: dateAndTime(time) }, relative(time));

setInterval(() => {
  for (const time of document.querySelectorAll("time.relative")) {
    const text = relative(time.dateTime);
    if (time.textContent !== text) time.textContent = text;
  }
}, SECOND);

/** One line, with the rest on hover. */
export const clipped = (text) => text && h("span.clipped", { title: text }, text);

/** In a view of all tenants, it says whose job it is. */
export const jobLink = (viewed, tenant, id) =>
  h(
    "a.name",
    { href: jobAddress(tenant, id) },
    viewed === ALL_TENANTS && h("span.muted", `${tenant} / `),
    id,
  );

export function labels(tenant, pairs) {
  const chips = Object.entries(pairs)
    .map((pair) => pair.join(":"))
    .map((label) => link(address(tenant, "/jobs", { label }), label));
  return chips.length > 0 && h("span.labels", chips);
}
