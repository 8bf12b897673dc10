// The controls of a form. Each is an element with `read()`, which gives its value as the API takes
// it, or undefined when it is empty. Its `data-field` is the path that the API's errors name.

import { fill, h } from "../core/dom.js";

let made = 0;

function field(path, label, control, read, { hint, span } = {}) {
  control.id = `field-${++made}`;
  control.setAttribute("aria-describedby", `${control.id}-hint`);
  const element = h(
    "div.field",
    { "data-field": path, "data-span": span },
    h("label", { for: control.id }, label),
    control,
    h("div", { id: `${control.id}-hint` }, hint && h("small", hint)),
  );
  return Object.assign(element, { read });
}

export function text(
  path,
  label,
  value,
  { hint, span, ...attributes } = {},
  parse = (typed) => typed,
) {
  const input = h("input", { value, autocapitalize: "off", spellcheck: "false", ...attributes });
  const read = () => (input.value.trim() ? parse(input.value.trim()) : undefined);
  return field(path, label, input, read, { hint, span });
}

// What is not a number is sent as it was typed, for the API to say what is wrong with it.
const numeric = (typed) => (Number.isFinite(+typed) ? +typed : typed);

export const number = (path, label, value, options) =>
  text(path, label, value, { inputmode: "decimal", ...options }, numeric);

export const list = (path, label, values, options) =>
  text(path, label, values?.join(", "), options, (typed) =>
    typed
      .split(/\s*,\s*/)
      .filter(Boolean)
      .map(numeric),
  );

export function area(path, label, value, { hint, blank, ...attributes }) {
  const input = h("textarea", attributes, value);
  const read = () => (input.value.trim() ? input.value : blank);
  return field(path, label, input, read, { hint, span: "all" });
}

/** `options` maps each value to its name. The first stands if there is no value. */
export function choice(path, label, value, options) {
  const all = { ...(value && { [value]: value }), ...options };
  const names = [...new Set([...Object.keys(options), ...Object.keys(all)])];
  const select = h(
    "select",
    names.map((name) => h("option", { value: name, selected: name === value }, all[name])),
  );
  return field(path, label, select, () => select.value || undefined);
}

export function flag(path, label, value) {
  const input = h("input", { type: "checkbox", checked: Boolean(value) });
  const element = h(
    "div.field",
    { "data-field": path, "data-span": "all" },
    h("label.flag", input, label),
    h("div"),
  );
  return Object.assign(element, { read: () => input.checked });
}

/** Names with values, such as headers. */
export function pairs(path, noun, values = {}, hint) {
  const rows = h("div.pairs");
  function add(name = "", value = "") {
    const input = (part, typed) =>
      h("input", {
        value: typed,
        placeholder: part,
        "aria-label": `${noun} ${part}`,
        autocapitalize: "off",
      });
    const onclick = () => {
      row.remove();
      adder.focus();
    };
    const row = h(
      "div",
      input("name", name),
      input("value", value),
      h(
        "button",
        { type: "button", onclick, "aria-label": `Remove ${noun} ${name}`, title: "Remove" },
        "×",
      ),
    );
    return rows.appendChild(row);
  }
  const adder = h(
    "button.plain",
    { type: "button", onclick: () => add().firstChild.focus() },
    `Add a ${noun.toLowerCase()}`,
  );
  for (const pair of Object.entries(values)) add(...pair);
  const element = h(
    "div.field",
    { "data-field": path, "data-span": "all" },
    h("span", `${noun}s`),
    rows,
    adder,
    h("div", hint && h("small", hint)),
  );
  const typed = () =>
    [...rows.children].map(({ children: [name, value] }) => [name.value, value.value]);
  return Object.assign(element, {
    read: () => Object.fromEntries(typed().filter((pair) => pair.join(""))),
  });
}

/** Controls that read as one object, by their keys. Those under a key that starts with "_" are merged in. */
export function group(controls, element = h("div.group", Object.values(controls))) {
  const read = () => {
    const entries = Object.entries(controls).flatMap(([key, control]) =>
      key.startsWith("_") ? Object.entries(control.read() ?? {}) : [[key, control.read()]],
    );
    const given = entries.filter(([, value]) => value !== undefined);
    return given.length ? Object.fromEntries(given) : undefined;
  };
  return Object.assign(element, { read });
}

/** Shows and reads the one of `groups` that `chooser` names. The others keep what was typed. */
export function variants(chooser, groups) {
  const element = h("div.group");
  const show = () => fill(element, groups[chooser.read()]);
  chooser.addEventListener("input", show);
  show();
  return Object.assign(element, { read: () => groups[chooser.read()]?.read() });
}
