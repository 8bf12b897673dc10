// The question before an action. It belongs to its view, and goes when the user leaves that.

import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { singlePress } from "./actions.js";

const element = () => document.querySelector("dialog");

/**
 * `content(close)` is drawn below the question at each redraw. The promise gives the text that was
 * passed to `close`, or "" if the user pressed Escape.
 */
export async function openDialog(view, question, content) {
  const { promise, resolve } = Promise.withResolvers();
  const opened = { question, content, resolve };
  opened.close = (answer) => view.isCurrent && view.dialog === opened && element().close(answer);
  view.dialog = opened;
  await redraw();
  element()?.showModal();
  const answer = await promise;
  view.dialog = null;
  return answer;
}

/**
 * Whether the user agrees. `content()` says what will follow, and `yes` names the button that
 * agrees. The keyboard starts on the harmless answer.
 */
export async function confirmed(view, { question, content, yes, style = "primary" }) {
  const answer = await openDialog(view, question, (close) => [
    content(),
    h(
      "div.actions",
      h("button", { ...singlePress(() => close("no")), autofocus: true }, "Go back"),
      h("button", { ...singlePress(() => close("yes")), class: style }, yes),
    ),
  ]);
  return answer === "yes";
}

export function dialog(view) {
  // A dialog would cover the sign-in form.
  if (view.refusal) view.dialog?.resolve("");
  if (!view.dialog || view.refusal) return null;
  const { question, content, close, resolve } = view.dialog;
  return h(
    "dialog",
    { "aria-label": question, onclose: ({ target }) => resolve(target.returnValue) },
    h("h2", question),
    content(close),
  );
}
