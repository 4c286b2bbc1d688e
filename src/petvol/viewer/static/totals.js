// The totals above the list, and the whole-body review below it.

import { $, element, figure } from "./dom.js";
import { act } from "./steps.js";
import { borrow } from "./tools.js";
import { state, update, watch } from "./store.js";

function card(id, caption, text) {
  return element("div", {}, element("b", { id }, text), element("span", {}, caption));
}

function showTotal() {
  const { total, whole_body, reviewed } = state.work;
  const unreviewed = whole_body && !reviewed;
  $("#total").classList.toggle("candidate", Boolean(unreviewed));
  $("#total").replaceChildren(
    card("total-volume", total.name, `${figure(total.volume_ml)} mL`),
    card("total-tlg", "TLG", figure(total.tlg)),
    card("total-count", unreviewed ? "regions" : "lesions", String(total.lesions)),
    card("total-dmax", "Dmax, mm", figure(total.dmax_mm)),
  );
}

async function preselect() {
  if (await act({ action: "preselect" }))
    update({ tool: "remove", method: state.scan.protocol_method });
}

function percist() {
  const { total, liver, no_sul_reason } = state.work;
  if (no_sul_reason) return element("p", {}, "No SULpeak. ", no_sul_reason);
  const verdict = { true: ": measurable", false: ": not measurable" }[total.measurable] ?? "";
  const threshold =
    liver && ` · PERCIST threshold ${figure(total.percist_threshold)}${verdict}`;
  return element("p", {}, `SULpeak ${figure(total.sul_peak)}`, threshold);
}

function showReview() {
  const { whole_body } = state.work;
  const heading = element("h2", {}, "Whole body");
  if (!whole_body) {
    const start = element("button", { onclick: preselect }, "Preselect SUV ≥ 4, ≥ 3 mL");
    return $("#review").replaceChildren(heading, start);
  }
  const tool = (label, name) =>
    element(
      "button",
      { ariaPressed: state.tool === name, onclick: () => (name === "liver" ? borrow(name) : update({ tool: name })) },
      label,
    );
  const onchange = ({ target }) => act({ action: "review", reviewed: target.checked });
  const reviewed = element("input", { type: "checkbox", checked: state.work.reviewed, onchange });
  $("#review").replaceChildren(
    heading,
    element("label", {}, reviewed, " Reviewed"),
    element(
      "span",
      { className: "choices" },
      tool("Remove normal", "remove"),
      tool("Add lesion", "outline"),
      tool("Set liver", "liver"),
    ),
    percist(),
  );
}

export function setUpTotals() {
  watch(["work"], showTotal);
  watch(["work", "tool"], showReview);
}
