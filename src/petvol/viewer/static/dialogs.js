// The dialogs that export, load contours and describe the scan.

import { POSITION, post, TAB } from "./api.js";
import { $, element } from "./dom.js";
import { showWork, catchUp, goTo, settled } from "./steps.js";
import { state } from "./store.js";

/** The dialog's main button runs `job`, which returns what to show. */
function setUp(name, job) {
  const dialog = $(`#${name}-dialog`);
  const [outcome, button] = [$(".outcome", dialog), $(".primary", dialog)];
  $(`#${name}`).onclick = () => {
    outcome.replaceChildren();
    dialog.showModal();
  };
  button.onclick = async () => {
    button.disabled = true;
    outcome.replaceChildren("Working…");
    await settled();
    const shown = await job(dialog).catch((error) => [
      element("p", { className: "refusal" }, error.message),
    ]);
    outcome.replaceChildren(...shown);
    button.disabled = false;
  };
}

async function writeFiles(dialog) {
  const choices = Object.fromEntries(new FormData($("form", dialog)));
  const sent = JSON.stringify({ ...choices, revision: state.work.revision });
  const { folder, address, files } = await post("export", sent).catch(async (error) => {
    if (error.stale) await catchUp(error.message);
    throw error;
  });
  const link = (name) =>
    element("a", { href: `${address}${encodeURIComponent(name)}?scan=${POSITION}`, target: "_blank" }, name);
  return [
    element("p", {}, "Written to ", element("b", { id: "exported" }, folder)),
    ...files.map(link),
  ];
}

async function loadFile(dialog) {
  const [file] = $("[type=file]", dialog).files;
  if (!file) throw new Error("Choose a file first.");
  const query = [["name", file.name], ["tab", TAB], ...new FormData($("form", dialog))];
  const answer = await post("contours", file, query);
  showWork(answer);
  goTo(answer.select);
  if (!answer.left_out.length) dialog.close();
  return answer.left_out.map((sentence) => element("p", {}, sentence));
}

export function setUpDialogs() {
  const { label, harmonised, scanner, unit, facts, no_suv_reason, dicom, ct } = state.scan;
  setUp("export", writeFiles);
  setUp("load", loadFile);
  $("#dicom-formats").disabled = !dicom;
  $("#no-dicom").hidden = dicom;
  $("#on-ct").hidden = !ct;

  const values = no_suv_reason
    ? element("span", { className: "refusal" }, `Not SUV: ${unit}`)
    : unit;
  $("#about").append(...[label, scanner].filter(Boolean).map((n) => `${n} · `), values, harmonised ? ", harmonised" : "", " · Details and keys");
  $("#about").onclick = () => $("#about-dialog").showModal();
  const rows = [["Unit", unit], ["No SUV", no_suv_reason], ...facts].filter(([, fact]) => fact);
  $("#facts").append(
    ...rows.flatMap(([name, fact]) => [element("dt", {}, name), element("dd", {}, fact)]),
  );
}
