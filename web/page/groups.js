// Divides the switches among the cards of the map. One row of hundreds of leaves would be
// unreadable, so each pod gets a card, and what joins the pods lies in a band above them.

import {byName, isTrunk, otherEnd} from './model.js';

/**
 * @typedef {import('./model.js').FabricNode} FabricNode
 * @typedef {{spines: FabricNode[], leaves: FabricNode[]}} Group
 * @typedef {{band: FabricNode[][], groups: Group[]}} Grouping - the band's levels are top first
 */

const LEAF = 1;
const SPINE = 2;
const MOST_LEAVES_ON_A_CARD = 40;

/**
 * The switches that hang together if nothing above the spines counts.
 * @param {FabricNode[]} leaves
 * @returns {Group[]}
 */
function findPods(leaves) {
  /** @type {Set<FabricNode>} */
  const placed = new Set();
  const pods = [];
  for (const first of leaves) {
    if (placed.has(first)) {
      continue;
    }
    const members = new Set([first]);
    for (const member of members) {
      placed.add(member);
      for (const link of member.links.values()) {
        if (isTrunk(link) && otherEnd(link, member).level <= SPINE) {
          members.add(otherEnd(link, member));
        }
      }
    }
    const sorted = [...members].sort(byName);
    pods.push({
      spines: sorted.filter(({level}) => level === SPINE),
      leaves: sorted.filter(({level}) => level === LEAF),
    });
  }
  return pods;
}

/**
 * @template T
 * @param {T[]} items
 * @param {number} size
 * @returns {T[][]}
 */
export function chunks(items, size) {
  const count = Math.ceil(items.length / size);
  return Array.from({length: count}, (_, index) => items.slice(index * size, (index + 1) * size));
}

/**
 * @param {import('./model.js').Fabric} fabric
 * @returns {Grouping}
 */
export function groupSwitches(fabric) {
  const switches = fabric.nodes.filter(({level}) => level > 0).sort(byName);
  if (!switches.length) {
    // Two hosts, back to back.
    return {band: [], groups: [{spines: [], leaves: fabric.nodes}]};
  }
  const levels = [...new Set(switches.map(({level}) => level))].sort((a, b) => b - a);
  const rows = levels.map((wanted) => switches.filter(({level}) => level === wanted));
  const leaves = rows[rows.length - 1];

  const pods = rows.length > SPINE ? findPods(leaves) : [];
  if (pods.length && pods.every((pod) => pod.leaves.length <= 2 * MOST_LEAVES_ON_A_CARD)) {
    return {band: rows.slice(0, -SPINE), groups: pods};
  }
  const fitsOneCard = rows.length > LEAF && leaves.length <= MOST_LEAVES_ON_A_CARD;
  const size = fitsOneCard ? leaves.length : Math.ceil(Math.sqrt(leaves.length));
  return {
    band: rows.slice(0, -LEAF),
    groups: chunks(leaves, size).map((chunk) => ({spines: [], leaves: chunk})),
  };
}
