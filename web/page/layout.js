// Gives every switch and every host port a box, so that the whole fabric fills the window.

import {chunks, groupSwitches} from './groups.js';
import {isTrunk, otherEnd} from './model.js';
import {describeRange} from './words.js';

/**
 * @typedef {import('./model.js').FabricNode} FabricNode
 * @typedef {import('./model.js').Link} Link
 * @typedef {{x: number, y: number, width: number, height: number}} Area
 * @typedef {Area & {node: FabricNode, link: ?Link, card: ?Card}} Box - a host has one for each link
 * @typedef {Area & {title: string}} Card
 * @typedef {Area & {count: number, card: ?Card}} Bundle - the room that many links cross
 *
 * @typedef {object} Layout
 * @property {Card[]} cards
 * @property {Bundle[]} bundles
 * @property {Box[]} boxes
 * @property {Map<FabricNode, Box[]>} boxesOf
 *
 * @typedef {object} Grid - how the cards, and the hosts under a leaf, are arranged
 * @property {number} columns
 * @property {number} hostColumns
 * @property {number} bandHeight
 * @property {number} cardWidth
 * @property {number} cardHeight
 * @property {number} hostHeight
 * @property {number} hostRows
 * @property {number} score
 */

const MARGIN = 10;
const CARD_GAP = 6;
const CARD_PADDING = 5;
const TITLE_HEIGHT = 14;
const FILLED = 0.86; // of the room that a box has
const BAND_SHARE = 0.45;
const BAND_SHARE_ABOVE_PODS = 0.33;
const WIDEST_SLOT = 150;
const TALLEST_HOST = 26;
const TALLEST_SWITCH = 30;
const NARROWEST_IN_BAND = 12;
const BIG_ENOUGH = 17; // for a name
const MOST_HOST_COLUMNS = 12;

/** @type {(node: FabricNode) => Link[]} */
const hostLinksOf = (node) => [...node.links.entries()]
  .filter(([, link]) => node.level > 0 && otherEnd(link, node).level === 0)
  .sort(([a], [b]) => a - b)
  .map(([, link]) => link);

/** @type {(nodes: FabricNode[]) => number} */
const countLinksDown = (nodes) => nodes.flatMap((node) => (
  [...node.links.values()].filter((link) => isTrunk(link) && otherEnd(link, node).level < node.level)
)).length;

/**
 * The share of the height that the band and its links get.
 * @param {import('./groups.js').Grouping} grouping
 * @param {number} rowsOfCards
 * @returns {number}
 */
function bandShare({band, groups}, rowsOfCards) {
  if (!band.length) {
    return 0;
  }
  const aboveOneRow = groups[0].spines.length ? BAND_SHARE_ABOVE_PODS : BAND_SHARE;
  return aboveOneRow / rowsOfCards ** 0.7;
}

/**
 * Tries each arrangement, and takes the one with the largest hosts and the fewest gaps.
 * @param {import('./groups.js').Grouping} grouping
 * @param {Area} area
 * @returns {Grid}
 */
function chooseGrid(grouping, area) {
  const {band, groups} = grouping;
  const slots = Math.max(...groups.map(({leaves}) => leaves.length));
  const allLeaves = groups.flatMap(({leaves}) => leaves);
  const hosts = Math.max(1, ...allLeaves.map((leaf) => hostLinksOf(leaf).length));
  const hostShare = groups[0].spines.length || !band.length ? 0.68 : 0.86;
  /** @type {Grid[]} */
  const grids = [];
  for (let columns = groups.length; columns > 0; columns--) {
    const rows = Math.ceil(groups.length / columns);
    const fullness = groups.length / (rows * columns);
    const bandHeight = area.height * bandShare(grouping, rows);
    const cardWidth = Math.min(area.width / columns - CARD_GAP, slots * WIDEST_SLOT);
    const cardHeight = (area.height - bandHeight) / rows - CARD_GAP;
    for (let hostColumns = 1; hostColumns <= MOST_HOST_COLUMNS; hostColumns++) {
      const hostRows = Math.ceil(hosts / hostColumns);
      const hostWidth = (cardWidth - 2 * CARD_PADDING) / slots / hostColumns;
      const room = (cardHeight - TITLE_HEIGHT - CARD_PADDING) * hostShare;
      const hostHeight = Math.min(room / hostRows, hostWidth * 1.5, TALLEST_HOST);
      const score = Math.min(hostWidth, hostHeight, BIG_ENOUGH) * fullness;
      grids.push(
        {columns, hostColumns, bandHeight, cardWidth, cardHeight, hostHeight, hostRows, score});
    }
  }
  return grids.reduce((best, grid) => (grid.score > best.score ? grid : best));
}

/** @type {() => Layout} */
export const emptyLayout = () => ({cards: [], bundles: [], boxes: [], boxesOf: new Map()});

class Placer {
  /** @param {Grid} grid */
  constructor(grid) {
    this.grid = grid;
    this.switchHeight = Math.min(grid.hostHeight * 1.35, TALLEST_SWITCH);
    /** @type {Layout} */
    this.layout = emptyLayout();
  }

  /** @param {Box} box */
  add(box) {
    this.layout.boxes.push(box);
    this.layout.boxesOf.set(box.node, [...(this.layout.boxesOf.get(box.node) || []), box]);
  }

  /**
   * @param {Box} parent
   * @param {boolean} isLeaf - hosts of other switches must leave room for the links
   */
  placeHosts(parent, isLeaf) {
    const links = hostLinksOf(parent.node);
    const small = Math.min(this.grid.hostHeight / 2, parent.width / 2);
    const columns = isLeaf ? this.grid.hostColumns : Math.floor(parent.width / small);
    const height = isLeaf ? this.grid.hostHeight : small;
    const gap = height * (1 - FILLED);
    const pitch = (parent.width + gap) / columns;
    links.forEach((link, index) => this.add({
      x: parent.x + (index % columns) * pitch,
      y: parent.y + parent.height + 2 * gap + Math.floor(index / columns) * height,
      width: pitch - gap,
      height: height - gap,
      node: otherEnd(link, parent.node),
      link,
      card: parent.card,
    }));
  }

  /**
   * @param {FabricNode[]} nodes
   * @param {Area} row
   * @param {?Card} card
   * @param {number} widest
   */
  placeRow(nodes, row, card, widest) {
    const pitch = row.width / nodes.length;
    const width = Math.min(pitch, widest) * FILLED;
    nodes.forEach((node, index) => {
      const x = row.x + (index + 0.5) * pitch - width / 2;
      const box = {x, y: row.y, width, height: row.height, node, link: null, card};
      this.add(box);
      this.placeHosts(box, node.level === 1);
    });
  }

  /**
   * @param {FabricNode[][]} band
   * @param {Area} area
   */
  placeBand(band, area) {
    const levelHeight = area.height / band.length;
    band.forEach((nodes, level) => {
      const rowCount = Math.ceil(nodes.length * NARROWEST_IN_BAND / area.width);
      const pitch = Math.min(this.switchHeight / FILLED, levelHeight * 0.7 / rowCount);
      chunks(nodes, Math.ceil(nodes.length / rowCount)).forEach((row, index) => {
        const y = area.y + level * levelHeight + index * pitch;
        this.placeRow(row, {...area, y, height: pitch * FILLED}, null, WIDEST_SLOT);
      });
      const y = area.y + level * levelHeight + rowCount * pitch;
      const height = levelHeight - rowCount * pitch - CARD_GAP;
      this.layout.bundles.push({...area, y, height, count: countLinksDown(nodes), card: null});
    });
  }

  /**
   * @param {import('./groups.js').Group} group
   * @param {Area} area
   * @param {number} slots - the leaves on the fullest card
   */
  placeCard({spines, leaves}, area, slots) {
    const {hostRows, hostHeight} = this.grid;
    const hostsTop = area.y + area.height - TITLE_HEIGHT - (hostRows + 0.3) * hostHeight;
    const leavesTop = hostsTop - this.switchHeight;
    const top = spines.length ? area.y : leavesTop - CARD_PADDING;
    const title = describeRange(leaves[0].label, leaves[leaves.length - 1].label);
    const card = {...area, y: top, height: area.y + area.height - top, title};
    const width = area.width - 2 * CARD_PADDING;
    const row = {x: area.x + CARD_PADDING, y: top + CARD_PADDING, width, height: this.switchHeight};
    this.layout.cards.push(card);
    if (spines.length) {
      const y = row.y + row.height + 1;
      const count = countLinksDown(spines);
      this.layout.bundles.push({...row, y, height: leavesTop - y - 1, count, card});
    }
    this.placeRow(spines, row, card, width / slots);
    this.placeRow(leaves, {...row, y: leavesTop}, card, width / slots);
  }
}

/**
 * @param {import('./model.js').Fabric} fabric
 * @param {number} width
 * @param {number} height
 * @returns {Layout}
 */
export function layOut(fabric, width, height) {
  const area = {x: MARGIN, y: MARGIN, width: width - 2 * MARGIN, height: height - MARGIN};
  const grouping = groupSwitches(fabric);
  const grid = chooseGrid(grouping, area);
  const placer = new Placer(grid);
  const slots = Math.max(...grouping.groups.map(({leaves}) => leaves.length));

  placer.placeBand(grouping.band, {...area, height: grid.bandHeight});
  chunks(grouping.groups, grid.columns).forEach((groups, row) => {
    const pitch = grid.cardWidth + CARD_GAP;
    const left = area.x + (area.width + CARD_GAP - groups.length * pitch) / 2;
    const y = area.y + grid.bandHeight + row * (grid.cardHeight + CARD_GAP);
    groups.forEach((group, column) => {
      const x = left + column * pitch;
      placer.placeCard(group, {x, y, width: grid.cardWidth, height: grid.cardHeight}, slots);
    });
  });
  return placer.layout;
}

/**
 * @param {Layout} layout
 * @param {FabricNode} node
 * @param {?Link} link - picks among the boxes of a host
 * @returns {Box | undefined}
 */
export function boxOf(layout, node, link) {
  const boxes = layout.boxesOf.get(node) || [];
  return boxes.find((box) => box.link === link) || boxes[0];
}
