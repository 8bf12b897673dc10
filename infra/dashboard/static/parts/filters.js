// A row of filters. It keeps `query` and the address in step with what is chosen.

import { remember } from "../core/address.js";
import { debounced, h } from "../core/dom.js";
import { word } from "../core/words.js";

export function filters(query, controls, changed) {
  const shown = controls.filter(Boolean);
  const reload = debounced(() => form.isConnected && changed());
  const form = h(
    "form.filters",
    { role: "search", oninput, onsubmit: (e) => e.preventDefault() },
    shown,
  );
  for (const control of shown) control.value = query[control.name] ?? "";
  function oninput({ target }) {
    query[target.name] = target.value.trim();
    remember(query);
    reload();
  }
  return form;
}

export const textFilter = (name, label, placeholder = label) =>
  h("input", { type: "search", name, "aria-label": label, placeholder, autocapitalize: "off" });

export const labelFilter = () => textFilter("label", "Label", "Label:value");

/** `options` maps each value to its name; "" is for no filter. */
export const choiceFilter = (name, label, options) =>
  h(
    "select",
    { name, "aria-label": label },
    Object.entries(options).map(([value, text]) => h("option", { value }, text)),
  );

export const wordFilter = (name, words) =>
  choiceFilter(name, word(name), {
    "": `Any ${name}`,
    ...Object.fromEntries(words.map((each) => [each, word(each)])),
  });
