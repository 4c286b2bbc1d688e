// Reading a cohort: signing, reopening, and the way to the next scan.

import { get, PLACE } from "./api.js";
import { say } from "./bubble.js";
import { $, element } from "./dom.js";
import { act, settled } from "./steps.js";
import { state, update, watch } from "./store.js";

function addressOf(place) {
  const address = new URL(location);
  address.searchParams.set("scan", place);
  return address;
}

async function goToScan(place) {
  await settled();
  location.assign(addressOf(place));
}

export function turnBy(count) {
  const place = PLACE + count;
  if (place >= 0 && place < state.worklist?.count) goToScan(place);
}

/** Signs what is on the screen, unless a step on the way was refused, and moves on. */
export async function sign(insist = false) {
  if (!state.worklist || state.signing) return;
  update({ signing: true });
  const waited = state.pending > 0;
  const ready = (await settled()) || !waited;
  const done = ready && (state.work.read.signed_at || (await act({ action: "sign", insist })));
  if (done && state.worklist.next !== null) return goToScan(state.worklist.next);
  update({ signing: false });
  if (done) showWorklist();
}

async function showWorklist() {
  const { scans, tables } = await get("worklist").catch((error) => say(error.message) ?? {});
  if (!scans) return;
  const row = ({ title, signed, flags }, place) =>
    element(
      "li",
      { ariaCurrent: place === PLACE },
      element("a", { href: addressOf(place) }, title),
      element("span", { className: "tag" }, signed ? "signed" : "unread"),
      !signed && element("p", {}, flags.join(" ")),
    );
  const count = scans.filter((each) => each.signed).length;
  $("#progress").textContent = `You have signed ${count} of ${scans.length}. ${tables}`;
  $("#scans").replaceChildren(...scans.map(row));
  $("#worklist-dialog").showModal();
}

function showRead() {
  const { signed_at, stale, final } = state.work.read;
  const { reader, flags } = state.worklist;
  const button = (label, onclick, more) => element("button", { onclick, ...more }, label);
  const notes = stale
    ? ["You signed this scan when it read otherwise. Check your contours, and sign again."]
    : flags.filter((flag) => !flag.startsWith("Not reviewed"));
  const main = { className: "primary", title: "Enter" };
  const parts = signed_at
    ? [
        element("p", {}, `Signed by ${reader}, ${new Date(signed_at).toLocaleString()}`),
        button("Reopen", () => $("#reopen-dialog").showModal()),
        button(final ? "Final" : "Name final", () => act({ action: "final" }), { disabled: final }),
        button("Next", () => sign(), main),
      ]
    : [
        ...notes.map((note) => element("p", { className: "refusal" }, note)),
        button(`Sign as ${reader}`, (event) => sign(event.shiftKey), main),
      ];
  $("#read").replaceChildren(...parts);
}

/** For a scan that could not be opened, the list is the way on. */
export function setUpWorklist() {
  $("#worklist").hidden = false;
  $("#worklist").onclick = showWorklist;
}

/** Call it once the pictures are up: nothing can be signed unseen, and the next scan starts to load. */
export async function setUpReview() {
  update({ worklist: await get("place") });
  const { place, count } = state.worklist;
  setUpWorklist();
  $("#worklist").textContent = `Scan ${place + 1} of ${count}`;
  $("#read").hidden = false;
  $("#reopen-dialog .primary").onclick = async () => {
    if (!$("#reason").reportValidity()) return;
    $("#reopen-dialog").close();
    if (await act({ action: "reopen", reason: $("#reason").value })) $("#reason").value = "";
  };
  watch(["work"], showRead);
}
