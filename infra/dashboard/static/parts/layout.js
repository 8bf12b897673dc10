// The pieces that pages are laid out with.

import { h } from "../core/dom.js";

export const link = (href, ...text) => h("a", { href }, ...text);

/** Also names the browser's tab. */
export function heading(title, { trail = [], beside, actions, about } = {}) {
  const tabTitle = `${title} · Tickwell`;
  if (document.title !== tabTitle) document.title = tabTitle;
  return h(
    "div.heading",
    h(
      "div",
      trail.length > 0 && h("nav.trail", { "aria-label": "Above this page" }, trail),
      h("div.title", h("h1", title), beside),
      about && h("p.muted", about),
    ),
    actions && h("div.actions", actions),
  );
}

export const panel = (title, content, aside) =>
  h("section.panel", { "aria-label": title }, h("div.panel-head", h("h2", title), aside), content);

/** Pairs of a name and a value. Those with no value are left out. */
export function facts(pairs) {
  const known = pairs.filter(([, value]) => value || value === 0);
  return h(
    "dl",
    known.map(([name, value]) => h("div", { key: name }, h("dt", name), h("dd", value))),
  );
}

/** Links to the variants of one view, from a map of key to name. */
export function choices(label, names, chosen, addressOf, style = "segments") {
  const choice = ([key, name]) =>
    h("a", { href: addressOf(key), "aria-current": key === chosen && "page" }, name);
  return h(`nav.${style}`, { "aria-label": label }, Object.entries(names).map(choice));
}

export const source = (label, text) => h("pre", { tabindex: 0, "aria-label": label }, text);
