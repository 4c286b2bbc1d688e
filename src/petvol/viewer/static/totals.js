// The totals above the list, and the whole-body review below it.

import { say } from "./bubble.js";
import { $, button, element, figure } from "./dom.js";
import { act } from "./steps.js";
import { useOnce } from "./tools.js";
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
    whole_body ? element("p", { id: "coverage" }, `The total covers ${total.coverage}.`) : "",
    sites(),
  );
}

/** The total by site, in a table that stays open or closed as the reader left it. */
function sites() {
  if (!state.work.sites.length) return "";
  const line = (tag, cells) => element("tr", {}, cells.map((cell) => element(tag, {}, cell)));
  const rows = state.work.sites.map(({ site, lesions, volume_ml, tlg }) =>
    line("td", [site, String(lesions), figure(volume_ml), figure(tlg)]),
  );
  return element(
    "details",
    { id: "sites", open: Boolean($("#sites")?.open) },
    element("summary", {}, "By site"),
    element("table", {}, line("th", ["Site", "Count", "mL", "TLG"]), rows),
  );
}

async function find() {
  const known = new Set(state.work.numbers);
  const answer = await act({ action: "find", method: state.method });
  if (!answer) return;
  if (answer.numbers.some((number) => !known.has(number))) update({ tool: "remove" });
  else say(known.size ? "No further lesion was found." : "No lesion was found.", undefined, "notice");
}

async function preselect() {
  if (await act({ action: "preselect" }))
    update({ tool: "remove", method: state.scan.protocol_method });
}

/** One reference region: its SUL, and the buttons that place and clear it. */
function reference(organ, title) {
  const { total, [organ]: voxel } = state.work;
  const [mean, sd] = [total[`${organ}_sul_mean`], total[`${organ}_sul_sd`]];
  const show = () => update({ cursor: voxel.map(Math.round) });
  const text = mean === null ? title : `${title} SUL ${figure(mean)} ± ${figure(sd)}`;
  return element(
    "div",
    { className: "reference", id: organ },
    button(text, show, { className: "quiet", disabled: !voxel }),
    button(`Set ${organ}`, () => useOnce(organ), { ariaPressed: state.tool === organ }),
    voxel && button("×", () => act({ action: organ }), { ariaLabel: `Clear ${organ}` }),
  );
}

function percist() {
  const { total, no_sul_reason, no_liver_reason, no_percist_reason } = state.work;
  if (no_percist_reason) return [element("p", {}, no_percist_reason)];
  if (no_sul_reason) return [element("p", {}, "No SULpeak. ", no_sul_reason)];
  const verdict = { true: ": measurable", false: ": not measurable" }[total.measurable] ?? "";
  const threshold =
    total.percist_threshold && ` · threshold ${figure(total.percist_threshold)}${verdict}`;
  return [
    reference("liver", "Liver"),
    no_liver_reason && element("p", { className: "refusal" }, no_liver_reason),
    reference("aorta", "Aorta"),
    element("p", {}, `SULpeak ${figure(total.sul_peak)}`, threshold),
  ];
}

function wholeBody() {
  const { whole_body, preselected, reviewed, lesions, read, total } = state.work;
  const sources = [
    button("Find", find, { title: "Propose lesions of any size, drawn by the chosen method" }),
    !preselected && button("Preselect SUV ≥ 4, ≥ 3 mL", preselect),
  ];
  if (!whole_body) return sources;
  const onchange = ({ target }) => act({ action: "review", reviewed: target.checked });
  const box = element("input", { type: "checkbox", checked: reviewed, onchange });
  const organs = lesions.filter((row) => row.organ_certain && row.status !== "removed").length;
  const labelled = lesions.filter((row) => row.organ && row.status !== "removed").length;
  const onclick = () => act({ action: "organs" });
  return [
    ...sources,
    organs > 0 && button(`Remove ${organs} normal`, onclick, { title: "Remove the regions that are certainly normal uptake (N)" }),
    !organs && labelled > 0 && button(`Remove ${labelled} probable`, () => act({ action: "labelled" }), { title: "Remove the regions that are probably normal uptake (Shift+N)" }),
    !read && element("label", {}, box, " Reviewed"),
    total.tracer &&
      element("p", { id: "tracer" }, `Normal uptake was identified for ${total.tracer}. ${total.tracer_reason}`),
  ];
}

function showReview() {
  const parts = [element("h2", {}, "Whole body"), wholeBody(), state.work.percist && percist()];
  $("#review").replaceChildren(...parts.flat().filter(Boolean));
}

export function setUpTotals() {
  watch(["work"], showTotal);
  watch(["work", "tool"], showReview);
}
