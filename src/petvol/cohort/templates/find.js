// Narrows the index page to the patients whose name and status match.

const [search, status] = ["search", "status"].map((id) => document.getElementById(id));
const all = (selector) => [...document.querySelectorAll(selector)];
const statuses = new Map(all("[data-status]").map(({ dataset }) => [dataset.patient, dataset.status]));

function narrow() {
  const text = search.value.trim().toLowerCase();
  const matches = ({ patient, scan = "" }) =>
    [patient, scan].some((name) => name.toLowerCase().includes(text)) &&
    (!status?.value || statuses.get(patient) === status.value);
  for (const each of all("[data-patient]")) each.classList.toggle("unmatched", !matches(each.dataset));
  const found = new Set(all("[data-patient]:not(.unmatched)").map(({ dataset }) => dataset.patient));
  document.body.classList.toggle("single", found.size === 1);
  document.getElementById("found").textContent =
    text || status?.value ? `${found.size} patient${found.size === 1 ? "" : "s"} found` : "";
}

addEventListener("input", narrow);
addEventListener("pageshow", narrow); // the browser restores the fields on the way back
