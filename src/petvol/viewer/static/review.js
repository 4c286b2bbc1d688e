// Reading a cohort: signing, reopening, and moving to the next scan.

import { get, POSITION } from "./api.js";
import { say } from "./bubble.js";
import { $, button, element } from "./dom.js";
import { act, settled } from "./steps.js";
import { state, update, watch } from "./store.js";

function addressOf(position) {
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

/** Signs the scan and opens the next, unless a step that was still pending is refused. */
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
  const row = ({ title, signed, flags }, position) =>
    element(
      "li",
      { ariaCurrent: position === POSITION },
      element("a", { href: addressOf(position) }, title),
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
  const notes = stale
    ? ["This scan's data have changed since you signed it. Check the contours and sign again."]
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

/** Also called if the scan cannot be opened, so that the reader can choose another. */
export function setUpWorklist() {
  $("#worklist").hidden = false;
  $("#worklist").onclick = showWorklist;
}

/** Called once the pictures are shown, so that nothing is signed unseen. The next scan then loads. */
export async function setUpReview() {
  update({ worklist: await get("position") });
  const { position, count } = state.worklist;
  setUpWorklist();
  $("#worklist").textContent = `Scan ${position + 1} of ${count}`;
  $("#read").hidden = false;
  $("#reopen-dialog .primary").onclick = async () => {
    if (!$("#reason").reportValidity()) return;
    $("#reopen-dialog").close();
    if (await act({ action: "reopen", reason: $("#reason").value })) $("#reason").value = "";
  };
  watch(["work"], showRead);
}
