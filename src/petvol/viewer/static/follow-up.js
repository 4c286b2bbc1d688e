// A follow-up against its baseline: the category, what decides it, and the reader's overruling.

import { $, button, element, figure, options } from "./dom.js";
import { askReason } from "./reason.js";
import { act, goTo } from "./steps.js";
import { state, update, watch } from "./store.js";

const OTHER_CRITERIA = { percist: "PERCIST", lugano: "Lugano", recip: "RECIP" };

/** Whether the page shows a read that its reader can still change. */
export const isEditable = () => Boolean(state.work.read && !state.work.read.signed_at);

/** A SULpeak where both scans have SUL, and otherwise the peak in the scan's unit. */
function peaks(row) {
  const [name, key] = (row.sul_peak_from ?? row.sul_peak_to) === null ? ["peak", "peak"] : ["SULpeak", "sul_peak"];
  return `${name} ${figure(row[`${key}_from`])} → ${figure(row[`${key}_to`])}`;
}

/** Accepts or dismisses a new focus, and shows the next one. */
async function decide(message) {
  const next = (await act(message))?.baseline.tracks.find((each) => each.undecided);
  if (next) goTo(next.after[0]);
}

function track(row) {
  const { status, before, after, voxel, by_reader } = row;
  const onclick = () => (after.length ? goTo(after[0]) : voxel && update({ cursor: voxel }));
  const names = [before, after].map((numbers) => numbers.join(", ") || "none").join(" → ");
  const [number] = after;
  const undecided = row.undecided && isEditable();
  return element(
    "div",
    { className: "track" },
    element(
      "button",
      { className: "quiet", onclick, title: peaks(row) },
      element("b", {}, names),
      element("span", { className: `tag ${status}` }, by_reader ? `${status}, by the reader` : status),
      element("span", {}, undecided ? "" : peaks(row)),
    ),
    undecided && [
      button("Accept", () => decide({ action: "link", number, to: "new" }), { title: "It is a new lesion" }),
      button("Dismiss", () => decide({ action: "remove", number }), { title: "It is not a lesion" }),
    ],
  );
}

async function overrule() {
  const { categories, response } = state.work.baseline;
  const others = categories.filter((name) => name !== response.category);
  const menu = element("select", { ariaLabel: "Category" }, options(others));
  const reason = await askReason(
    "Overrule the category",
    element("label", {}, `In place of ${response.category}, sign `, menu),
    "Use this category",
  );
  if (reason) act({ action: "overrule", category: menu.value, reason });
}

function show() {
  const { criteria, aligned, tracks, response } = state.work.baseline;
  const { category, category_reason, overruled, overruled_reason, flags } = response;
  const others = Object.entries(OTHER_CRITERIA)
    .filter(([name]) => name !== response.criteria && response[name])
    .map(([name, title]) => `${title}: ${response[name]}.`);
  const change = overruled
    ? button("Withdraw", () => act({ action: "overrule", category: null }), { title: `Go back to ${overruled}` })
    : button("Overrule", overrule);
  const scrolled = $("#tracks")?.scrollTop;
  const parts = [
    element("h2", {}, element("span", { id: "category" }, category), ` by ${criteria}`),
    isEditable() && aligned && change,
    element("p", { id: "category-reason" }, [category_reason, ...others].join(" ")),
    overruled && element("p", {}, `Calculated: ${overruled}. ${overruled_reason}`),
    flags && element("p", { className: "refusal" }, `Flagged: ${flags}.`),
    element("div", { id: "tracks" }, tracks.map(track)),
  ];
  $("#follow-up").replaceChildren(...parts.filter(Boolean));
  $("#tracks").scrollTop = scrolled ?? 0;
}

export function setUpFollowUp() {
  $("#follow-up").hidden = false;
  $("#compare").hidden = !state.work.baseline.aligned;
  $("#compare").onclick = () => {
    $("#compare").ariaPressed = $("#panes").classList.toggle("paired");
  };
  watch(["work"], show);
}
