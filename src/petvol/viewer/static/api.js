// Requests to the server. Every failure becomes an Error with a message for the reader.

const NO_ANSWER =
  "The server does not answer. Your work up to this step is saved: " +
  "start petvol again, and open the address that it prints.";
const FAILED = "The server failed. The reason is in the terminal where petvol runs. Earlier steps are saved.";
const [STALE, REFUSED, UNSAVED] = [409, 422, 507];

/** The scan's position in a cohort's worklist. */
export const POSITION = Number(new URLSearchParams(location.search).get("scan"));

/**
 * Names this tab, whose steps only it may undo. The name is stored only between one page and the
 * next, so that it outlasts a reload but is not copied to a duplicated tab.
 */
export const TAB = tabName();

function tabName() {
  let name = String(Math.random());
  try {
    name = sessionStorage.getItem("tab") ?? name;
    sessionStorage.removeItem("tab");
    addEventListener("pagehide", () => sessionStorage.setItem("tab", name));
  } catch {
    // A browser that blocks cookies refuses storage too, and a reloaded tab then counts as a new one.
  }
  return name;
}

async function call(route, query, init) {
  const address = `${route}?scan=${POSITION}&${new URLSearchParams(query)}`;
  const response = await fetch(address, init).catch(() => null);
  const answer = response?.headers.get("Petvol-Answer"); // it describes a binary body
  if (answer) return { ...JSON.parse(answer), body: await response.arrayBuffer() };
  if (response?.ok) return response.json();
  const status = response?.status ?? 403;
  const refusal = [STALE, REFUSED, UNSAVED].includes(status) && (await response.json()).refusal;
  throw Object.assign(new Error(refusal || (status === 403 ? NO_ANSWER : FAILED)), {
    stale: status === STALE,
    unsaved: ![STALE, REFUSED].includes(status),
  });
}

export const get = (route, query = {}) => call(route, query);
export const post = (route, body, query = {}) => call(route, query, { method: "POST", body });

/** Runs `job` one at a time. Calls made meanwhile collapse into one more run, with the newest. */
export function latest(job) {
  let running = false;
  let waiting = null;
  return async (...args) => {
    waiting = args;
    if (running) return;
    running = true;
    try {
      while (waiting) {
        const next = waiting;
        waiting = null;
        await job(...next);
      }
    } finally {
      running = false;
    }
  };
}
