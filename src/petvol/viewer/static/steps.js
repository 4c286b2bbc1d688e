// Sending the reader's steps, in order, and taking in the work that comes back.

import { get, latest, post } from "./api.js";
import { here, say } from "./bubble.js";
import { lesionNumbered, state, update } from "./store.js";

let queue = Promise.resolve();

/**
 * What the reader last chose. Each new choice is a new object, and a step belongs to the one that
 * it was made under, so a slow answer cannot move a later selection.
 */
let choice = { number: null };

export function select(number) {
  choice = { number };
  update({ selected: number });
}

export function goTo(number) {
  select(number);
  update({ cursor: lesionNumbered(number).voxel });
}

/** Resolves to the server's answer, or to null if the step was refused, which is then shown. */
export function act(message) {
  const [at, madeUnder] = [here(), choice];
  const pointed = message.voxel && { cursor: message.voxel }; // with the answer: one picture, not two
  update({ pending: state.pending + 1 });
  queue = queue.then(async () => {
    try {
      if (madeUnder.stale) throw new Error(madeUnder.stale);
      const { revision } = state.work;
      const sent = { selected: madeUnder.number, revision, ...message };
      const answer = await post("act", JSON.stringify(sent));
      madeUnder.number = answer.select ?? madeUnder.number;
      adopt(answer, { ...pointed, ...(answer.cursor && { cursor: answer.cursor }) });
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

/** An answer holds only the rows that changed. */
export function adopt(answer, more) {
  const rows = new Map([...(state.work?.lesions ?? []), ...answer.lesions].map((r) => [r.lesion, r]));
  const work = { ...answer, lesions: answer.numbers.map((number) => rows.get(number)) };
  update({
    work,
    selected: work.numbers.includes(choice.number) ? choice.number : null,
    unsaved: false,
    ...(answer.redrawn && { drawing: state.drawing + 1 }),
    ...more,
  });
}

/** Shows what another tab has done. Steps that were meant for the old picture are dropped. */
export async function catchUp(reason) {
  choice.stale = reason;
  choice = { number: choice.number };
  await get("work").then(adopt, () => {});
}

/** For a picture that was drawn at `revision`. */
export const noticeRevision = latest(async (revision) => {
  if (state.pending || !(revision > state.work.revision)) return;
  const reason = "The lesions were changed in another tab. The page shows them now.";
  await catchUp(reason);
  say(reason, undefined, "notice");
});

/** Resolves once every step so far has been answered. */
export const settled = () => queue;
