// The page's state, and the functions that are called when part of it changes.

export const state = {
  scan: null, // fixed: geometry, unit, methods
  work: null, // the server's latest description of the lesions
  drawing: 0, // goes up whenever the pictures' outlines change
  selected: null, // a lesion's number
  cursor: null, // the voxel that the views share
  tool: "outline",
  toolBefore: null, // the tool to return to after a one-click tool
  method: null,
  radiusMm: 6,
  ball: false,
  above: null, // the lowest uptake that the brush and the lasso take
  window: [0, 1],
  colours: "inverse",
  layers: "pet", // what the slices show: "pet", "fused" or "ct"
  ctWindow: null, // level and width
  blend: 0.7, // from CT alone to PET alone; half way, both are at full strength
  contours: true,
  unharmonised: false, // whether the views show the image without its harmonising filter
  worklist: null, // the reader's position in a cohort
  signing: false,
  probe: null, // what lies under the pointer
  pending: 0, // steps sent and not yet answered
  unsaved: false, // whether the last step could not be saved
};

const watchers = [];

export function update(changes) {
  Object.assign(state, changes);
  for (const [keys, react] of watchers) if (keys.some((key) => key in changes)) react();
}

/** Calls `react` now, and after each update of one of `keys`. */
export function watch(keys, react) {
  watchers.push([keys, react]);
  react();
}

export function lesionNumbered(number) {
  return state.work.lesions.find((row) => row.lesion === number);
}
