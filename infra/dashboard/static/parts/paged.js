// A live list, a page at a time.

import { query } from "../core/api.js";
import { h } from "../core/dom.js";
import { live } from "./live.js";

/** `parameters()` is read at each load. `restart()` goes back to the first page. */
export function paged(path, parameters, render, whenEmpty) {
  let cursors = [];
  const list = live(
    () => query(path, { ...parameters(), cursor: cursors.at(-1) }),
    (page) => [page.items.length ? render(page.items) : whenEmpty(), pager(page.next_cursor)],
  );

  function pager(next) {
    const turn = (label, to) => h("button", { disabled: !to, onclick: () => open(to) }, label);
    const [first, before] = [cursors.length === 0, cursors.slice(0, -1)];
    if (first && !next) return null;
    return h(
      "div.pager",
      h("span.muted", `Page ${cursors.length + 1}`),
      turn("Previous", !first && before),
      turn("Next", next && [...cursors, next]),
    );
  }

  async function open(to) {
    cursors = to;
    await list.refresh();
    if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
  }

  list.restart = () => open([]);
  return list;
}
