// The parts of a form that hold other parts. fields.js says what a part is.

import { h } from "../core/dom.js";
import { panel } from "../parts/layout.js";
import { valueAt } from "./fields.js";

/** `wrap(content, draft)` lays the drawn parts out. */
export const group = (parts, wrap = (content) => content) => ({
  draw: (draft) =>
    wrap(
      parts.map((part) => part.draw(draft)),
      draft,
    ),
  fields: (draft) => parts.flatMap((part) => part.fields(draft)),
  everyField: parts.flatMap((part) => part.everyField),
});

export const section = (title, parts) =>
  group(parts, (content) => panel(title, h("div.fields.padded", content)));

export const foldedSection = (title, parts) =>
  group(parts, (content) =>
    h("details.panel", h("summary", title), h("div.fields.padded", content)),
  );

/** Rare fields within a section. They start unfolded if the record has any of them. */
export const folded = (title, parts) =>
  group(parts, (content, { record }) => {
    const open = parts.some((part) => part.everyField.some(({ path }) => valueAt(record, path)));
    return h("details", { open }, h("summary", title), h("div.fields", content));
  });

/** A choice, and the parts that `partsOf` lists for its value. The others keep what was typed. */
export function variants(chooser, partsOf) {
  const groups = new Map(Object.entries(partsOf).map(([value, parts]) => [value, group(parts)]));
  const chosen = (draft) => groups.get(draft.value(chooser)) ?? group([]);
  const behindChoice = (field) => ({ ...field, choosers: [chooser, ...(field.choosers ?? [])] });
  return {
    draw: (draft) => [chooser.draw(draft), chosen(draft).draw(draft)],
    fields: (draft) => [chooser, ...chosen(draft).fields(draft).map(behindChoice)],
    everyField: group([chooser, ...groups.values()]).everyField,
  };
}

/** Parts that are shown, and sent, only while `applies(draft)`. */
export function when(applies, parts) {
  const all = group(parts);
  return {
    draw: (draft) => applies(draft) && all.draw(draft),
    fields: (draft) => (applies(draft) ? all.fields(draft) : []),
    everyField: all.everyField,
  };
}
