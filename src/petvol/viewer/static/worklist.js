// Moving through a cohort's scans, as a reader or an adjudicator.

import { get, POSITION } from "./api.js";
import { say } from "./bubble.js";
import { $, element } from "./dom.js";
import { settled } from "./steps.js";
import { state, update } from "./store.js";

export function addressOf(position) {
  const address = new URL(location);
  address.searchParams.set("scan", position);
  return address;
}

async function goToScan(position) {
  await settled();
  location.assign(addressOf(position));
}

export function moveInWorklist(count) {
  const position = POSITION + count;
  if (position >= 0 && position < state.worklist?.count) goToScan(position);
}

/** Opens the next scan that is to be done, or else the list. Resolves to whether the page is left. */
export async function goToNext() {
  const { next } = await get("position").catch(() => state.worklist);
  await (next === null ? showWorklist() : goToScan(next));
  return next !== null;
}

async function showWorklist() {
  const { scans, tables } = await get("worklist").catch((error) => say(error.message) ?? {});
  if (!scans) return;
  const row = ({ title, status, done, flags }, position) =>
    element(
      "li",
      { ariaCurrent: position === POSITION },
      element("a", { href: addressOf(position) }, title),
      element("span", { className: "tag" }, status),
      !done && element("p", {}, flags.join(" ")),
    );
  const count = scans.filter((each) => each.done).length;
  const verb = "adjudicating" in document.body.dataset ? "decided on" : "signed";
  $("#progress").textContent = `You have ${verb} ${count} of ${scans.length}. ${tables}`;
  $("#scans").replaceChildren(...scans.map(row));
  $("#worklist-dialog").showModal();
}

/** Also called if the scan cannot be opened, so that another can be chosen. */
export function offerWorklist() {
  $("#worklist").hidden = false;
  $("#worklist").onclick = showWorklist;
}

/** Called once the pictures are shown, so that nothing is signed unseen. The next scan then loads. */
export async function setUpWorklist() {
  update({ worklist: await get("position") });
  const { position, count } = state.worklist;
  offerWorklist();
  $("#worklist").textContent = `Scan ${position + 1} of ${count}`;
}
