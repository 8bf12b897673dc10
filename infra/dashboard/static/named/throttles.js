// Throttles, as a kind for pages.js, and the tenant's own limits.

import { call, of } from "../core/api.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { number } from "../forms/fields.js";
import { facts, panel } from "../parts/layout.js";
import { loaded } from "../parts/states.js";
import { status } from "../parts/values.js";

const LIMITS = [
  ["max_in_flight", "Most at a time", "Attempts that have started and not ended."],
  ["max_starts_per_second", "Most starts a second", "0.1 allows one in 10 seconds."],
];

function shown(limit) {
  if (limit === 0) return status("paused", "0, holds all");
  return limit?.toLocaleString("en-US", { maximumSignificantDigits: 15 }) ?? "No limit";
}

function tenantLimits(view) {
  const feed = live(view, "limits", () => call("GET", `${of(view.tenant)}/limits`));
  const draw = (limits) =>
    h("div.padded", facts(LIMITS.map(([key, label]) => [label, shown(limits[key])])));
  return panel(
    "The tenant's limits",
    loaded(view, feed, draw),
    h("span.muted", "They hold for all its runs. The operator sets them."),
  );
}

export const THROTTLES = {
  noun: "throttle",
  about: "A throttle limits the jobs that name it. Their runs wait, and none is dropped.",
  columns: LIMITS.map(([key, label]) => [label, (throttle) => shown(throttle[key]), "number"]),
  fields: LIMITS.map(([key, label, hint]) =>
    number(key, label, { hint, input: { placeholder: "No limit" } }),
  ),
  aboveList: tenantLimits,
};
