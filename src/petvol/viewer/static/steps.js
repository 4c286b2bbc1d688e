// Sending the reader's steps, in order, and showing the lesions that come back.

import { get, latest, post, TAB } from "./api.js";
import { expireMessage, lastClickPosition, say } from "./bubble.js";
import { lesionNumbered, state, update } from "./store.js";

let queue = Promise.resolve();

/**
 * The reader's latest selection. Each is a new object, and a step keeps the one that it started
 * with, so a slow answer cannot change a later selection.
 */
let selection = { number: null };

export function select(number) {
  selection = { number };
  update({ selected: number });
}

export function goTo(number) {
  select(number);
  update({ cursor: lesionNumbered(number).voxel });
}

/** Resolves to the server's answer, or to null if the step was refused, which is then shown. */
export function act(message) {
  const [at, selectionAtStart] = [lastClickPosition(), selection];
  const pointed = message.voxel && { cursor: message.voxel }; // moved with the answer, to redraw once
  update({ pending: state.pending + 1 });
  queue = queue.then(async () => {
    try {
      if (selectionAtStart.stale) throw new Error(selectionAtStart.stale);
      const { revision } = state.work;
      const sent = { selected: selectionAtStart.number, revision, tab: TAB, ...message };
      const answer = await post("act", JSON.stringify(sent));
      expireMessage();
      selectionAtStart.number = answer.select ?? selectionAtStart.number;
      showWork(answer, { ...pointed, ...(answer.cursor && { cursor: answer.cursor }) });
      return answer;
    } catch (error) {
      if (error.stale) await catchUp(error.message);
      say(error.message, at);
      update({ work: state.work, unsaved: state.unsaved || error.unsaved, ...pointed });
      return null;
    } finally {
      update({ pending: state.pending - 1 });
    }
  });
  return queue;
}

/** Merges the server's answer, which has only the rows that changed, into the state. */
export function showWork(answer, more) {
  const rows = new Map([...(state.work?.lesions ?? []), ...answer.lesions].map((r) => [r.lesion, r]));
  const work = { ...answer, lesions: answer.numbers.map((number) => rows.get(number)) };
  update({
    work,
    selected: work.numbers.includes(selection.number) ? selection.number : null,
    unsaved: false,
    ...(answer.redrawn && { drawing: state.drawing + 1 }),
    ...more,
  });
}

/** Shows what another tab has done. Steps that were queued before that are dropped. */
export async function catchUp(reason) {
  selection.stale = reason;
  selection = { number: selection.number };
  await get("work").then(showWork, () => {});
}

/** Reloads the lesions if a picture was drawn at a later `revision` than the page has. */
export const noticeRevision = latest(async (revision) => {
  if (state.pending || !(revision > state.work.revision)) return;
  const reason = "The lesions were changed in another tab. The page now shows the current lesions.";
  await catchUp(reason);
  say(reason, undefined, "notice");
});

/** Resolves once every step so far has been answered. */
export const settled = () => queue;
