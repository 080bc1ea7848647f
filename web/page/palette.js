// The map's colours. Those of the theme come from style.css.

const NAMES = /** @type {const} */ ([
  'panel', 'card', 'text', 'muted', 'link', 'switch', 'accent', 'unknown',
  'good', 'notice', 'warning', 'fault',
]);

/** @typedef {Record<typeof NAMES[number], string>} Palette */

/** From idle to full. They get darker, so they can be told apart without seeing hue. */
export const LOAD_COLOURS = [
  '#c5dcf0', '#d9e6c3', '#f3e58d', '#fbcb62', '#f9a64a', '#f07c3c', '#de4f3c', '#b92647', '#821452',
];

/** @returns {Palette} */
export function readPalette() {
  const style = getComputedStyle(document.documentElement);
  const entries = NAMES.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]);
  return Object.fromEntries(entries);
}

/** @type {(percent: number) => string} */
export const loadColour = (percent) => (
  LOAD_COLOURS[Math.round(percent / 100 * (LOAD_COLOURS.length - 1))]
);

/**
 * Black or white, whichever is easier to read.
 * @param {string} background - as #rrggbb
 * @returns {string}
 */
export function inkOn(background) {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(background.slice(at, at + 2), 16));
  return 0.3 * red + 0.59 * green + 0.11 * blue > 140 ? '#14202f' : '#ffffff';
}
