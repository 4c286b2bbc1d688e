// Starts the page.

import { setUpAdjudication } from "./adjudication.js";
import { get } from "./api.js";
import { say } from "./bubble.js";
import { ctDisplay } from "./ct.js";
import { setUpDialogs } from "./dialogs.js";
import { setUpDisplay } from "./display.js";
import { $ } from "./dom.js";
import { setUpEarlierWork } from "./earlier-work.js";
import { setUpFollowUp } from "./follow-up.js";
import { listen } from "./gestures.js";
import { setUpKeys } from "./keys.js";
import { setUpLesionList } from "./lesion-list.js";
import { ProjectionPane } from "./projection-pane.js";
import { setUpReview } from "./review.js";
import { SlicePane } from "./slice-pane.js";
import { act, showWork } from "./steps.js";
import { state, watch } from "./store.js";
import { setUpTools } from "./tools.js";
import { setUpTotals } from "./totals.js";
import { offerWorklist, setUpWorklist } from "./worklist.js";

function setUpHistory() {
  for (const action of ["undo", "redo"]) {
    $(`#${action}`).onclick = () => act({ action });
    watch(["work"], () => ($(`#${action}`).disabled = !state.work[`can_${action}`]));
  }
  watch(["pending", "unsaved"], () => {
    document.body.ariaBusy = state.pending > 0;
    const done = state.unsaved ? "The last step was not saved" : "Saved";
    $("#saved").textContent = state.pending ? "Working…" : done;
    $("#saved").className = state.unsaved ? "refusal" : "";
  });
}

const reviewing = "reviewing" in document.body.dataset;
const [scan, work] = await Promise.all([get("scan"), get("work")]).catch((error) => {
  say(error.message);
  if (reviewing) offerWorklist();
  throw error;
});
const deciding = work.baseline?.tracks[0];
const lesion = deciding
  ? (work.lesions.find((row) => deciding.after.includes(row.lesion)) ?? deciding)
  : work.lesions.findLast((row) => row.status !== "removed");
showWork(work, {
  scan,
  ...(work.adjudication && { tool: "locate" }),
  method: work.whole_body ? scan.protocol_method : scan.method,
  window: [0, scan.top],
  ...ctDisplay(scan),
  cursor: lesion?.voxel ?? scan.body.map(([start, stop]) => Math.floor((start + stop) / 2)),
});

const [height, , width] = scan.body.map(([start, stop], i) => (stop - start) * scan.spacing_mm[i]);
$("#panes").classList.toggle("tall", height > width);
$("#panes").classList.toggle("paired", Boolean(work.baseline?.aligned));

export const panes = [
  ...scan.planes.map(({ name }, axis) => new SlicePane($(`#${name}`), axis)),
  new ProjectionPane($("#projection")),
];
if (work.baseline) setUpFollowUp();
if (work.baseline?.aligned) {
  const [axial, coronal, , projection] = panes;
  panes.push(
    new SlicePane($("#baseline-axial"), 0, axial),
    new SlicePane($("#baseline-coronal"), 1, coronal),
    new ProjectionPane($("#baseline-projection"), projection),
  );
}
for (const pane of panes) listen(pane, panes);
setUpHistory();
setUpTools();
setUpDisplay(panes);
setUpLesionList();
setUpTotals();
setUpEarlierWork();
setUpDialogs();
setUpKeys(panes);
document.title = [scan.label, "petvol"].filter(Boolean).join(" · ");
await Promise.all(panes.map((pane) => pane.firstShown));
performance.mark("pictures");
if (reviewing) await setUpWorklist();
if (work.read) setUpReview();
if (work.adjudication) setUpAdjudication();
