// The fields of a form. They hold no state: each draws, and changes, its value in a draft.
//
// A form is a tree of parts. A part has `draw(draft)`, the `fields(draft)` that it shows, and
// `everyField` that it can show. A field is a part with:
//
// - `path`: where its value is in the record and in the request, and what the API's errors call it
// - `stored(record)`: what its control holds before any edit
// - `parse(value, draft)`: its value as the API takes it, or undefined to leave it out
// - `check(value, draft)`, optionally: a list of `{message}` for what the API need not be asked

import { h } from "../core/dom.js";
import { faultsOf } from "./faults.js";

export const valueAt = (record, path) =>
  path.split(".").reduce((parent, name) => parent?.[name], record);

/** Makes a part of a field. `control(draft, attributes)` draws its input. */
export function field(own) {
  const self = {
    stored: (record) => String(valueAt(record, own.path) ?? ""),
    parse: (value) => value,
    draw: (draft) => labelled(self, draft),
    fields: () => [self],
    ...own,
  };
  self.everyField = [self];
  return self;
}

function labelled(field, draft) {
  const id = `field-${field.path}`;
  const faults = faultsOf(draft, field);
  const control = field.control(draft, {
    id,
    "aria-describedby": `${id}-notes`,
    "aria-invalid": faults.length > 0 && "true",
    value: draft.value(field),
    oninput: ({ target }) => draft.edit(field, target.value),
  });
  return h(
    "div.field",
    { key: id, "data-span": field.span },
    h("label", { for: id }, field.label),
    control,
    notes(`${id}-notes`, faults, overriddenNote(field, draft), field.hint),
  );
}

function overriddenNote(field, draft) {
  if (!draft.overridden.has(field.path) || !draft.edits.has(field.path)) return null;
  const theirs = draft.overridden.get(field.path);
  const shown = theirs ? `“${(field.options?.[theirs] ?? theirs).slice(0, 200)}”` : "nothing";
  return `The newer version has ${shown} here. Saving replaces that.`;
}

/** What stands below a control. */
export const notes = (id, faults, warning, hint) =>
  h(
    "div.notes",
    { id },
    faults.map(({ message }) => h("small.fault", message)),
    warning && h("small.overridden", warning),
    hint && h("small", hint),
  );

/**
 * `convert` gives the API's form of a text that is not empty, and `fault(text)` what is wrong with
 * it, if anything. `input` holds further attributes of the control.
 */
export function text(path, label, options = {}) {
  const { convert = (typed) => typed, required, fault, input, ...own } = options;
  return field({
    path,
    label,
    control: (_, attributes) =>
      h("input", { autocapitalize: "off", spellcheck: "false", required, ...input, ...attributes }),
    parse: (typed) => (typed.trim() ? convert(typed.trim()) : undefined),
    check(typed) {
      const message = typed.trim() ? fault?.(typed.trim()) : required && "Fill this in.";
      return message ? [{ message }] : [];
    },
    ...own,
  });
}

// What is not a number is sent as it was typed, for the API to say what is wrong with it.
const numeric = (typed) => (Number.isFinite(+typed) ? +typed : typed);

export const number = (path, label, { input, ...options } = {}) =>
  text(path, label, { convert: numeric, input: { inputmode: "decimal", ...input }, ...options });

export const commaSeparated = (typed) => typed.split(/\s*,\s*/).filter(Boolean);

export const numbers = (path, label, options) =>
  text(path, label, {
    stored: (record) => valueAt(record, path)?.join(", ") ?? "",
    convert: (typed) => commaSeparated(typed).map(numeric),
    ...options,
  });

/** Text of several lines, which is sent as it is typed. */
export const area = (path, label, { input, ...own }) =>
  field({
    path,
    label,
    span: "all",
    control: (_, attributes) => h("textarea", { ...input, ...attributes }),
    parse: (typed) => (typed.trim() ? typed : undefined),
    ...own,
  });

/** `options` maps each value to its name. The first stands if the record has no value. */
export const choice = (path, label, options, own) =>
  field({
    path,
    label,
    options,
    stored: (record) => valueAt(record, path) ?? Object.keys(options)[0],
    parse: (value) => value || undefined,
    control(_, attributes) {
      // A later release may have stored a value that this one has no name for.
      const values = new Set([...Object.keys(options), attributes.value]);
      const option = (value) => h("option", { key: value, value }, options[value] ?? value);
      return h("select", attributes, [...values].map(option));
    },
    ...own,
  });

export function flag(path, label) {
  const self = field({
    path,
    label,
    stored: (record) => Boolean(valueAt(record, path)),
    draw(draft) {
      const onchange = ({ target }) => draft.edit(self, target.checked);
      const box = h("input", { type: "checkbox", checked: draft.value(self), onchange });
      return h(
        "div.field",
        { key: path, "data-span": "all" },
        h("label.flag", box, label),
        notes(null, faultsOf(draft, self)),
      );
    },
  });
  return self;
}
