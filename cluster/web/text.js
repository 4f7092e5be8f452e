// How both pages show things. All that comes from the gateway is set as text, never as markup.

const LARGE = new Intl.NumberFormat("en", { notation: "compact", compactDisplay: "long", maximumSignificantDigits: 3 });

/** @param {number} number */
export function large(number) {
  return LARGE.format(number);
}

/**
 * It rounds down, so that 100% means all.
 * @param {number} share
 */
export function percent(share) {
  return `${(Math.floor(share * 1000) / 10).toFixed(1)}%`;
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
export function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page lacks ${id}`);
  return found;
}

/**
 * A screen reader would repeat a text that is set again.
 * @param {string} id
 * @param {string} text
 */
export function show(id, text) {
  const shown = element(id, HTMLElement);
  if (shown.textContent !== text) shown.textContent = text;
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
