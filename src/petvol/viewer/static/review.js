// A reader's signature: the Deauville score, what is left to settle, signing and reopening.

import { say } from "./bubble.js";
import { $, button, element } from "./dom.js";
import { askReason } from "./reason.js";
import { act, settled } from "./steps.js";
import { state, update, watch } from "./store.js";
import { goToNext } from "./worklist.js";

const SCORES = ["1", "2", "3", "4", "5"];
const REOPENING =
  "This read is left out of the results until you sign it again. Later visits may then need signing again too. " +
  "The log keeps the old signature, and your reason.";

const verdict = () => `${state.work.baseline?.response.category} ${state.work.read.assessment?.deauville}`;

/** Signs the scan and opens the next, unless a pending step is refused or changes the verdict. */
export async function sign() {
  if (!state.worklist || !state.work.read || state.signing) return;
  update({ signing: true });
  const [waited, seen] = [state.pending > 0, verdict()];
  let ready = (await settled()) || !waited;
  if (ready && verdict() !== seen) ready = say("Your last step changed the result. Check it, and sign again.");
  const done = ready && (state.work.read.signed_at || (await act({ action: "sign" })));
  if (!(done && (await goToNext()))) update({ signing: false });
}

async function reopen() {
  const reason = await askReason("Reopen this read", REOPENING, "Reopen the read");
  if (reason) act({ action: "reopen", reason });
}

function deauville({ deauville, deauville_suggested, deauville_reason }, locked) {
  const choose = (score) => () => act({ action: "deauville", score: score === deauville_suggested ? null : score });
  const choice = (score) =>
    button(score, choose(score), { ariaPressed: score === deauville, disabled: locked, ariaLabel: `Deauville ${score}` });
  const suggestion = deauville_suggested ? `suggested ${deauville_suggested}` : "no suggestion";
  return element(
    "div",
    { id: "deauville", title: deauville_reason },
    element("span", {}, "Deauville ", element("b", {}, deauville ?? "–"), element("small", {}, ` ${suggestion}`)),
    element("span", { className: "choices" }, SCORES.map(choice)),
  );
}

function showRead() {
  const { signed_at, note, obstacles, final, assessment } = state.work.read;
  const { reader, flags } = state.worklist;
  const shown = state.work.baseline?.response.category_reason;
  const notes = note ? [note] : flags.filter((flag) => !/^(Not reviewed|Stale)/.test(flag) && flag !== shown);
  const main = { className: "primary", title: "Enter" };
  const parts = signed_at
    ? [
        element("p", {}, `Signed by ${reader}, ${new Date(signed_at).toLocaleString()}`),
        button("Reopen", reopen),
        button(final ? "Final" : "Mark as final", () => act({ action: "final" }), { disabled: final }),
        button("Next", sign, main),
      ]
    : [
        element("div", { id: "obstacles" }, [...obstacles, ...notes].map((text) => element("p", { className: "refusal" }, text))),
        button(`Sign as ${reader}`, sign, main),
      ];
  const scored = assessment && !state.work.no_percist_reason;
  $("#read").replaceChildren(scored ? deauville(assessment, Boolean(signed_at)) : "", ...parts);
}

export function setUpReview() {
  $("#read").hidden = false;
  watch(["work"], showRead);
}
