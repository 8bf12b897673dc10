// What an edit changed.

const TARGETS = ["target", "on_failure.notify"];

/** The JSON Merge Patch that turns `before` into `after`, or undefined if they are the same. */
export function mergePatch(before, after, path = []) {
  if (!isObject(before) || !isObject(after)) {
    return JSON.stringify(before) === JSON.stringify(after) ? undefined : (after ?? null);
  }
  // A target of a new type keeps none of the old one's fields, not even those that they share.
  if (TARGETS.includes(path.join(".")) && before.type !== after.type) return after;
  // Maps, since a label may be called "constructor".
  const [old, fresh] = [before, after].map((object) => new Map(Object.entries(object)));
  const changes = [...new Set([...old.keys(), ...fresh.keys()])]
    .map((name) => [name, mergePatch(old.get(name), fresh.get(name), [...path, name])])
    .filter(([, change]) => change !== undefined);
  return changes.length ? Object.fromEntries(changes) : undefined;
}

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
