// The question before an action. It belongs to its view, and goes when the user leaves that.

import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { singlePress } from "./actions.js";

const element = () => document.querySelector("dialog");

/**
 * Whether the user agrees. `content()` is drawn below the question at each redraw, and `yes` names
 * the button that agrees. The keyboard starts on the harmless answer.
 */
export async function confirmed(view, { question, content, yes, style = "primary" }) {
  const { promise, resolve } = Promise.withResolvers();
  view.dialog = { question, content, yes, style, resolve };
  await redraw();
  element()?.showModal();
  const agrees = await promise;
  view.dialog = null;
  return agrees;
}

export function dialog(view) {
  if (!view.dialog) return null;
  const { question, content, yes, style, resolve } = view.dialog;
  const answer = (value) => singlePress(() => element().close(value));
  return h(
    "dialog",
    { "aria-label": question, onclose: ({ target }) => resolve(target.returnValue === "yes") },
    h("h2", question),
    content(),
    h(
      "div.actions",
      h("button", { ...answer("no"), autofocus: true }, "Go back"),
      h("button", { ...answer("yes"), class: style }, yes),
    ),
  );
}
