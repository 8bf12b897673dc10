// Calls to the public API.

import { search } from "./address.js";
import { now, setClock } from "./times.js";
import { token } from "./token.js";

const PATIENCE_MS = 60_000;

/** Tells of "reached", "unreachable", "unauthenticated" (the problem) and "lag" (milliseconds). */
export const events = new EventTarget();

/** An RFC 9457 problem. The status is 0 when there was no answer. */
export class Problem extends Error {
  constructor(status, { title, detail, errors = [] }) {
    super(detail);
    Object.assign(this, { status, title, errors });
  }
}

let wroteAt = -Infinity;

export const of = (tenant) => `v1/tenants/${tenant}`;

/** A query. Just after a change of the user's own, it waits until that change shows. */
export async function query(path, parameters = {}) {
  if (performance.now() - wroteAt < 3000) {
    try {
      return await call("GET", path, { query: { ...parameters, fresh: true } });
    } catch (problem) {
      // The read side is behind. Old data is better than none, and the header gives its age.
      if (problem.status !== 503) throw problem;
    }
  }
  return call("GET", path, { query: parameters });
}

export async function command(method, path, options) {
  const answer = await call(method, path, options);
  wroteAt = performance.now();
  return answer;
}

export async function call(method, path, options) {
  const text = await callForText(method, path, options);
  const answer = text ? JSON.parse(text) : null;
  if (answer?.as_of) tell("lag", now() - Date.parse(answer.as_of));
  return answer;
}

/** A `body` that is a string is sent as it is. */
export async function callForText(method, path, { query = {}, body, headers } = {}) {
  let response, text;
  try {
    response = await fetch(path + search(query), {
      method,
      headers: { ...headers, ...(token() && { Authorization: `Bearer ${token()}` }) },
      body: typeof body === "object" ? JSON.stringify(body) : body,
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    text = await response.text();
  } catch {
    tell("unreachable");
    const detail = "Check your connection, and that the node is running.";
    throw new Problem(0, { title: "The node does not answer", detail });
  }
  setClock(Date.parse(response.headers.get("Date")));
  tell(response.status >= 500 ? "unreachable" : "reached");
  if (response.ok) return text;
  const problem = new Problem(
    response.status,
    response.headers.get("Content-Type")?.includes("problem+json")
      ? JSON.parse(text)
      : { title: `The answer was ${response.status}`, detail: "Check the proxy before the node." },
  );
  if (problem.status === 401) tell("unauthenticated", problem);
  throw problem;
}

const tell = (name, detail) => events.dispatchEvent(new CustomEvent(name, { detail }));
