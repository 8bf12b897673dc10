// The form for a job: its layout, its submission, and where refusals are shown.

import { Problem } from "../core/api.js";
import { debounced, fill, h } from "../core/dom.js";
import { capital } from "../core/words.js";
import { panel } from "../parts/layout.js";
import { tokenForm } from "../parts/token_form.js";
import { group } from "./fields.js";
import { schedulePreview } from "./preview.js";
import * as sections from "./sections.js";

/**
 * `save(edited, opened)` gets the form's values now and as it was opened; the payload is text.
 * After a 412, `onConflict(submit)` gives what to show.
 */
export function jobForm({ job, back, save, onConflict }) {
  const parts = {
    _identity: sections.identity(job),
    schedule: sections.schedule(job.schedule),
    target: sections.target("target", "Type", job.target),
    payload: sections.payload(job),
    _behaviour: sections.behaviour(job),
  };
  const preview = schedulePreview(job, parts.schedule.read);
  const refusal = h("div.refusal", { role: "alert", tabindex: -1 });
  const button = h("button.primary", job.id ? "Save changes" : "Create the job");
  const fields = (...controls) => h("div.fields.padded", controls);
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  const form = group(
    parts,
    h(
      "form.stack",
      { onsubmit, oninput: debounced(preview.update) },
      panel("Job", fields(parts._identity)),
      h("div.columns", panel("Schedule", fields(parts.schedule)), panel("Preview", preview)),
      panel("Target", fields(parts.target, parts.payload)),
      h(
        "details.panel",
        h("summary", "Retries, overlap, outages and failures"),
        fields(parts._behaviour),
      ),
      h("div.actions", button, h("a.button", { href: back }, "Discard")),
    ),
  );
  // The browser cannot point at a control that is folded away.
  form.addEventListener("invalid", ({ target }) => unfold(target), true);
  const opened = form.read();

  async function submit() {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    clearFaults(form);
    fill(refusal);
    try {
      const edited = form.read();
      checkPayload(edited.payload);
      await save(edited, opened);
    } catch (problem) {
      fill(refusal, await explain(problem).catch((another) => capital(another.message)));
      (form.querySelector("[aria-invalid]") ?? refusal).focus();
    } finally {
      button.ariaDisabled = null;
    }
  }

  async function explain(problem) {
    if (problem.status === 412) return onConflict(submit);
    const shown = (problem.errors ?? []).map((fault) => showFault(form, fault));
    if (shown.length && shown.every(Boolean)) {
      return "Nothing was saved. Correct the marked fields.";
    }
    const needsToken = [401, 403].includes(problem.status);
    return [
      h("p", `${problem.title}. ${capital(problem.message)}`),
      needsToken && tokenForm(submit),
    ];
  }

  return h("div.editor.stack", refusal, form);
}

/** It is set into the request as text, so it must be one JSON value and no more. */
function checkPayload(text) {
  try {
    JSON.parse(text);
  } catch (error) {
    const message = `this is not JSON (${error.message}); put text in double quotes`;
    throw new Problem(422, { errors: [{ field: "payload", message }] });
  }
}

/** At the control whose path is the longest start of the fault's. False if there is none. */
function showFault(form, { field, message }) {
  const [holder] = [...form.querySelectorAll("[data-field]")]
    .filter(({ dataset }) => `${field.replaceAll("[", ".")}.`.startsWith(`${dataset.field}.`))
    .sort((a, b) => b.dataset.field.length - a.dataset.field.length);
  if (!holder) return false;
  holder.lastChild.prepend(h("small.fault", capital(message)));
  holder.querySelector("input, select, textarea")?.setAttribute("aria-invalid", "true");
  unfold(holder);
  return true;
}

function clearFaults(form) {
  for (const fault of form.querySelectorAll(".fault")) fault.remove();
  for (const control of form.querySelectorAll("[aria-invalid]"))
    control.removeAttribute("aria-invalid");
}

const unfold = (element) => element.closest("details")?.setAttribute("open", "");
