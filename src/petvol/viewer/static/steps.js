// Sending the reader's steps, in order, and taking in the work that comes back.

import { post } from "./api.js";
import { here, say } from "./bubble.js";
import { lesionNumbered, state, update } from "./store.js";

let queue = Promise.resolve();

/** Resolves to whether the step was taken. A refusal is shown where the reader clicked. */
export function act(message) {
  const at = here();
  const moved = message.voxel && { cursor: message.voxel }; // with the answer: one picture, not two
  update({ pending: state.pending + 1 });
  queue = queue.then(async () => {
    try {
      adopt(await post("act", JSON.stringify({ selected: state.selected, ...message })), moved);
      return true;
    } catch (error) {
      say(error.message, at);
      update({ work: state.work, ...moved }); // controls go back to what is true
      return false;
    } finally {
      update({ pending: state.pending - 1 });
    }
  });
  return queue;
}

export function adopt(work, more) {
  const kept = work.lesions.some((row) => row.lesion === work.touched && row.status !== "removed");
  update({ work, selected: kept ? work.touched : null, ...more });
}

export function goTo(number) {
  update({ selected: number, cursor: lesionNumbered(number).voxel });
}

/** Resolves once every step so far has been answered. */
export const settled = () => queue;
