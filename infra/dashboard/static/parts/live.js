// A part of a page that loads its own data and keeps it fresh for as long as it is on the page.

import { fill, h } from "../core/dom.js";
import { SECOND } from "../core/times.js";
import { failure, loading } from "./states.js";

const SHORTEST_WAIT = 4 * SECOND;
const LONGEST_WAIT = 120 * SECOND;
// A slow query is asked less often, so that open dashboards cannot keep ClickHouse busy.
const WAIT_PER_LOAD_TIME = 10;
const FOCUSABLE = "a, button, [tabindex]";

/** An element with `refresh()`, which loads it anew at once. With `once`, nothing else does. */
export function live(load, render, { once = false } = {}) {
  const element = h("div.live", loading());
  let timer, drawn;
  let latest = 0;

  async function update(inBackground) {
    clearTimeout(timer);
    const [turn, startedAt] = [++latest, performance.now()];
    let wait = SHORTEST_WAIT;
    try {
      const data = await load();
      if (turn !== latest || !element.isConnected) return;
      const text = JSON.stringify(data, (key, value) => (key === "as_of" ? undefined : value));
      if (!inBackground || (text !== drawn && !inUse(element))) {
        swap(element, render(data));
        drawn = text;
      }
      element.querySelector(":scope > .stale")?.remove();
      if (once) return;
      wait = Math.max(wait, WAIT_PER_LOAD_TIME * (performance.now() - startedAt));
    } catch (problem) {
      if (turn !== latest || !element.isConnected) return;
      const passing = problem.status === 0 || problem.status >= 500;
      if (inBackground && drawn && passing) {
        element.querySelector(":scope > .stale")?.remove();
        element.prepend(h("p.stale", `${problem.title}. This is the last that was loaded.`));
      } else {
        swap(element, failure(problem, element.refresh));
        drawn = null;
      }
      if (!passing) return;
    }
    // The first answer may have been slow only for the sake of `fresh`.
    timer = setTimeout(tick, inBackground ? Math.min(wait, LONGEST_WAIT) : SHORTEST_WAIT);
  }

  function tick() {
    if (!element.isConnected) return;
    if (document.hidden) timer = setTimeout(tick, SECOND);
    else update(true);
  }

  element.refresh = () => update(false);
  element.refresh();
  return element;
}

/** Drawing anew would lose a click, a selection or a chart's reading. */
function inUse(element) {
  const selection = getSelection();
  return (
    element.matches(":active") ||
    element.querySelector(".reading:not([hidden])") ||
    (!selection.isCollapsed && element.contains(selection.anchorNode))
  );
}

/** Keeps the keyboard on the same link, or else at the same place, and tables scrolled. */
function swap(element, content) {
  const focused = document.activeElement;
  const place = [...element.querySelectorAll(FOCUSABLE)].indexOf(focused);
  const scrolled = [...element.querySelectorAll(".scrolls")].map((each) => each.scrollLeft);
  fill(element, content);
  element.querySelectorAll(".scrolls").forEach((each, at) => (each.scrollLeft = scrolled[at] ?? 0));
  if (place < 0) return;
  const candidates = [...element.querySelectorAll(FOCUSABLE)];
  const same = (each) => focused.href && each?.href === focused.href;
  const next = [candidates[place], ...candidates].find(same) ?? candidates[place];
  (next ?? candidates.at(-1))?.focus({ preventScroll: true });
}
