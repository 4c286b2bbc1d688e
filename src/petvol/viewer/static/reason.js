// The dialog that asks for the reason for a step that the log records.

import { $ } from "./dom.js";

/** Resolves to the reason, or to null if the dialog is cancelled. */
export function askReason(title, explanation, verb) {
  const dialog = $("#reason-dialog");
  $("h2", dialog).textContent = title;
  $("p", dialog).replaceChildren(explanation);
  $(".primary", dialog).textContent = verb;
  $("#reason").value = dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue ? $("#reason").value : null);
  });
}
