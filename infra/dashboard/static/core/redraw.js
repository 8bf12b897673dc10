// When the page is drawn. Whatever changes some state asks for a redraw, and touches no element.

import { SECOND } from "./times.js";

const TYPING_PAUSE_MS = 200;

let draw, pending;

/** Draws now, and each second while the tab is visible, so that ages and data stay current. */
export function keepDrawing(drawPage) {
  draw = drawPage;
  const tick = () => document.hidden || redraw();
  setInterval(tick, SECOND);
  document.addEventListener("visibilitychange", tick);
  addEventListener("hashchange", redraw);
  redraw();
}

/** Calls that come together share one drawing. The promise resolves once it is on the page. */
export function redraw() {
  pending ??= Promise.resolve().then(() => {
    pending = null;
    draw();
  });
  return pending;
}

const typingTimers = new WeakMap();

/** Calls `action` once no other has been asked for with the same `owner` for a moment. */
export function afterTyping(owner, action) {
  clearTimeout(typingTimers.get(owner));
  typingTimers.set(owner, setTimeout(action, TYPING_PAUSE_MS));
}
