// Single values as they appear in tables and facts.

import { ALL_TENANTS, address, jobAddress } from "../core/address.js";
import { h } from "../core/dom.js";
import { dateAndTime, relative, tenantName, word } from "../core/words.js";
import { labelText } from "../lists/label_filter.js";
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
  time && h("time", { datetime: time, title: dateAndTime(time) }, relative(time));

/** One line, with the rest on hover. */
export const clipped = (text) => text && h("span.clipped", { title: text }, text);

/** In a view of all tenants, it says whose job or queue it is. */
export const owned = (view, tenant, name) => [
  view.tenant === ALL_TENANTS && h("span.muted", `${tenantName(tenant)} / `),
  name,
];

export const jobLink = (view, tenant, id) =>
  h("a.name", { href: jobAddress(tenant, id) }, owned(view, tenant, id));

export function labels(tenant, pairs) {
  const chips = Object.entries(pairs)
    .map((pair) => pair.join(":"))
    .map((label) => link(address(tenant, "/jobs", { label: labelText(label) }), label));
  return chips.length > 0 && h("span.labels", chips);
}
