// Gives every switch and every host port a box, so that the whole fabric fills the window.

import {chunks, groupSwitches} from './groups.js';
import {byName, isTrunk, otherEnd} from './model.js';
import {describeRange} from './words.js';

/**
 * @typedef {import('./model.js').FabricNode} FabricNode
 * @typedef {import('./model.js').Link} Link
 * @typedef {{x: number, y: number, width: number, height: number}} Area
 * @typedef {Area & {node: FabricNode, link: ?Link, card: ?Card}} Box - a host has one for each link
 * @typedef {Area & {title: string}} Card
 * @typedef {Area & {links: Link[], card: ?Card}} Bundle - the room that many links cross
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
const SWITCH_ROWS = 1.35; // a switch is as tall as this many hosts
const UPPER_HOST_SHARE = 0.35; // of the height of its switch, if that is no leaf
const LINKS_SHARE = 0.2; // of a card's height, at least
const NAME_ASPECT = 3.5;
const NARROWEST_IN_BAND = 12;
const BIG_ENOUGH = 17; // for a name
const MOST_HOST_COLUMNS = 12;

/** @type {(node: FabricNode) => Link[]} */
const hostLinksOf = (node) => [...node.links.values()].filter((link) => !isTrunk(link));

/** @type {(nodes: FabricNode[]) => Link[]} */
const trunksBelow = (nodes) => nodes.flatMap((node) => [...node.links.values()].filter((link) => (
  isTrunk(link) && otherEnd(link, node).level < node.level
)));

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
  const hasSpines = groups.some(({spines}) => spines.length);
  const boxShare = hasSpines || !band.length ? 1 - LINKS_SHARE : 1;
  const otherRows = (hasSpines ? 2 : 1) * SWITCH_ROWS + 1 - FILLED;
  // Without levels, nothing is gained by keeping the cards in one row.
  const aspect = band.length ? 1 : NAME_ASPECT;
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
      const room = (cardHeight - TITLE_HEIGHT - CARD_PADDING) * boxShare;
      const hostHeight = Math.min(room / (hostRows + otherRows), hostWidth * 1.5, TALLEST_HOST);
      const score = Math.min(hostWidth / aspect, hostHeight, BIG_ENOUGH) * fullness;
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
    this.switchHeight = Math.min(grid.hostHeight * SWITCH_ROWS, TALLEST_SWITCH);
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
    const {node} = parent;
    const links = hostLinksOf(node).sort((a, b) => byName(otherEnd(a, node), otherEnd(b, node)));
    const small = Math.min(parent.height * UPPER_HOST_SHARE, parent.width / links.length);
    const columns = isLeaf ? this.grid.hostColumns : Math.round(parent.width / small);
    const height = isLeaf ? this.grid.hostHeight : small;
    const gap = height * (1 - FILLED);
    const pitch = (parent.width + gap) / columns;
    links.forEach((link, index) => this.add({
      x: parent.x + (index % columns) * pitch,
      y: parent.y + parent.height + 2 * gap + Math.floor(index / columns) * height,
      width: pitch - gap,
      height: height - gap,
      node: otherEnd(link, node),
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
      const hasHosts = nodes.some((node) => hostLinksOf(node).length);
      const filled = FILLED / (hasHosts ? 1 + UPPER_HOST_SHARE : 1);
      const room = levelHeight * (1 - 2 * LINKS_SHARE);
      const pitch = Math.min(this.switchHeight / filled, room / rowCount);
      chunks(nodes, Math.ceil(nodes.length / rowCount)).forEach((row, index) => {
        const y = area.y + level * levelHeight + index * pitch;
        this.placeRow(row, {...area, y, height: pitch * filled}, null, WIDEST_SLOT);
      });
      const y = area.y + level * levelHeight + rowCount * pitch;
      const height = levelHeight - rowCount * pitch - CARD_GAP;
      this.layout.bundles.push({...area, y, height, links: trunksBelow(nodes), card: null});
    });
  }

  /**
   * @param {import('./groups.js').Group} group
   * @param {Area} area
   * @param {number} slots - the leaves on the fullest card
   */
  placeCard({spines, leaves}, area, slots) {
    const {hostRows, hostHeight} = this.grid;
    const hostsTop = area.y + area.height - TITLE_HEIGHT - (hostRows + 1 - FILLED) * hostHeight;
    const leavesTop = hostsTop - this.switchHeight;
    const top = spines.length ? area.y : leavesTop - CARD_PADDING;
    const title = describeRange(leaves[0].label, leaves[leaves.length - 1].label);
    const card = {...area, y: top, height: area.y + area.height - top, title};
    const width = area.width - 2 * CARD_PADDING;
    const row = {x: area.x + CARD_PADDING, y: top + CARD_PADDING, width, height: this.switchHeight};
    this.layout.cards.push(card);
    if (spines.length) {
      const y = row.y + row.height + 1;
      const links = trunksBelow(spines);
      this.layout.bundles.push({...row, y, height: leavesTop - y - 1, links, card});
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
