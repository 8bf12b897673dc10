// A list of the API, a page at a time. The address holds the page's `cursor` and its number.

import { query } from "../core/api.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { redraw } from "../core/redraw.js";
import { list } from "./list.js";

export const FIRST_PAGE = { cursor: "", page: "" };

/**
 * Lists `path`. `parameters()` gives the API's query at each load, and may depend on the address
 * and the clock. `ask` makes the request. The other options are those of `list`. A page can have
 * one such list.
 */
export function pagedList(view, { path, parameters, ask = query, ...table }) {
  const { cursor } = view.query;
  const load = () => ask(path, { ...parameters?.(), cursor });
  const feed = live(view, table.name, load, { inputs: view.query });
  if (cursor && feed.isAnswered && feed.data?.items.length === 0) view.setQuery(previous(view));
  return [list(view, feed, table), pager(view, feed)];
}

function pager(view, feed) {
  const state = view.state("pager", () => ({ turning: Promise.resolve() }));
  const [hasPrevious, hasNext] = [view.query.cursor, feed.data?.next_cursor].map(Boolean);
  // The pager is not taken away from under the keyboard or the pointer.
  const isInUse = document.querySelector(".pager:is(:focus-within, :hover)");
  if (!hasPrevious && !hasNext && !isInUse) return null;

  /** Each press waits for the page of the press before it, since it needs that page's cursor. */
  function turn(destination) {
    state.turning = state.turning.then(async () => {
      if (!feed.isAnswered) await feed.loading;
      view.setQuery(destination(view, feed));
      await redraw();
    });
  }

  // Not `disabled`, which would drop the keyboard's focus.
  const button = (label, isPossible, destination) =>
    h(
      "button",
      { "aria-disabled": !isPossible && "true", onclick: () => turn(destination) },
      label,
    );
  return h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span.muted", `Page ${pageNumber(view)}`),
    button("First", hasPrevious, () => FIRST_PAGE),
    button("Previous", hasPrevious, previous),
    button("Next", hasNext, next),
  );
}

const pageNumber = ({ query }) => (query.cursor ? Number(query.page) || 2 : 1);

// The API's cursors only lead forward, so the tab notes which page led to each.
const storageKey = ({ tenant, path }, cursor) => `tickwell.before ${tenant}${path} ${cursor}`;

function next(view, feed) {
  const cursor = feed.data?.next_cursor;
  if (!cursor) return {};
  const { cursor: present = "", page = "" } = view.query;
  sessionStorage.setItem(storageKey(view, cursor), JSON.stringify({ cursor: present, page }));
  return { cursor, page: pageNumber(view) + 1 };
}

/** In a tab that did not come through the page before, this is the first page. */
const previous = (view) =>
  JSON.parse(sessionStorage.getItem(storageKey(view, view.query.cursor))) ?? FIRST_PAGE;
