// A follow-up against its baseline: the response so far, and which lesion is which.

import { $, element, figure } from "./dom.js";
import { act, goTo } from "./steps.js";
import { state, update, watch } from "./store.js";

function track({ status, before, after, voxel, sul_peak_from, sul_peak_to, by_reader }) {
  const onclick = () => (after.length ? goTo(after[0]) : voxel && update({ cursor: voxel }));
  const names = [before, after].map((numbers) => numbers.join(", ") || "none").join(" → ");
  return element(
    "button",
    { className: "quiet track", onclick },
    element("b", {}, names),
    element("span", { className: `tag ${status}` }, by_reader ? `${status}, by you` : status),
    element("span", {}, `SULpeak ${figure(sul_peak_from)} → ${figure(sul_peak_to)}`),
  );
}

function linkMenu(number, lesions) {
  const option = (value, text) => element("option", { value }, text);
  const onchange = ({ target: { value } }) =>
    act({ action: "link", number, to: Number(value) || value });
  return element(
    "select",
    { ariaLabel: "At baseline", onchange },
    element("option", { disabled: true, selected: true }, `At baseline, number ${number} was…`),
    Object.entries(lesions).map(([old, name]) => option(old, `${old}: ${name}`)),
    option("not new", "There, but not outlined"),
    option("new", "Not there: it is new"),
    option("aligned", "As the alignment says"),
  );
}

function show() {
  const { time_point, lesions, tracks, response } = state.work.baseline;
  const heading = `${response.percist}${response.provisional ? ", provisional" : ""}`;
  $("#follow-up").replaceChildren(
    element("h2", {}, `Against ${time_point}: `, element("span", { id: "percist" }, heading)),
    element("p", {}, response.reason),
    element("div", {}, tracks.map(track)),
    state.selected ? linkMenu(state.selected, lesions) : "",
  );
}

export function setUpFollowUp() {
  $("#follow-up").hidden = $("#compare").hidden = false;
  $("#compare").onclick = () => {
    $("#compare").ariaPressed = $("#panes").classList.toggle("paired");
  };
  watch(["work", "selected"], show);
}
