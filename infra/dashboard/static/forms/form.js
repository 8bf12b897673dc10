// A form: its submission, and where refusals are shown.

import { Problem, newIdempotencyKey } from "../core/api.js";
import { h } from "../core/dom.js";
import { afterTyping, redraw } from "../core/redraw.js";
import { singlePress } from "../parts/actions.js";
import { anotherTokenButton, explanation } from "../parts/states.js";
import { faultsOf, ownFaults, placedFaults } from "./faults.js";

/**
 * `label` names the button that saves. `back` is the address that Discard leads to, or a function
 * that it calls. `saving` has:
 *
 * - `done`, optionally, a word for what a success does, in place of "saved"
 * - `send(body, {key, dryRun})`, which makes the request and gives its answer
 * - `saved(answer)`, for what follows
 * - `refused(problem)`, optionally, which may deal with a refusal itself and then gives true
 */
export function form(draft, { label, back, ...options }) {
  const saving = { done: "saved", ...options };
  function onsubmit(event) {
    event.preventDefault();
    return submit(draft, saving);
  }
  // A correction in one field can mend the fault of another, and only the API can tell.
  const oninput = () => draft.wasSubmitted && afterTyping(draft, () => recheck(draft, saving));
  const save = { ...singlePress(), "aria-disabled": draft.isSaving && "true" };
  return h(
    "form.editor.stack",
    { novalidate: true, onsubmit, oninput },
    draft.isResumed && resumedNote(draft),
    h("div.refusal", { role: "alert", tabindex: -1 }, refusal(draft, saving)),
    draft.layout.draw(draft),
    h("div.actions", h("button.primary", save, label), discardButton(draft, back)),
  );
}

function discardButton(draft, back) {
  const isLink = typeof back === "string";
  function onclick() {
    draft.discard();
    if (!isLink) back();
  }
  return isLink
    ? h("a.button", { href: back, onclick }, "Discard")
    : h("button", { type: "button", onclick }, "Discard");
}

const resumedNote = (draft) =>
  h(
    "p.muted",
    "The form has the changes that you left unsaved. ",
    h("button.plain", { type: "button", onclick: () => draft.discard() }, "Start afresh"),
  );

function refusal(draft, { done }) {
  const isMarked = draft.fields.some((field) => faultsOf(draft, field).length);
  return [
    draft.refusal?.(),
    isMarked && h("p", `Nothing was ${done}. Correct the marked fields.`),
    draft.faults.map((fault) => !fault.fieldPath && h("p", `${fault.path}: ${fault.message}`)),
  ];
}

async function submit(draft, saving) {
  if (draft.isSaving) return;
  const { edits, view } = draft;
  Object.assign(draft, { isSaving: true, wasSubmitted: true, refusal: null });
  try {
    if (ownFaults(draft).length) draft.faults = await faultsOfDryRun(draft, saving);
    else {
      draft.faults = [];
      const answer = await saving.send(draft.read(), { key: draft.key });
      // What was typed while the answer was on its way is still unsaved.
      if (draft.edits === edits) draft.discard();
      return saving.saved(answer);
    }
  } catch (problem) {
    await takeRefusal(draft, problem, saving);
  } finally {
    draft.isSaving = false;
  }
  await redraw();
  if (view.isCurrent) focusFirstFault();
}

async function takeRefusal(draft, problem, saving) {
  if (!(problem instanceof Problem)) console.error(problem);
  if (await saving.refused?.(problem).catch(() => false)) return;
  if (problem.errors?.length) draft.faults = placedFaults(draft, problem.errors);
  else if (problem.isKeyReused) {
    draft.key = newIdempotencyKey();
    const message = `Your earlier try was ${saving.done}, without what you have changed since.`;
    draft.refusal = () => h("p", message, " Press again to send this too.");
  } else {
    const doubt = problem.isPassing && ` It may have been ${saving.done}. It is safe to try again.`;
    draft.refusal = () => [
      h("p", explanation(problem), doubt),
      anotherTokenButton(draft.view, problem),
    ];
  }
}

/** What the API finds wrong with the fields in which the form itself finds nothing. */
async function faultsOfDryRun(draft, saving) {
  const faulty = ownFaults(draft).map((fault) => fault.fieldPath);
  const body = draft.read(draft.fields.filter((field) => !faulty.includes(field.path)));
  return saving.send(body, { key: draft.key, dryRun: true }).then(
    () => [],
    (problem) => (problem.isPassing ? draft.faults : placedFaults(draft, problem.errors ?? [])),
  );
}

async function recheck(draft, saving) {
  // The draft may have been saved or discarded during the pause in typing.
  if (!draft.wasSubmitted) return;
  const { edits } = draft;
  const faults = await faultsOfDryRun(draft, saving);
  if (draft.edits === edits && !draft.isSaving) draft.faults = faults;
  redraw();
}

function focusFirstFault() {
  const marked = document.querySelectorAll("form [aria-invalid]");
  for (const control of marked) control.closest("details")?.setAttribute("open", "");
  (marked[0] ?? document.querySelector(".refusal"))?.focus();
}
