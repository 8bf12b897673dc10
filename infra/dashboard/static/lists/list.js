// A feed's items as a table. Its cells always update, but its rows hold still while they are in use.

import { h, hasSelection } from "../core/dom.js";
import { NOTHING } from "../core/words.js";
import { loaded } from "../parts/states.js";

const canHover = matchMedia("(hover: hover)");

/**
 * The feed's data has `items`, and `key(item)` names each one's row. A column is
 * `[name, cell(item), classes]`, and the class `wide` hides it on a phone. `name` is for screen
 * readers, and no other list of the page may have it.
 */
export function list(view, feed, { name, key, columns, whenEmpty }) {
  const drawn = view.state(`list ${name}`);
  const shown = columns.filter(Boolean);
  const head = ([title, , classes]) => h("th", { scope: "col", class: classes }, title);

  return loaded(view, feed, ({ items }) => {
    const latest = new Map(items.map((item) => [key(item), item]));
    const body = document.querySelector(`table[aria-label="${name}"] > tbody`);
    // Another filter or page is the user's own doing, and shows at once.
    const isRefresh = body && drawn.inputs === feed.answeredInputs;
    const rows = isRefresh ? steadyRows(body, drawn.rows, latest) : latest;
    Object.assign(drawn, { rows, inputs: feed.answeredInputs });
    feed.heldRows = [...latest.keys()].filter((id) => !rows.has(id)).length;
    if (!rows.size) return whenEmpty();

    const row = ([id, item]) =>
      h(
        "tr",
        { key: id, "data-key": id, class: !latest.has(id) && "departed" },
        shown.map(([, cell, classes]) => h("td", { class: classes }, cell(item) ?? NOTHING)),
      );
    return h(
      "div.scrolls",
      h(
        "table",
        { "aria-label": name },
        h("thead", h("tr", shown.map(head))),
        h("tbody", [...rows].map(row)),
      ),
    );
  });
}

/**
 * Under the pointer, no row comes, goes or moves. Otherwise only a row with the keyboard's focus
 * or a selection stays after it has left the data.
 */
function steadyRows(body, drawn, latest) {
  if (canHover.matches && body.matches(":hover")) {
    return new Map([...drawn].map(([id, item]) => [id, latest.get(id) ?? item]));
  }
  const rows = [...latest];
  for (const row of body.rows) {
    const id = row.dataset.key;
    if (!latest.has(id) && (row.querySelector(":focus-visible") || hasSelection(row))) {
      rows.splice(row.sectionRowIndex, 0, [id, drawn.get(id)]);
    }
  }
  return new Map(rows);
}
