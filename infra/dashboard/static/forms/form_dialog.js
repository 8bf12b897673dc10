// A short form in a dialog, for an action that takes a few values.

import { h } from "../core/dom.js";
import { openDialog } from "../parts/dialog.js";
import { openDraft } from "./draft.js";
import { form } from "./form.js";
import { group } from "./groups.js";

/**
 * `about` says what will follow, and `record` has the values that the `parts` start with. The other
 * options are those of `form`. Escape closes the dialog and keeps what was typed.
 */
export function formDialog(view, { question, about, parts, record, saved, ...options }) {
  const layout = group(parts, (content) => h("div.fields", content));
  return openDialog(view, question, (close) => [
    h("p", about),
    form(openDraft(view, `${view.tenant} ${question}`, layout, record), {
      ...options,
      back: () => close(""),
      saved(answer) {
        close("");
        saved(answer);
      },
    }),
  ]);
}
