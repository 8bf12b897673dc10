// The filter by labels. It takes `team:sales`, `team: sales`, and several labels with commas or
// spaces between them. A label in double quotes is taken exactly as it is.

import { listed } from "../core/words.js";
import { textFilter } from "./filters.js";

const QUOTED = /"(?:[^"\\\n]|\\["\\bfnrt]|\\u[0-9a-f]{4})*"/.source;
// A value ends at a comma, or at the space before the next name.
const PLAIN = /[^,:\s][^,:]*(?::\s*[^,]*?(?=\s+[^\s,:]+:|\s+"|,|$))?|:[^,]*/.source;
const LABEL = new RegExp(`(${QUOTED})|${PLAIN}`, "g");

/** Each part of the text, as `[label, isWhole]`. */
function parts(text) {
  return [...text.matchAll(LABEL)].map(([plain, quoted]) => {
    if (quoted) return [JSON.parse(quoted), /^"[^:]+:/.test(quoted)];
    const label = plain.trim().replace(/\s*:\s*/, ":");
    return [label, /^[^:]+:./.test(label)];
  });
}

/** What to type in the filter to find this one label. */
export function labelText(label) {
  const [[found, isWhole] = []] = parts(label);
  return isWhole && found === label && !label.includes("\n") ? label : JSON.stringify(label);
}

export const labelFilter = textFilter("label", "Labels", "Labels, as name:value", (text) => {
  const found = parts(text);
  const whole = found.filter(([, isWhole]) => isWhole).map(([label]) => label);
  const halves = found.filter(([, isWhole]) => !isWhole).map(([label]) => `“${label}”`);
  return {
    ...(whole.length && { parameters: { label: whole }, words: `Labels: ${listed(whole)}` }),
    fault:
      halves.length && `${listed(halves)}. A label needs a name and a value, as in team:sales.`,
  };
});
