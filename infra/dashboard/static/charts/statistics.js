// Charts of /stats: runs by status, and how late they started.

import { address } from "../core/address.js";
import { of, query } from "../core/api.js";
import { h, svg } from "../core/dom.js";
import { DAY, HOUR, MINUTE, SECOND, iso, now, wallClock } from "../core/times.js";
import { brief, count, duration, word } from "../core/words.js";
import { STATUSES } from "../parts/run_list.js";
import { status } from "../parts/values.js";
import { bar, chart, roundTimeTop, roundTop } from "./chart.js";

/** Each has a label on the axis at every `labelled` buckets. */
export const RANGES = {
  "1h": { span: HOUR, bucket: MINUTE, labelled: 10 },
  "24h": { span: DAY, bucket: 30 * MINUTE, labelled: 8 },
  "7d": { span: 7 * DAY, bucket: 3 * HOUR, labelled: 8 },
  "30d": { span: 30 * DAY, bucket: 12 * HOUR, labelled: 10 },
};

const PERCENTILES = { p50: "Median", p90: "90th", p99: "99th" };
// So that a few failures among thousands of runs still show.
const THINNEST = 0.012;

/** Every bucket of the range, the empty ones too. */
export async function loadBuckets(tenant, { span, bucket, labelled }) {
  const first = Math.floor((now() - span) / bucket + 1) * bucket;
  const parameters = { from: iso(first), bucket_seconds: bucket / SECOND };
  const { items } = await query(`${of(tenant)}/stats`, parameters);
  const found = new Map(items.map((item) => [item.start, item]));
  return Array.from({ length: span / bucket }, (_, index) => {
    const start = first + index * bucket;
    const [from, to] = [wallClock(start), wallClock(start + bucket)];
    const [date, clock] = [`${from.day} ${from.month}`, `${from.hour}:${from.minute}`];
    return {
      counts: {},
      lateness_seconds: {},
      ...found.get(iso(start)),
      label: span > DAY ? date : clock,
      round: (start / bucket) % labelled === 0,
      title: `${date}, ${clock} to ${to.hour}:${to.minute}`,
      href: address(tenant, "/runs", { when: `${iso(start)}/${iso(start + bucket)}` }),
    };
  });
}

export const total = (counts) => Object.values(counts).reduce((sum, each) => sum + each, 0);

export function runsChart(buckets) {
  const top = roundTop(Math.max(...buckets.map((bucket) => total(bucket.counts))));
  const present = ({ counts }) => STATUSES.filter((name) => counts[name]);
  const marks = buckets.map((bucket, index) => {
    let height = 0;
    return present(bucket).map((name) =>
      bar(index, name, height, (height += Math.max(bucket.counts[name] / top, THINNEST))),
    );
  });
  const columns = buckets.map((bucket) => ({
    ...bucket,
    lines: [
      ...present(bucket).map((name) => [name, word(name), count(bucket.counts[name])]),
      [null, "All runs", count(total(bucket.counts))],
    ],
  }));
  return chart({ name: "Runs by status", columns, marks, top, format: brief });
}

export function runsLegend(buckets) {
  const seen = STATUSES.filter((name) => buckets.some((bucket) => bucket.counts[name]));
  return h(
    "div.legend",
    seen.map((name) => status(name)),
  );
}

export function latenessChart(buckets) {
  const late = ({ lateness_seconds: all }, name) => (all[name] == null ? null : all[name] * SECOND);
  const top = roundTimeTop(Math.max(...buckets.map((bucket) => late(bucket, "p99"))));
  const marks = Object.keys(PERCENTILES)
    .reverse()
    .map((name) => {
      const values = buckets.map((bucket) => late(bucket, name));
      // The line breaks where no run started, and "h0" makes a lone point a dot.
      const step = (value, at) =>
        value === null
          ? ""
          : `${values[at - 1] == null ? "M" : "L"}${at + 0.5} ${1 - value / top}h0`;
      return svg("path.line", { d: values.map(step).join(""), "data-status": name });
    });
  const columns = buckets.map((bucket) => ({
    ...bucket,
    lines: Object.entries(PERCENTILES).map(([name, text]) => [
      name,
      text,
      duration(late(bucket, name)),
    ]),
  }));
  return chart({ name: "Lateness", columns, marks, top, format: duration });
}

export const latenessLegend = () =>
  h(
    "div.legend",
    Object.entries(PERCENTILES).map(([name, text]) => status(name, text)),
  );
