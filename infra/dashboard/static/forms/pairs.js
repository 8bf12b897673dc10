// A field of names with values, such as labels or headers.
//
// Its value in the draft maps the ids of the changed rows to `{name, value}`, or to null for a
// removed one. So the other rows follow the record when a newer version is taken in.

import { h } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { faultsOf } from "./faults.js";
import { field, notes, valueAt } from "./fields.js";

const UNCHANGED = new Map();

let addedRows = 0;

/**
 * With `secret`, stored values cannot be read, and typed ones are hidden. `sameName` gives the form
 * in which two names are compared.
 */
export function pairs(path, noun, { hint, secret = false, sameName = (name) => name } = {}) {
  const self = field({
    path,
    label: `${noun}s`,
    noun,
    hint,
    secret,
    stored: () => UNCHANGED,
    parse: (_, draft) =>
      Object.fromEntries(filledRows(self, draft).map(({ name, value }) => [name, value])),
    check(_, draft) {
      const rows = filledRows(self, draft);
      const named = Map.groupBy(rows, (row) => sameName(row.name));
      return rows.flatMap((row) => {
        const message = faultOf(self, row, named.get(sameName(row.name)).at(0) !== row);
        return message ? [{ row: row.id, message }] : [];
      });
    },
    draw: (draft) => drawPairs(self, draft),
  });
  return self;
}

function rowsOf(field, draft) {
  const changes = draft.value(field);
  const stored = new Map(
    Object.entries(valueAt(draft.record, field.path) ?? {}).map(([name, value]) => [
      `stored ${name}`,
      { name, value },
    ]),
  );
  return [...new Map([...stored, ...changes])]
    .filter(([, row]) => row)
    .map(([id, row]) => ({ ...row, id, isStored: stored.has(id), isChanged: changes.has(id) }));
}

/** The rows that are sent. Spaces round a typed name are dropped. */
const filledRows = (field, draft) =>
  rowsOf(field, draft)
    .map((row) => (row.isChanged ? { ...row, name: row.name.trim() } : row))
    .filter((row) => row.name || row.value);

function faultOf({ noun, secret }, row, isRepeated) {
  const thing = noun.toLowerCase();
  if (!row.name) return `Give this ${thing} a name.`;
  if (isRepeated) return `There is already a ${thing} named “${row.name}”. Keep one of them.`;
  return secret && !row.value.trim() && `Enter a value, or remove the ${thing}.`;
}

/** A `row` of undefined takes the change back. */
function change(field, draft, id, row) {
  const changes = new Map(draft.value(field)).set(id, row);
  if (row === undefined) changes.delete(id);
  draft.edit(field, changes.size ? changes : UNCHANGED);
}

async function focus(id) {
  await redraw();
  document.getElementById(id).focus();
}

const controlId = (field, ...names) => [field.path, ...names].map(encodeURIComponent).join("/");

function drawPairs(field, draft) {
  const [rows, faults] = [rowsOf(field, draft), faultsOf(draft, field)];
  const isAt = (row) => (fault) =>
    fault.row === row.id || fault.path === `${field.path}.${row.name}`;
  const general = faults.filter((fault) => !rows.some((row) => isAt(row)(fault)));
  const typed = draft.view.state(`pairs ${field.path}`, () => ({ isShown: !field.secret }));

  function add() {
    const id = `added ${++addedRows}`;
    change(field, draft, id, { name: "", value: "" });
    focus(controlId(field, id, "name"));
  }

  const notesId = controlId(field, "notes");
  const adder = {
    id: controlId(field, "add"),
    onclick: add,
    "aria-describedby": notesId,
    "aria-invalid": general.length > 0 && "true",
  };
  return h(
    "div.field",
    { key: field.path, role: "group", "aria-label": field.label, "data-span": "all" },
    h("span", field.label),
    rows.map((row) => drawRow(field, draft, row, faults.filter(isAt(row)), typed.isShown)),
    h(
      "div.links",
      plainButton(`Add a ${field.noun.toLowerCase()}`, adder),
      field.secret &&
        rows.some((row) => row.isChanged) &&
        plainButton(typed.isShown ? "Hide what I type" : "Show what I type", {
          onclick: () => (typed.isShown = !typed.isShown),
        }),
    ),
    notes(notesId, general, null, field.hint),
  );
}

const plainButton = (label, attributes) =>
  h("button.plain", { type: "button", ...attributes }, label);

function drawRow(field, draft, row, faults, showsValue) {
  const { id, name, value } = row;
  const idOf = (part) => controlId(field, id, part);
  const marked = { "aria-describedby": idOf("notes"), "aria-invalid": faults.length > 0 && "true" };
  const input = (part, attributes) =>
    h("input", {
      id: idOf(part),
      value: row[part],
      placeholder: part,
      "aria-label": `${field.noun} ${part}`,
      autocapitalize: "off",
      spellcheck: "false",
      oninput: ({ target }) => change(field, draft, id, { name, value, [part]: target.value }),
      ...marked,
      ...attributes,
    });

  // A stored secret is never in a box, where typing would add to its mask.
  const isSealed = field.secret && row.isStored;
  function replaceOrKeep() {
    change(field, draft, id, row.isChanged ? undefined : { name, value: "" });
    if (!row.isChanged) focus(idOf("value"));
  }
  function remove() {
    change(field, draft, id, row.isStored ? null : undefined);
    focus(controlId(field, "add"));
  }

  // "new-password" keeps the browser from filling in a saved token.
  const hidden = !showsValue && { type: "password", autocomplete: "new-password" };
  const [verb, toggleLabel] = row.isChanged
    ? ["Keep", "Keep the stored"]
    : ["Replace", "Replace the"];
  return h(
    "div.pair",
    { key: id },
    input("name", isSealed && { readonly: true, "aria-invalid": false }),
    h(
      "div.value",
      isSealed && !row.isChanged ? h("span.muted", "Stored") : input("value", hidden),
      isSealed &&
        plainButton(verb, {
          onclick: replaceOrKeep,
          "aria-label": `${toggleLabel} value of ${name}`,
          ...(!row.isChanged && marked),
        }),
    ),
    h(
      "button",
      {
        type: "button",
        onclick: remove,
        "aria-label": `Remove ${field.noun} ${name}`,
        title: "Remove",
      },
      "×",
    ),
    notes(idOf("notes"), faults),
  );
}
