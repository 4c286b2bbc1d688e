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

function row({ title, status, done, flags, position }) {
  const notes = done ? "" : flags.filter((flag) => !flag.startsWith("Not reviewed")).join(" ");
  return element(
    "li",
    { ariaCurrent: position === POSITION, className: done ? "done" : "", title: notes },
    element("span", {}, String(position + 1)),
    element("a", { href: addressOf(position) }, title),
    element("span", { className: "tag" }, status),
    element("span", {}, notes),
  );
}

/** Lists the scans whose title matches the search, or else those whose status or flags do. */
function listScans(scans) {
  const text = $("#search").value.trim().toLowerCase();
  const offered = scans.filter(({ done }) => !(done && $("#to-do").checked));
  const matching = (words) => offered.filter((scan) => words(scan).toLowerCase().includes(text));
  const exact = ({ title }) => `${title} (`.toLowerCase().startsWith(`${text} (`);
  const named = matching(({ title }) => title).sort((a, b) => exact(b) - exact(a));
  const found = named.length ? named : matching(({ status, flags }) => [status, ...flags].join(" "));
  $("#scans").replaceChildren(...(found.length ? found.map(row) : ["No scan matches."]));
}

function progress(scans) {
  const left = scans.filter((each) => !each.done);
  const verb = "adjudicating" in document.body.dataset ? "decided on" : "signed";
  const counts = [...new Set(left.map((each) => each.status))].map(
    (status) => `${left.filter((each) => each.status === status).length} ${status.replace(/^sign/, "to sign")}`,
  );
  const done = `You have ${verb} ${scans.length - left.length} of ${scans.length}.`;
  return left.length ? `${done} Left to do: ${counts.join(", ")}.` : done;
}

async function showWorklist() {
  await settled();
  const listing = await get("worklist").catch((error) => say(error.message));
  if (!listing) return;
  const scans = listing.scans.map((scan, position) => ({ ...scan, position }));
  const dialog = $("#worklist-dialog");
  $("#progress").replaceChildren(element("b", {}, progress(scans)), ` ${listing.tables}`);
  $("#search").value = "";
  $("#search").onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    if ($("#search").value) $("#scans a")?.click();
  };
  dialog.oninput = () => listScans(scans);
  listScans(scans);
  dialog.showModal();
  $("#scans [aria-current=true]")?.scrollIntoView({ block: "center" });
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
