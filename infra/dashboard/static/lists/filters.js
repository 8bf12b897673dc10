// A list's filters. Their values live in the address. What cannot be understood there is left out
// of the query and named, so that no filter is dropped silently.
//
// A filter is `{name, draw(view, text), read(text)}`, where `text` is its value in the address.
// `read` gives `{parameters, words}` for the API and for people, or a `fault`, or both.

import { h } from "../core/dom.js";
import { afterTyping } from "../core/redraw.js";
import { word } from "../core/words.js";
import { FIRST_PAGE } from "./paged.js";

const NOT_FILTERS = [...Object.keys(FIRST_PAGE), "tab"];

/** What the address selects: the API's `parameters`, the filters in `words`, and the `faults`. */
export function selection(view, filters) {
  const readings = given(view).map(([name, text]) => {
    const filter = filters.find((each) => each.name === name);
    return filter?.read(text) ?? { fault: `“${name}=${text}” is not a filter of this list.` };
  });
  const all = (part) => readings.map((reading) => reading[part]).filter(Boolean);
  return {
    parameters: Object.assign({}, ...all("parameters")),
    words: all("words"),
    faults: all("fault"),
  };
}

const given = (view) =>
  Object.entries(view.query)
    .map(([name, text]) => [name, String(text).trim()])
    .filter(([name, text]) => text && !NOT_FILTERS.includes(name));

export const setFilter = (view, name, text) => view.setQuery({ ...FIRST_PAGE, [name]: text });

export function filterBar(view, filters) {
  const { faults } = selection(view, filters);
  const clear = () => given(view).forEach(([name]) => setFilter(view, name, ""));
  return h(
    "div.filters",
    { role: "search" },
    filters.map((filter) => filter.draw(view, view.query[filter.name] ?? "")),
    given(view).length > 0 && h("button.plain", { onclick: clear }, "Clear the filters"),
    h(
      "small.left-out",
      { role: "status" },
      faults.length > 0 && `Left out of the search: ${faults.join(" ")}`,
    ),
  );
}

/** The handlers of a box whose text goes into the address when typing pauses or ends. */
export function typedInto(view, name, textOf = (input) => input.value) {
  function onchange({ target }) {
    const text = textOf(target);
    if (text !== (view.query[name] ?? "")) setFilter(view, name, text);
  }
  return { onchange, oninput: ({ target }) => afterTyping(target, () => onchange({ target })) };
}

export const textFilter = (name, label, placeholder, read) => ({
  name,
  read,
  draw: (view, text) =>
    h("input", {
      type: "search",
      value: text,
      "aria-label": label,
      placeholder,
      autocapitalize: "off",
      ...typedInto(view, name),
    }),
});

/** An option is `[value, name]`. A value that is not among them is shown as it is. */
export function select(label, value, options, choose) {
  const all = new Map(options).has(value) ? options : [...options, [value, `“${value}”`]];
  return h(
    "select",
    { value, "aria-label": label, onchange: ({ target }) => choose(target.value) },
    all.map(([value, text]) => h("option", { key: value, value }, text)),
  );
}

/** `options` maps each value to its name, and `toApi` gives the API's form of a value. */
export const choiceFilter = (name, options, toApi = (value) => value) => ({
  name,
  read: (text) =>
    Object.hasOwn(options, text)
      ? { parameters: { [name]: toApi(text) }, words: `${word(name)}: ${options[text]}` }
      : { fault: `“${text}” is not a ${name}.` },
  draw: (view, text) =>
    select(word(name), text, Object.entries({ "": `Any ${name}`, ...options }), (value) =>
      setFilter(view, name, value),
    ),
});

/** The options for values that read well as they are. */
export const named = (values) => Object.fromEntries(values.map((value) => [value, word(value)]));
