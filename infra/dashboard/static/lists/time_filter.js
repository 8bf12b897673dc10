// The filter by the time for which runs were scheduled. Its value is a span up to now, such as
// `24h`, or a range `start/end` of which either end may be empty.

import { h } from "../core/dom.js";
import { DAY, HOUR, boxValue, fromBoxValue, iso, now } from "../core/times.js";
import { dateAndTime } from "../core/words.js";
import { select, setFilter, typedInto } from "./filters.js";

const NAME = "when";
const RANGE = "range";

export const SPANS = {
  "1h": { length: HOUR, name: "1 hour" },
  "24h": { length: DAY, name: "24 hours" },
  "7d": { length: 7 * DAY, name: "7 days" },
  "30d": { length: 30 * DAY, name: "30 days" },
};

/** Such as "last hour" and "last 7 days". */
export const lastSpan = (span) => `last ${SPANS[span].name.replace(/^1 /, "")}`;
export const spanStart = (span) => now() - SPANS[span].length;

export const timeFilter = { name: NAME, read, draw };

function read(text) {
  if (Object.hasOwn(SPANS, text)) {
    const words = `Scheduled in the ${lastSpan(text)}`;
    return { parameters: { from: iso(spanStart(text)) }, words };
  }
  const ends = endsOf(text);
  if (!ends) return { fault: `“${text}” is not a time range.` };
  const [from, to] = ends;
  if (from && to && to < from) return { fault: "the time range, which ends before it starts." };
  const words = [from && ` from ${dateAndTime(from)}`, to && ` until ${dateAndTime(to)}`].join("");
  return {
    parameters: { ...(from && { from }), ...(to && { to }) },
    words: words && `Scheduled${words}`,
  };
}

/** The two ends of a range as the API takes them, or null if the text is not a range. */
function endsOf(text) {
  const ends = text.split("/");
  const isEnd = (end) => !end || (/^\d{4}-\d\d-\d\d/.test(end) && !isNaN(Date.parse(end)));
  return ends.length === 2 && ends.every(isEnd) ? ends.map((end) => end && iso(end)) : null;
}

function draw(view, text) {
  const ends = endsOf(text);
  const options = {
    "": "Any time",
    ...Object.fromEntries(Object.keys(SPANS).map((span) => [span, `In the ${lastSpan(span)}`])),
    [RANGE]: "Between two times",
  };
  const choose = (value) => setFilter(view, NAME, value === RANGE ? "/" : value);
  return [
    select("Scheduled", ends ? RANGE : text, Object.entries(options), choose),
    ends && ["From", "Until"].map((label, index) => endBox(view, label, ends, index)),
  ];
}

function endBox(view, label, ends, index) {
  // While a year is half typed the box is invalid, and the range stays as it is.
  const textOf = ({ value, validity }) => {
    const end = validity.valid && value && fromBoxValue(value);
    return (validity.valid ? ends.with(index, end) : ends).join("/");
  };
  const input = h("input", {
    type: "datetime-local",
    min: "1970-01-02T00:00",
    max: "9998-12-31T00:00",
    value: ends[index] && boxValue(ends[index]),
    ...typedInto(view, NAME, textOf),
  });
  return h("label.time", label, input);
}
