// The adjudicator's panel: every reader's timeline of one patient, and the choice between them.

import { POSITION } from "./api.js";
import { $, button, element } from "./dom.js";
import { askReason } from "./reason.js";
import { act } from "./steps.js";
import { state, watch } from "./store.js";
import { addressOf, goToNext } from "./worklist.js";

async function choose(reader) {
  const explanation = `All of ${reader}'s reads of this patient become the final result. The log keeps your reason.`;
  const reason = await askReason(`Choose ${reader}'s reads`, explanation, "Decide");
  if (reason && (await act({ action: "adjudicate", reader, reason }))) goToNext();
}

function cell({ text, position, reason }) {
  const link = Number.isInteger(position) && element("a", { href: addressOf(position) }, text);
  return element("td", { ariaCurrent: position === POSITION }, link || text, reason && element("p", {}, reason));
}

function show() {
  const { readers, shown, visits, decision } = state.work.adjudication;
  const row = ({ name, differs, reads }) =>
    element("tr", {}, element("th", { className: differs ? "refusal" : "" }, name), reads.map(cell));
  const others = readers.filter((name) => name !== shown).join(" and ");
  $("#adjudication").replaceChildren(
    element("h2", {}, decision ? `Decided: ${decision.reader}` : "The readers differ"),
    decision ? element("p", {}, `${decision.adjudicator}: ${decision.reason}`) : "",
    element("table", {}, element("tr", {}, ["", ...readers].map((name) => element("th", {}, name))), visits.map(row)),
    element("p", {}, `The contours by ${shown} are green, and those by ${others} pink. Click a cell to see that read.`),
    ...readers.map((name) => button(`Choose ${name}`, () => choose(name), { className: "primary" })),
  );
}

export function setUpAdjudication() {
  $("#adjudication").hidden = false;
  watch(["work"], show);
}
