// The button that deletes something of the view's tenant, after a question.

import { command } from "../core/api.js";
import { h } from "../core/dom.js";
import { action } from "./actions.js";
import { confirmed } from "./dialog.js";

/** `path` is the API's, and `deleted()` is called afterwards. */
export function deleteButton(view, { noun, name, path, consequence, deleted }) {
  async function act(key) {
    const agrees = await confirmed(view, {
      question: `Delete ${name} of the tenant ${view.tenant}?`,
      content: () => h("p", consequence),
      yes: `Delete the ${noun}`,
      style: "danger",
    });
    if (!agrees) return;
    await command("DELETE", path, { key });
    deleted();
  }
  return action(view, { name: "delete", label: "Delete", act, style: "bad" });
}
