// The dialog in which the reader says what a lesion was at baseline. Only its button applies that.

import { $, $$, element } from "./dom.js";
import { act } from "./steps.js";
import { lesionNumbered, state } from "./store.js";

const PHRASES = {
  "not new": "Present, but not outlined",
  new: "Absent: it is new",
  aligned: "As matched automatically",
};

function choice(type, value, text, checked = false) {
  return element("label", {}, element("input", { type, name: "link", value, checked }), ` ${text}`);
}

export function chooseLink(number) {
  const dialog = $("#link-dialog");
  const { lesions, tracks } = state.work.baseline;
  const linked = tracks.find(({ after }) => after.includes(number))?.before ?? [];
  const old = Object.keys(lesions).map(Number);
  old.sort((a, b) => linked.includes(b) - linked.includes(a));
  $("h2", dialog).textContent = `At baseline, ${lesionNumbered(number).name} was…`;
  $("#old-lesions").replaceChildren(
    ...old.map((each) => choice("checkbox", each, `${each}: ${lesions[each]}`, linked.includes(each))),
  );
  $("#phrases").replaceChildren(...Object.entries(PHRASES).map((each) => choice("radio", ...each)));
  dialog.onchange = ({ target }) => {
    for (const other of $$(":checked", dialog)) other.checked = other.type === target.type;
  };
  dialog.onsubmit = ({ submitter }) => {
    const chosen = $$(":checked", dialog).map(({ value }) => value);
    const to = chosen[0] in PHRASES ? chosen[0] : chosen.map(Number);
    if (submitter.value) act({ action: "link", number, to });
  };
  dialog.showModal();
}
