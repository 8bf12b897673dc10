// Buttons that change something.

import { Problem, newIdempotencyKey } from "../core/api.js";
import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { notify } from "../frame/notices.js";
import { explanation } from "./states.js";

// A double tap or a double Enter counts as one press, however quick the first answer is.
const LEAST_BUSY_MS = 500;

/**
 * A button that takes no second press while `act(key)` is under way. The view keeps that state
 * under `name`, with an idempotency key that stays the same until the API has answered.
 * A button that `isDone` stays in place and keeps the focus, but takes no press.
 */
export function action(view, { name, label, act, style, isDone = false }) {
  const state = view.state(`action ${name}`, () => ({ key: newIdempotencyKey(), isBusy: false }));

  async function press() {
    if (state.isBusy || isDone) return;
    state.isBusy = true;
    const leastTime = new Promise((resolve) => setTimeout(resolve, LEAST_BUSY_MS));
    try {
      await act(state.key);
      state.key = newIdempotencyKey();
    } catch (problem) {
      if (!problem.isPassing) state.key = newIdempotencyKey();
      report(view, problem);
    }
    redraw();
    await leastTime;
    state.isBusy = false;
  }

  // Not `disabled`, which would drop the keyboard's focus.
  const disabled = (state.isBusy || isDone) && "true";
  const attributes = { key: name, type: "button", class: style, "aria-disabled": disabled };
  return h("button", { ...attributes, ...singlePress(press) }, label);
}

/** A button's handlers, which ignore the second click of a double click and a key held down. */
export const singlePress = (press) => ({
  onclick: (event) => (event.detail > 1 ? event.preventDefault() : press?.()),
  onkeydown: (event) => event.repeat && event.key === "Enter" && event.preventDefault(),
});

function report(view, problem) {
  if (!(problem instanceof Problem)) console.error(problem);
  if (problem.status === 401) view.refusal = problem;
  const doubt =
    problem.isPassing && " It may have been done all the same. It is safe to try again.";
  notify(view, [explanation(problem), doubt], { refused: true });
}
