// How a tenant, or all of them, are doing.

import {
  RANGES,
  latenessChart,
  latenessLegend,
  loadBuckets,
  runsChart,
  runsLegend,
  total,
} from "../charts/statistics.js";
import { ALL_TENANTS, address } from "../core/address.js";
import { of, query } from "../core/api.js";
import { h } from "../core/dom.js";
import { DAY, SECOND } from "../core/times.js";
import { NOTHING, count, duration } from "../core/words.js";
import { choices, heading, panel } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { empty } from "../parts/states.js";
import { newJobButton } from "./jobs.js";
import { comingNext, failingJobs, queues } from "./overview_lists.js";

const RANGE_NAMES = { "1h": "1 hour", "24h": "24 hours", "7d": "7 days", "30d": "30 days" };

export function overviewPage({ tenant, query: { range } }) {
  const when = Object.hasOwn(RANGES, range) ? range : "24h";
  return [
    heading("Overview", {
      beside: h("span.muted", tenant === ALL_TENANTS ? "All tenants" : tenant),
      actions: choices("Range", RANGE_NAMES, when, (range) => address(tenant, "", { range })),
    }),
    live(
      () => load(tenant, when),
      (data) => statistics(tenant, when, data),
    ),
    h(
      "div.columns",
      panel("Failing jobs", failingJobs(tenant, when)),
      h("div.stack", panel("Coming next", comingNext(tenant)), panel("Queues", queues(tenant))),
    ),
  ];
}

async function load(tenant, when) {
  const buckets = await loadBuckets(tenant, RANGES[when]);
  const from = buckets.find((bucket) => bucket.start)?.start;
  if (!from) return { buckets, whole: [] };
  // Percentiles do not add up, so the whole range's come from one bucket that holds it all.
  const parameters = { from, bucket_seconds: (366 * DAY) / SECOND };
  return { buckets, whole: (await query(`${of(tenant)}/stats`, parameters)).items };
}

function statistics(tenant, when, { buckets, whole }) {
  if (!whole.length) {
    const advice = "Choose a longer range, or create a job and its runs will show here.";
    const title = `No runs in the last ${RANGE_NAMES[when].replace(/^1 /, "")}`;
    return h("section.panel", empty(title, advice, newJobButton(tenant)));
  }
  return [
    tiles(tenant, when, whole),
    h(
      "div.columns",
      panel("Runs", runsChart(buckets), runsLegend(buckets)),
      panel("Lateness", latenessChart(buckets), latenessLegend()),
    ),
  ];
}

/** `whole` is two buckets when the range straddles their boundary. The worse lateness then stands. */
function tiles(tenant, when, whole) {
  const sum = (name) => total(whole.map((bucket) => bucket.counts[name]));
  const late = (name) => {
    const known = whole
      .map((bucket) => bucket.lateness_seconds[name])
      .filter((each) => each !== null);
    return known.length ? duration(Math.max(...known) * SECOND) : NOTHING;
  };
  const runs = (status) => address(tenant, "/runs", { when, status });
  const [good, bad] = [sum("succeeded"), sum("failed")];
  // Rounded down, so that 100% means no failure at all.
  const share = good + bad ? `${Math.floor((10_000 * good) / (good + bad)) / 100}%` : NOTHING;
  const all = total(whole.map((bucket) => total(bucket.counts)));
  const tile = (name, value, note, href, style) =>
    h("a.panel.tile", { href }, h("span", name), h("b", { class: style }, value), h("small", note));
  return h(
    "div.tiles",
    tile(
      "Runs",
      count(all),
      `${count(sum("skipped"))} skipped, ${count(sum("cancelled"))} cancelled`,
      runs(),
    ),
    tile("Succeeded", share, `${count(good)} of ${count(good + bad)} finished`, runs("succeeded")),
    tile(
      "Failed",
      count(bad),
      "Dead letters",
      address(tenant, "/dead-letters", { when }),
      bad > 0 && "bad",
    ),
    tile(
      "Running",
      count(sum("running")),
      `${count(sum("waiting"))} waiting, ${count(sum("retrying"))} retrying`,
      runs("running"),
    ),
    tile("Lateness, 99th", late("p99"), `Median ${late("p50")}`),
  );
}
