// A payload is kept as text throughout: JSON.parse would round big integers and turn 1.10 into 1.1.

import { callForText, of } from "./api.js";

/** The job as it is now, with the source text of its payload, or null if there is no such job. */
export async function getJob(tenant, id) {
  try {
    const text = await callForText("GET", `${of(tenant)}/jobs/${id}`);
    return { ...JSON.parse(text), payload: memberText(text, "payload") };
  } catch (problem) {
    if (problem.status === 404) return null;
    throw problem;
  }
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
