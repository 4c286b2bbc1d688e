// How the views look: colour map, window, zoom, fusion, and the value under the pointer.

import { say } from "./bubble.js";
import { setUpCt } from "./ct.js";
import { $, $$, element, figure } from "./dom.js";
import { zoom } from "./gestures.js";
import { state, update, watch } from "./store.js";

function typedWindow() {
  const [low, top] = [$("#low").valueAsNumber, $("#top").valueAsNumber];
  if (!(low < top)) say("The top of the colour map must be above its bottom.");
  update({ window: low < top ? [low, top] : state.window });
}

function showProbe() {
  if (!state.probe) return $("#readout").replaceChildren();
  const { value, hu, at } = state.probe;
  const unit = state.scan.unit === "unknown" ? "" : ` ${state.scan.unit}`;
  $("#readout").replaceChildren(
    element("b", {}, figure(value) + unit, hu !== undefined && ` · ${Math.round(hu)} HU`),
    ` at ${at.map((mm) => mm.toFixed(1)).join(",")}`,
  );
}

export function setUpDisplay(panes) {
  for (const button of $$("[data-colours]")) {
    button.onclick = () => update({ colours: button.dataset.colours });
  }
  watch(["colours"], () => {
    for (const button of $$("[data-colours]"))
      button.ariaPressed = button.dataset.colours === state.colours;
    $("#ramp").className = state.colours;
  });
  watch(["window"], () => {
    [$("#low").value, $("#top").value] = state.window.map((end) => Number(end.toPrecision(3)));
  });
  $("#low").onchange = $("#top").onchange = typedWindow;

  $("#zoom-in").onclick = () => zoom(panes, 2);
  $("#zoom-out").onclick = () => zoom(panes, -2);
  $("#zoom-fit").onclick = () => panes.forEach((pane) => pane.fit());
  for (const { root, twin } of panes) {
    $(".enlarge", root).onclick = () => [root, twin?.root].forEach((each) => each?.classList.toggle("large"));
  }

  $("#harmonised").hidden = !state.scan.filtered;
  $("#harmonised").onclick = ({ target }) => {
    update({ unharmonised: !state.unharmonised });
    target.ariaPressed = !state.unharmonised;
  };
  if (state.scan.cts.length) setUpCt();
  watch(["probe"], showProbe);
}
