// What is wrong in a form. A fault is `{path, fieldPath, message}`: the path that is at fault, and
// that of the field which shows it. They differ for one header among many, for instance.

import { sentence } from "../core/words.js";

// In order: `"name": value`, a value in either kind of quotes, a name in backticks, and a bare name.
const MENTION =
  /"(\w+)": (\d+|"[^"]*")|"[^"]*"|\B'[^']*'|`(\w+)`|\b(\w+_\w+|timezone|rrule|^except|except$)\b/g;

const isWithin = (path, outer) => `${path}.`.startsWith(`${outer}.`);

/** The faults that the form finds without asking the API. */
export const ownFaults = (draft, fields = draft.fields) =>
  fields.flatMap((field) =>
    (field.check?.(draft.value(field), draft) ?? []).map((fault) => ({
      path: field.path,
      fieldPath: field.path,
      ...fault,
    })),
  );

/** The faults to mark at a field. */
export const faultsOf = (draft, field) => [
  ...(draft.wasSubmitted ? ownFaults(draft, [field]) : []),
  ...draft.faults.filter((fault) => fault.fieldPath === field.path),
];

/**
 * Gives each entry of a problem's `errors` to its field; one with none has no `fieldPath`. A field
 * with a fault of the form's own was not sent, so the API's complaint that it is missing is dropped.
 */
export function placedFaults(draft, errors) {
  const { fields } = draft;
  const unsent = ownFaults(draft).map((fault) => fault.fieldPath);
  return errors
    .filter((error) => !unsent.some((path) => isWithin(path, error.field)))
    .map(({ field: path, message }) => {
      const field =
        fields.find((field) => isWithin(path, field.path)) ??
        fields.find((field) => isWithin(field.path, path));
      return { path, fieldPath: field?.path, message: inFormWords(message, draft.layout) };
    });
}

/** Puts the form's labels where a message names JSON fields. A quoted value stays as it is. */
export function inFormWords(message, layout) {
  const labels = new Map(
    layout.everyField.map(({ path, label }) => [path.split(".").pop(), label]),
  );
  const reworded = message.replace(MENTION, (text, assigned, value, inBackticks, bare) => {
    const label = labels.get(assigned ?? inBackticks ?? bare);
    if (!label) return text;
    return value ? `${value} in “${label}”` : `“${label}”`;
  });
  return sentence(reworded);
}
