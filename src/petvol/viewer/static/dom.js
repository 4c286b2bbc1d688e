// Building elements. Strings become text nodes, so no name can turn into markup.

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(2).filter(Boolean));
  return made;
}

export function button(label, onclick, properties) {
  return element("button", { onclick, ...properties }, label);
}

export function options(names, chosen) {
  return names.map((name) => element("option", { selected: name === chosen }, name));
}

/** Three significant figures with no exponent, as in the report. */
export function figure(value) {
  if (value === null || value === undefined) return "–";
  const magnitude = value ? Math.floor(Math.log10(Math.abs(value))) : 2;
  return value.toFixed(clamp(2 - magnitude, 0, 4));
}

export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}
