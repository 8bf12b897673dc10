// How a tenant, or all of them, are doing.

import {
  countOf,
  latenessChart,
  latenessLegend,
  loadBuckets,
  loadWhole,
  runsChart,
  runsLegend,
  total,
} from "../charts/statistics.js";
import { address } from "../core/address.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { SECOND } from "../core/times.js";
import { NOTHING, count, duration, tenantName } from "../core/words.js";
import { SPANS, lastSpan } from "../lists/time_filter.js";
import { choices, heading, panel } from "../parts/layout.js";
import { empty, loaded } from "../parts/states.js";
import { OWN } from "../runs/run_filters.js";
import { newJobButton } from "./jobs.js";
import { comingNext, failingJobs, queues } from "./overview_lists.js";

const USUAL_SPAN = "24h";
const SPAN_NAMES = Object.fromEntries(Object.entries(SPANS).map(([key, { name }]) => [key, name]));

export function overviewPage(view) {
  const { range = USUAL_SPAN } = view.query;
  const when = Object.hasOwn(SPANS, range) ? range : USUAL_SPAN;
  const feed = live(view, "statistics", () => load(view.tenant, when), { inputs: when });
  return [
    heading("Overview", {
      beside: h("span.muted", tenantName(view.tenant)),
      about: range !== when && `“${range}” is not a range, so this shows the ${lastSpan(when)}.`,
      actions: choices("Range", SPAN_NAMES, when, (range) => address(view.tenant, "", { range })),
    }),
    loaded(view, feed, (data) => statistics(view, data)),
    h(
      "div.columns",
      panel("Failing jobs", failingJobs(view, when)),
      h("div.stack", panel("Coming next", comingNext(view)), panel("Queues", queues(view))),
    ),
  ];
}

async function load(tenant, when) {
  const [buckets, whole] = await Promise.all([loadBuckets(tenant, when), loadWhole(tenant, when)]);
  return { when, buckets, whole: whole.items, as_of: whole.as_of };
}

function statistics(view, { when, buckets, whole }) {
  if (!whole.length) {
    const advice = "Choose a longer range, or create a job and its runs will show here.";
    const title = `No runs in the ${lastSpan(when)}`;
    return h("section.panel", empty(title, advice, newJobButton(view)));
  }
  return [
    tiles(view.tenant, when, whole),
    h(
      "div.columns",
      panel("Runs", runsChart(view, buckets), runsLegend(buckets)),
      panel("Lateness", latenessChart(view, buckets), latenessLegend()),
    ),
  ];
}

/** `whole` is two buckets when the range straddles their boundary. The worse lateness then stands. */
function tiles(tenant, when, whole) {
  const sum = (status) => countOf(status, whole);
  const late = (name) => {
    const known = whole
      .map((bucket) => bucket.lateness_seconds[name])
      .filter((each) => each !== null);
    return known.length ? duration(Math.max(...known) * SECOND) : NOTHING;
  };
  const runs = (status) => address(tenant, "/runs", { when, status, trigger: OWN });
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
      address(tenant, "/dead-letters", { when, trigger: OWN }),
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
