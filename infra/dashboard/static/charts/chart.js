// The frame of every chart: axes, and a reading of the column under the pointer or the keyboard.
// Positions are percentages, so a chart fits any width without being measured or drawn again.

import { h, svg } from "../core/dom.js";

const GRID_STEPS = 4;
const LABELS = 6;

/** The least top for an axis that reaches `most` in steps of 1, 2 or 5 times a power of ten. */
export function roundTop(most, unit = 1) {
  const step = Math.max(most / unit / GRID_STEPS, 1);
  const power = 10 ** Math.floor(Math.log10(step));
  return [1, 2, 5, 10].find((each) => each * power >= step) * power * GRID_STEPS * unit;
}

/** The same for milliseconds, in round seconds, minutes or hours. */
export const roundTimeTop = (most) =>
  roundTop(most, [3_600_000, 60_000, 1000].find((unit) => most > 2 * unit) ?? 1);

/**
 * A column is `{key, label, title, lines, href}`, or null for a gap; a line is
 * `[status, name, value]`. `marks` are SVG elements in a space of one unit across for each column,
 * and 0 to 1 downwards.
 */
export function chart(view, { name, columns, marks, top, format }) {
  // The reading follows its column's key, since a refresh moves the columns along.
  const state = view.state(`chart ${name}`);
  const chosen = () => columns.findIndex((column) => column && column.key === state.key);
  const choose = (index) => (state.key = columns[index]?.key);
  const open = () => chosen() >= 0 && view.go(columns[chosen()].href);

  function onpointermove({ currentTarget, clientX }) {
    const box = currentTarget.getBoundingClientRect();
    choose(Math.floor(((clientX - box.left) / box.width) * columns.length));
  }

  function onkeydown({ key }) {
    const last = columns.findLastIndex(Boolean);
    const from = chosen() >= 0 ? chosen() : last + 1;
    const next = {
      ArrowLeft: Math.max(from - 1, 0),
      ArrowRight: Math.min(from + 1, last),
      Escape: -1,
    };
    if (key === "Enter") open();
    if (key in next) choose(next[key]);
  }

  const handlers = {
    onpointermove,
    // A finger cannot hover, so its tap only reads.
    onpointerup: (event) =>
      event.pointerType === "touch" ? onpointermove(event) : event.button === 0 && open(),
    onpointerleave: (event) => event.pointerType !== "touch" && choose(-1),
    onkeydown,
    onblur: () => choose(-1),
  };
  const label = `${name}. The arrow keys read each column, and Enter opens it.`;
  const across = (index) => `${(100 * index) / columns.length}%`;
  const space = { viewBox: `0 0 ${columns.length} 1`, preserveAspectRatio: "none" };
  const index = chosen();
  return h(
    "div.chart",
    { tabindex: 0, role: "group", "aria-label": label, ...handlers },
    svg(
      "svg",
      { "aria-hidden": "true" },
      index >= 0 && svg("rect.cursor", { x: across(index), width: across(1), height: "100%" }),
      grid(top, format),
      svg("svg", space, marks),
      axis(columns, across),
    ),
    h("div", { role: "status" }, index >= 0 && reading(columns, index, across)),
  );
}

/** It stands beside its column, on the side that has more room. */
function reading(columns, index, across) {
  const style =
    index < columns.length / 2
      ? { left: across(index + 1), right: "" }
      : { left: "", right: across(columns.length - index) };
  const line = ([status, label, value]) =>
    h("div", h(status ? "span.status" : "span", { "data-status": status }, label), h("b", value));
  const { title, lines } = columns[index];
  return h("div.reading", { style }, h("strong", title), lines.map(line));
}

/** A bar in the column `index`, between two shares of the height. */
export const bar = (index, status, from, to) =>
  svg("rect.bar", {
    x: index + 0.12,
    width: 0.76,
    y: 1 - to,
    height: to - from,
    "data-status": status,
  });

function grid(top, format) {
  return Array.from({ length: GRID_STEPS + 1 }, (_, step) => {
    const y = `${100 - (100 * step) / GRID_STEPS}%`;
    return [
      svg("line.grid", { x1: 0, x2: "100%", y1: y, y2: y }),
      svg(
        "text",
        { x: -8, y, dy: 4, "text-anchor": "end" },
        step ? format((top * step) / GRID_STEPS) : "0",
      ),
    ];
  });
}

function axis(columns, across) {
  const every = Math.ceil(columns.length / LABELS);
  const labelled = [...columns.entries()].filter(
    ([index, column]) => column && (column.round ?? index % every === 2),
  );
  return labelled.map(([index, { label }], place) =>
    svg(
      place % 2 ? "text.minor" : "text",
      { x: across(index + 0.5), y: "100%", dy: 18, "text-anchor": "middle" },
      label,
    ),
  );
}
