// Calls to the public API.

import { search } from "./address.js";
import { SECOND, setClock } from "./times.js";
import { token } from "./token.js";

const PATIENCE = 60 * SECOND;
// For this long after a command, queries wait until history shows it.
const FRESH_SPAN = 3 * SECOND;

/** An RFC 9457 problem. The status is 0 when there was no answer. */
export class Problem extends Error {
  constructor(status, { type, title, detail, errors = [] }) {
    super(detail);
    Object.assign(this, { status, type, title, errors });
  }

  /** Whether an earlier request with the same idempotency key and another body was carried out. */
  get isKeyReused() {
    return this.type === "urn:tickwell:problem:idempotency-key-reused";
  }

  /** Whether the same request may work later. A command may have been carried out all the same. */
  get isPassing() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

let commandedAt = -Infinity;

/** When the latest command of this tab ended, by `performance.now()`. */
export const lastCommandAt = () => commandedAt;

export const of = (tenant) => `v1/tenants/${tenant}`;

export const newIdempotencyKey = () =>
  `dashboard-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;

/** Reads history. */
export async function query(path, parameters = {}) {
  if (performance.now() - commandedAt < FRESH_SPAN) {
    try {
      return await call("GET", path, { query: { ...parameters, fresh: true } });
    } catch (problem) {
      // History is behind. Old data is better than none, and the header gives its age.
      if (problem.status !== 503) throw problem;
    }
  }
  return call("GET", path, { query: parameters });
}

/** Changes something. Whatever the page shows is loaded again afterwards, unless it is a `dryRun`. */
export function command(method, path, { dryRun, query, ...options } = {}) {
  const answer = call(method, path, { ...options, query: { ...query, dry_run: dryRun } });
  return dryRun ? answer : answer.finally(() => (commandedAt = performance.now()));
}

/** The answer, or null for a 404. */
export const orNull = (answer) =>
  answer.catch((problem) => (problem.status === 404 ? null : Promise.reject(problem)));

/** Only the tenant's own route knows its calendars. */
export function previewSchedule(tenant, body) {
  return call("POST", `${body.schedule.calendar ? of(tenant) : "v1"}/schedules/preview`, { body });
}

export async function call(method, path, options) {
  const text = await callForText(method, path, options);
  return text ? JSON.parse(text) : null;
}

/** A `body` that is a string is sent as it is. `key` is an idempotency key. */
export async function callForText(method, path, { query = {}, body, headers, key } = {}) {
  const askedAt = Date.now();
  let response, text;
  try {
    response = await fetch(path + search(query), {
      method,
      headers: {
        ...headers,
        ...(key && { "Idempotency-Key": key }),
        ...(token() && { Authorization: `Bearer ${token()}` }),
      },
      body: typeof body === "object" ? JSON.stringify(body) : body,
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE),
    });
    text = await response.text();
  } catch {
    const detail = "Check your connection, and that the node is running.";
    throw new Problem(0, { title: "The node does not answer", detail });
  }
  if (response.headers.has("Date")) setClock(Date.parse(response.headers.get("Date")), askedAt);
  if (response.ok) return text;
  throw new Problem(
    response.status,
    response.headers.get("Content-Type")?.includes("problem+json")
      ? JSON.parse(text)
      : { title: `The answer was ${response.status}`, detail: "Check the proxy before the node." },
  );
}
