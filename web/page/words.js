// Short descriptions of nodes, links and times.

import {grouped} from './dom.js';

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;

/** @type {(node: import('./model.js').FabricNode) => string} */
export const describeNode = ({level, lid, guid}) => (
  `${level ? 'switch' : 'host'} · LID ${lid} · ${guid}`
);

/** @type {(link: import('./model.js').Link) => string} */
export const describeLink = ({condition, gbps, load}) => (
  [condition, gbps && `${gbps} Gb/s`, load !== null && `${load}% load`].filter(Boolean).join(' · ')
);

/**
 * @param {number} seconds
 * @returns {string}
 */
export function describeAge(seconds) {
  const [minute, hour, day] = [60, 3600, 86400];
  if (seconds < 2 * minute) {
    return `${seconds} s ago`;
  }
  if (seconds < 2 * hour) {
    return `${Math.round(seconds / minute)} min ago`;
  }
  if (seconds < 2 * day) {
    return `${Math.round(seconds / hour)} h ago`;
  }
  return `${Math.round(seconds / day)} days ago`;
}

/**
 * Sentences name each node with its GUID, which a narrow panel has no room for.
 * @type {(sentence: string) => string}
 */
export const withoutGuids = (sentence) => sentence.replace(/" \(0x[0-9a-f]{16}\)/g, '"');
