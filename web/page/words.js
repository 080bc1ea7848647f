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
 * "leaf03-00" and "leaf03-17" give "leaf03-00…17".
 * @param {string} first
 * @param {string} last
 * @returns {string}
 */
export function describeRange(first, last) {
  const stem = first.replace(/\d+$/, '');
  if (first === last) {
    return first;
  }
  return `${first}…${last.replace(/\d+$/, '') === stem ? last.slice(stem.length) : last}`;
}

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
 * Sentences name each node with its GUID. A narrow panel has room only for those that are needed.
 * @param {string} sentence
 * @param {import('./model.js').Fabric} fabric
 * @returns {string}
 */
export function withFewGuids(sentence, fabric) {
  return sentence.replace(/" \((0x[0-9a-f]{16})\)/g, (whole, guid) => {
    const node = fabric.byGuid.get(guid);
    return node && node.label === guid ? whole : '"';
  });
}
