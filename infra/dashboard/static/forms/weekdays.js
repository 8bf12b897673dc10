// Boxes to tick days of the week.

import { h } from "../core/dom.js";
import { WEEKDAYS } from "../core/words.js";
import { faultsOf } from "./faults.js";
import { commaSeparated, field, notes, valueAt } from "./fields.js";

/** `chosen` lists keys of WEEKDAYS. `choose` gets the new list, in the order of the week. */
export function weekdayBoxes(label, chosen, choose, below) {
  const toggle = (day) =>
    choose(Object.keys(WEEKDAYS).filter((each) => chosen.includes(each) !== (each === day)));
  const box = ([day, name]) =>
    h(
      "label.flag",
      h("input", {
        type: "checkbox",
        "aria-label": name,
        checked: chosen.includes(day),
        oninput: () => toggle(day),
      }),
      name.slice(0, 3),
    );
  return h(
    "div.field",
    { role: "group", "aria-label": label, "data-span": "all" },
    h("span", label),
    h("div.weekdays", Object.entries(WEEKDAYS).map(box)),
    below,
  );
}

export function weekdays(path, label) {
  const self = field({
    path,
    label,
    stored: (record) => valueAt(record, path)?.join(", ") ?? "",
    parse: commaSeparated,
    draw: (draft) =>
      weekdayBoxes(
        label,
        commaSeparated(draft.value(self)),
        (days) => draft.edit(self, days.join(", ")),
        notes(null, faultsOf(draft, self)),
      ),
  });
  return self;
}
