// Buttons that change something, the question before and the word after.

import { fill, h } from "../core/dom.js";
import { capital } from "../core/words.js";

let noticeTimer;

/** A refusal stays until it is dismissed. */
export function notify(content, refused = false) {
  const notice = document.getElementById("notice");
  const dismiss = () => fill(notice);
  const button = h("button.plain", { onclick: dismiss }, "Dismiss");
  fill(notice, h(refused ? "div.refused" : "div", h("span", content), button));
  clearTimeout(noticeTimer);
  if (!refused) noticeTimer = setTimeout(dismiss, 6000);
}

/** A button that takes no second press while `act` is under way. */
export function action(label, act, style) {
  const button = h("button", { type: "button", class: style, onclick }, label);
  async function onclick() {
    // Not `disabled`, which would drop the keyboard's focus.
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    try {
      await act();
    } catch (problem) {
      notify(`${problem.title ?? "That failed"}. ${capital(problem.message)}`, true);
    } finally {
      button.ariaDisabled = null;
    }
  }
  return button;
}

/** Whether the user agrees. The keyboard starts on the harmless answer. */
export function confirmed(question, consequence, yes, style = "primary") {
  const dialog = h(
    "dialog",
    { "aria-label": question },
    h("h2", question),
    h("p", consequence),
    h(
      "div.actions",
      h("button", { onclick: () => dialog.close(), autofocus: true }, "Go back"),
      h("button", { onclick: () => dialog.close("yes"), class: style }, yes),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}
