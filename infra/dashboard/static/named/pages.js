// The list and the form of what a tenant stores by name: throttles and calendars.
//
// A kind has its `noun`, a sentence `about` it, the `columns` of its list and the `fields` of its
// form. `aboveList(view)` may draw something more.

import { ALL_TENANTS, NAME, address, isName } from "../core/address.js";
import { Problem, call, command, of, orNull } from "../core/api.js";
import { h } from "../core/dom.js";
import { live } from "../core/live.js";
import { capital } from "../core/words.js";
import { openDraft } from "../forms/draft.js";
import { text } from "../forms/fields.js";
import { form } from "../forms/form.js";
import { section } from "../forms/groups.js";
import { notify } from "../frame/notices.js";
import { TENANTS, lastPlace } from "../frame/places.js";
import { pagedList } from "../lists/paged.js";
import { deleteButton } from "../parts/delete_button.js";
import { heading, link } from "../parts/layout.js";
import { empty, loaded } from "../parts/states.js";

const NAME_FIELD = text("name", "Name", {
  required: true,
  fault: (name) => !isName(name) && "Write up to 64 letters, digits, _ and -.",
});

/** The entries of routes.js for a kind. */
export function namedRoutes(kind) {
  const ofOneTenant =
    (page) =>
    (view, ...rest) =>
      view.tenant === ALL_TENANTS ? chooseTenant(kind) : page(view, kind, ...rest);
  return [
    [listPath(kind), ofOneTenant(listPage)],
    [`/new-${kind.noun}`, ofOneTenant(newPage)],
    [`${listPath(kind)}/(${NAME})`, ofOneTenant(editPage)],
  ];
}

const listPath = (kind) => `/${kind.noun}s`;
const title = (kind) => capital(`${kind.noun}s`);
const apiPath = (view, kind, name) => `${of(view.tenant)}${listPath(kind)}/${name}`;
const trail = (view, kind) => [link(lastPlace(view, listPath(kind)), title(kind))];
const get = (view, kind, name) => orNull(call("GET", apiPath(view, kind, name)));

const chooseTenant = (kind) => [
  heading(title(kind), { about: kind.about }),
  h(
    "section.panel",
    empty(
      "Choose a tenant",
      `Each tenant has its own ${kind.noun}s.`,
      link(address(ALL_TENANTS, TENANTS), "List the tenants"),
    ),
  ),
];

function listPage(view, kind) {
  const here = (path) => address(view.tenant, path);
  const nameLink = ({ name }) => h("a.name", { href: here(`${listPath(kind)}/${name}`) }, name);
  const list = pagedList(view, {
    name: title(kind),
    path: of(view.tenant) + listPath(kind),
    // These lists come from Postgres, so there is no history to wait for.
    ask: (path, query) => call("GET", path, { query }),
    key: ({ name }) => name,
    columns: [["Name", nameLink, "rest"], ...kind.columns],
    whenEmpty: () => empty(`No ${kind.noun}s yet`, "Create one, then name it in a job's form."),
  });
  const create = h("a.button.primary", { href: here(`/new-${kind.noun}`) }, `New ${kind.noun}`);
  return [
    heading(title(kind), { about: kind.about, actions: create }),
    kind.aboveList?.(view),
    h("section.panel", list),
  ];
}

function newPage(view, kind) {
  const layout = section(capital(kind.noun), [NAME_FIELD, ...kind.fields]);
  const draft = openDraft(view, `new ${kind.noun}`, layout, {});
  // A name that this form has already sent is its own, though the answer may have been lost.
  const sentNames = view.state("sent names", () => new Set());

  async function send({ name, ...body }, options) {
    if (name && !sentNames.has(name) && (await get(view, kind, name))) {
      const message = `A ${kind.noun} with this name exists. Choose another name, or edit that one.`;
      throw new Problem(412, { errors: [{ field: "name", message }] });
    }
    if (!options.dryRun) sentNames.add(name);
    // With no valid name, a dry run still checks the other fields.
    return put(view, kind, name ?? "unnamed", body, options);
  }

  return [
    heading(`New ${kind.noun}`, { trail: trail(view, kind), beside: h("span.muted", view.tenant) }),
    namedForm(draft, kind, { label: `Create the ${kind.noun}`, send }),
  ];
}

function editPage(view, kind, name) {
  const feed = live(view, kind.noun, () => get(view, kind, name));
  const remove = deleteButton(view, {
    noun: kind.noun,
    name,
    path: apiPath(view, kind, name),
    consequence: "That is possible only while no job names it, and cannot be undone.",
    deleted: () => backToList(view, kind, `Deleted ${name}.`),
  });
  return [
    heading(name, { trail: trail(view, kind), about: kind.about, actions: feed.data && remove }),
    loaded(view, feed, (record) =>
      record
        ? editForm(view, kind, record)
        : empty(`No such ${kind.noun}`, "It was deleted, or never existed."),
    ),
  ];
}

function editForm(view, kind, record) {
  const { name } = record;
  const layout = section(capital(kind.noun), kind.fields);
  const draft = openDraft(view, apiPath(view, kind, name), layout, record);

  /** A PUT replaces every field and takes no precondition, so the form looks for a change itself. */
  async function send(body, options) {
    const newest = !options.dryRun && (await get(view, kind, name));
    if (newest && JSON.stringify(newest) !== JSON.stringify(draft.record)) {
      draft.takeIn(newest);
      // It has all of the user's changes already, as after a try whose answer was lost.
      if (!draft.edits.size) return newest;
      throw new Problem(412, {
        detail: "Nothing was saved. The form now shows it with your changes on top: save again.",
      });
    }
    return put(view, kind, name, body, options);
  }

  return namedForm(draft, kind, { label: "Save changes", send });
}

const put = (view, kind, name, body, options) =>
  command("PUT", apiPath(view, kind, name), { ...options, body });

const namedForm = (draft, kind, options) =>
  form(draft, {
    ...options,
    back: lastPlace(draft.view, listPath(kind)),
    saved: ({ name }) => backToList(draft.view, kind, `Saved ${name}.`),
  });

function backToList(view, kind, notice) {
  view.go(lastPlace(view, listPath(kind)));
  notify(view, notice);
}
