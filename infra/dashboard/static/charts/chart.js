// The frame of every chart: axes, and a reading of the column under the pointer or the keyboard.
// Positions are percentages, so a chart fits any width without being measured or drawn again.

import { go } from "../core/address.js";
import { fill, h, svg } from "../core/dom.js";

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
 * A column is `{label, title, lines, href}`, or null for a gap; a line is `[status, name, value]`.
 * `marks` are SVG elements in a space of one unit across for each column, and 0 to 1 downwards.
 */
export function chart({ name, columns, marks, top, format }) {
  const across = (index) => `${(100 * index) / columns.length}%`;
  const cursor = svg("rect.cursor", { width: across(1), height: "100%", visibility: "hidden" });
  const reading = h("div.reading", { hidden: true, role: "status" });
  const space = { viewBox: `0 0 ${columns.length} 1`, preserveAspectRatio: "none" };
  const plot = svg(
    "svg",
    { "aria-hidden": "true" },
    cursor,
    grid(top, format),
    svg("svg", space, marks),
    axis(columns, across),
  );
  let chosen = null;

  function choose(index) {
    const column = columns[index];
    chosen = column ? index : null;
    reading.hidden = !column;
    cursor.setAttribute("visibility", column ? "visible" : "hidden");
    if (!column) return;
    cursor.setAttribute("x", across(index));
    const onLeft = index < columns.length / 2;
    reading.style.left = onLeft ? across(index + 1) : "";
    reading.style.right = onLeft ? "" : across(columns.length - index);
    const line = ([status, label, value]) =>
      h("div", h(status ? "span.status" : "span", { "data-status": status }, label), h("b", value));
    fill(reading, h("strong", column.title), column.lines.map(line));
  }

  function onpointermove(event) {
    const box = plot.getBoundingClientRect();
    choose(Math.floor(((event.clientX - box.left) / box.width) * columns.length));
  }

  function onkeydown(event) {
    const last = columns.findLastIndex(Boolean);
    const from = chosen ?? last + 1;
    const next = {
      ArrowLeft: Math.max(from - 1, 0),
      ArrowRight: Math.min(from + 1, last),
      Escape: -1,
    };
    if (event.key === "Enter") open();
    if (event.key in next) choose(next[event.key]);
  }

  const open = () => chosen !== null && go(columns[chosen].href);
  // A finger cannot hover, so its tap only reads.
  const onpointerup = (event) =>
    event.pointerType === "touch" ? onpointermove(event) : event.button === 0 && open();
  const onpointerleave = (event) => event.pointerType !== "touch" && choose(-1);
  const label = `${name}. The arrow keys read each column, and Enter opens it.`;
  const handlers = {
    onpointermove,
    onpointerup,
    onpointerleave,
    onkeydown,
    onblur: () => choose(-1),
  };
  return h(
    "div.chart",
    { tabindex: 0, role: "group", "aria-label": label, ...handlers },
    plot,
    reading,
  );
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
