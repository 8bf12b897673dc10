// A payload is kept as text throughout: JSON.parse would round big integers and turn 1.10 into 1.1.

import { callForText, of, orNull } from "./api.js";

const parsed = (text) => text && { ...JSON.parse(text), payload: memberText(text, "payload") };

/** The job, now or at a `version`, with the source text of its payload. Null if there is none. */
export async function getJob(tenant, id, version) {
  const path = `${of(tenant)}/jobs/${id}${version ? `/versions/${version}` : ""}`;
  const text = await orNull(callForText("GET", path));
  return parsed(text);
}

/** The text of a run's `payload`, and its `source`. Null if that is no longer kept. */
export async function getRunPayload(run) {
  const text = await orNull(callForText("GET", `${of(run.tenant)}/runs/${run.id}/payload`));
  return parsed(text);
}

/** `fields` as JSON, with `payload`, which must be valid JSON text, set in as it is. */
export function withPayload(fields, payload) {
  const members = JSON.stringify(fields).slice(1, -1);
  return `{${[members, payload && `"payload":${payload}`].filter(Boolean).join(",")}}`;
}

function memberText(object, name) {
  let depth = 0;
  let lastString, start;
  for (const { 0: token, index } of object.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]/g)) {
    if (depth === 1 && start && ",}".includes(token)) return object.slice(start, index).trim();
    if ("{[".includes(token)) depth++;
    else if ("}]".includes(token)) depth--;
    else if (token[0] === '"') lastString = token;
    else if (depth === 1 && token === ":" && lastString === `"${name}"`) start = index + 1;
  }
  return "null";
}
