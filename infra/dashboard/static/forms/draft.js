// What the user has changed in a form, laid over the stored record.
//
// Drafts can hold secrets, so they are kept in memory only. They outlast moves within the dashboard,
// and the browser asks before a reload or a closed tab would lose one.

import { newIdempotencyKey } from "../core/api.js";
import { tokenEvents } from "../core/token.js";

const drafts = new Map();

tokenEvents.addEventListener("signout", () => drafts.clear());

addEventListener("beforeunload", (event) => {
  if ([...drafts.values()].some((draft) => draft.edits.size)) event.preventDefault();
});

/**
 * The tab's draft of this name. `layout` is the form's outermost part, as fields.js describes.
 * The draft follows `record` until the user changes something.
 */
export function openDraft(view, name, layout, record) {
  let draft = drafts.get(name);
  if (!draft || (draft.view !== view && !draft.edits.size)) {
    draft = new Draft(layout, record);
    drafts.set(name, draft);
  } else if (draft.view !== view) draft.isResumed = true;
  if (!draft.edits.size && !draft.refusal) draft.record = record;
  return Object.assign(draft, { view, layout });
}

class Draft {
  /** The changed fields' values, by path. Each change makes a new map. */
  edits;
  /** What the API refused in the last save, as faults.js places it. */
  faults;
  /** Whether a save was tried. From then on the form marks what it can check by itself. */
  wasSubmitted;
  /** Draws why the last save failed, if no field is at fault. */
  refusal;
  /** By path, what a newer version of the record has in a field that the user changed too. */
  overridden;
  /** Whether the user has left the form and come back. */
  isResumed;
  isSaving = false;

  constructor(layout, record) {
    Object.assign(this, { layout, record });
    this.discard();
  }

  /** Makes the draft as new. */
  discard() {
    Object.assign(this, { edits: new Map(), faults: [], overridden: new Map(), refusal: null });
    Object.assign(this, { wasSubmitted: false, isResumed: false, key: newIdempotencyKey() });
  }

  /** The fields that the form shows. */
  get fields() {
    return this.layout.fields(this);
  }

  value(field) {
    return this.edits.has(field.path) ? this.edits.get(field.path) : field.stored(this.record);
  }

  edit(field, value) {
    this.edits = new Map(this.edits).set(field.path, value);
    if (value === field.stored(this.record)) this.edits.delete(field.path);
    this.faults = this.faults.filter((fault) => fault.fieldPath !== field.path);
  }

  /** The values of these fields, as the API takes them. */
  read(fields = this.fields) {
    const body = {};
    for (const field of fields) {
      const value = field.parse(this.value(field), this);
      if (value === undefined) continue;
      const names = field.path.split(".");
      const last = names.pop();
      names.reduce((parent, name) => (parent[name] ??= {}), body)[last] = value;
    }
    return body;
  }

  /** What `read` gives with no edits. */
  readStored() {
    return new Draft(this.layout, this.record).read();
  }

  /** Lays the edits over a newer version of the record. */
  takeIn(record) {
    const edited = this.fields.filter((field) => this.edits.has(field.path));
    // A choice that shows an edited field stays as it is, or the edit would be hidden and lost.
    const kept = [...edited, ...edited.flatMap((field) => field.choosers ?? [])];
    const values = kept.map((field) => [field, this.value(field), field.stored(this.record)]);
    Object.assign(this, { record, edits: new Map(), overridden: new Map() });
    for (const [field, mine, former] of values) {
      const theirs = field.stored(record);
      this.edit(field, mine);
      if (theirs !== former && theirs !== mine) this.overridden.set(field.path, theirs);
    }
  }
}
