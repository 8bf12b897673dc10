// Charts of /stats: runs by status, and how late they started.

import { address } from "../core/address.js";
import { of, query } from "../core/api.js";
import { h, svg } from "../core/dom.js";
import { DAY, HOUR, MINUTE, SECOND, iso, wallClock } from "../core/times.js";
import { brief, count, duration, word } from "../core/words.js";
import { SPANS, spanStart } from "../lists/time_filter.js";
import { status } from "../parts/values.js";
import { OWN, STATUSES } from "../runs/run_filters.js";
import { bar, chart, roundTimeTop, roundTop } from "./chart.js";

/** For each span, the length of a bucket, and how many buckets there are to a label on the axis. */
const COLUMNS = {
  "1h": { bucket: MINUTE, labelled: 10 },
  "24h": { bucket: 30 * MINUTE, labelled: 8 },
  "7d": { bucket: 3 * HOUR, labelled: 8 },
  "30d": { bucket: 12 * HOUR, labelled: 10 },
};

const PERCENTILES = { p50: "Median", p90: "90th", p99: "99th" };
// So that a few failures among thousands of runs still show.
const THINNEST = 0.012;

const loadStatistics = (tenant, from, bucket, filter) =>
  query(`${of(tenant)}/stats`, { from: iso(from), bucket_seconds: bucket / SECOND, ...filter });

/** The span in as few buckets as can be, since percentiles do not add up. That is one or two. */
export const loadWhole = (tenant, span, filter) =>
  loadStatistics(tenant, spanStart(span), 366 * DAY, filter);

/** Every bucket of the span, the empty ones too. The first is cut off where the span starts. */
export async function loadBuckets(tenant, span) {
  const [{ bucket, labelled }, { length }, earliest] = [
    COLUMNS[span],
    SPANS[span],
    spanStart(span),
  ];
  const { items } = await loadStatistics(tenant, earliest, bucket);
  const found = new Map(items.map((item) => [item.start, item]));
  return Array.from({ length: length / bucket + 1 }, (_, index) => {
    const key = (Math.floor(earliest / bucket) + index) * bucket;
    const [start, end] = [Math.max(key, earliest), key + bucket];
    const [from, to] = [wallClock(start), wallClock(end)];
    const [date, clock] = [`${from.day} ${from.month}`, `${from.hour}:${from.minute}`];
    return {
      counts: {},
      lateness_seconds: {},
      ...found.get(iso(key)),
      key,
      label: length > DAY ? date : clock,
      round: index > 0 && (key / bucket) % labelled === 0,
      title: `${date}, ${clock} to ${to.hour}:${to.minute}`,
      href: address(tenant, "/runs", { when: `${iso(start)}/${iso(end)}`, trigger: OWN }),
    };
  });
}

export const total = (counts) => Object.values(counts).reduce((sum, each) => sum + each, 0);
export const countOf = (status, buckets) => total(buckets.map((bucket) => bucket.counts[status]));

export function runsChart(view, buckets) {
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
  return chart(view, { name: "Runs by status", columns, marks, top, format: brief });
}

export function runsLegend(buckets) {
  const seen = STATUSES.filter((name) => buckets.some((bucket) => bucket.counts[name]));
  return h(
    "div.legend",
    seen.map((name) => status(name)),
  );
}

export function latenessChart(view, buckets) {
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
  return chart(view, { name: "Lateness", columns, marks, top, format: duration });
}

export const latenessLegend = () =>
  h(
    "div.legend",
    Object.entries(PERCENTILES).map(([name, text]) => status(name, text)),
  );
