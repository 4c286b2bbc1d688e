// The offer of work that was saved when this scan was read with other options.

import { $, button, element } from "./dom.js";
import { act } from "./steps.js";
import { state, watch } from "./store.js";

function show() {
  const offer = state.work.earlier_work;
  $("#earlier-work").hidden = !offer;
  if (!offer) return;
  const whose = offer.certain
    ? "this scan, loaded with other options (such as another weight or scanner profile)"
    : "a scan on the same grid, which may be this one loaded with other options";
  const contours = `${offer.lesions} contour${offer.lesions === 1 ? "" : "s"}`;
  const when = new Date(offer.saved_at).toLocaleString();
  const label = state.work.numbers.length ? "Open it in place of this work" : "Open it to check";
  $("#earlier-work").replaceChildren(
    element("p", { className: "refusal" }, `Work with ${contours} was saved on ${when} for ${whose}.`),
    button(label, () => act({ action: "open earlier work" })),
  );
}

export const setUpEarlierWork = () => watch(["work"], show);
