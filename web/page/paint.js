// Paints the map. Of thousands of links it draws those that can be told apart or that matter.

import {boxOf} from './layout.js';
import {isTrunk, worse} from './model.js';
import {inkOn, loadColour, readPalette} from './palette.js';
import {Pen} from './pen.js';
import {counted} from './words.js';

/**
 * @typedef {import('./model.js').FabricNode} FabricNode
 * @typedef {import('./model.js').Link} Link
 * @typedef {import('./layout.js').Box} Box
 *
 * @typedef {object} Focus
 * @property {FabricNode[]} nodes - those that the search found
 * @property {Link[]} path
 *
 * @typedef {object} Scene
 * @property {import('./model.js').Fabric} fabric
 * @property {import('./layout.js').Layout} layout
 * @property {Focus} focus
 * @property {boolean} byLoad
 */

const MOST_PLAIN_LINKS = 2500;
const MOST_BUSY_LINKS = 150;
const MOST_STRANDS = 12;
const MOST_RINGS = 200;
const BUSY_PERCENT = 50;
const NAMED_WIDTH = 50; // a narrower box may need a tag
const DIMMED = 0.3;

class Painter {
  /**
   * @param {CanvasRenderingContext2D} context
   * @param {import('./camera.js').Camera} camera
   * @param {Scene} scene
   */
  constructor(context, camera, scene) {
    this.context = context;
    this.camera = camera;
    this.scene = scene;
    this.pen = new Pen(context);
    this.palette = readPalette();
  }

  /**
   * @param {{a: FabricNode, b: FabricNode}} ends
   * @param {?Link} link
   * @param {string} colour
   * @param {number} thickness
   */
  cable(ends, link, colour, thickness) {
    const a = boxOf(this.scene.layout, ends.a, link);
    const b = boxOf(this.scene.layout, ends.b, link);
    if (!a || !b) {
      return;
    }
    // Parallel cables lie to either side of the first.
    const strand = link ? link.strand % MOST_STRANDS : 0;
    const shift = Math.ceil(strand / 2) * (strand % 2 ? 1 : -1) / (2 * MOST_STRANDS);
    const [from, to] = [a, b].map((box) => this.camera.toScreen(box));
    from.x += shift * from.width;
    to.x += shift * to.width;
    this.pen.cable(from, to, colour, thickness);
  }

  /** @type {(box: Box) => import('./model.js').Tone} */
  toneOf({node, link}) {
    return link ? worse(node.tone, link.tone) : node.tone;
  }

  /**
   * By load, a switch has the colour of its busiest link to another switch.
   * @param {Box} box
   * @returns {string}
   */
  colourOf(box) {
    if (!this.scene.byLoad) {
      const tone = this.toneOf(box);
      return this.palette[tone === 'good' && box.node.level > 0 ? 'switch' : tone];
    }
    const links = box.link ? [box.link] : [...box.node.links.values()].filter(isTrunk);
    const load = Math.max(...links.map((link) => (link.load === null ? -1 : link.load)));
    return load < 0 ? this.palette.unknown : loadColour(load);
  }

  paintCards() {
    for (const card of this.scene.layout.cards) {
      const area = this.camera.toScreen(card);
      const strip = Math.min(13 * this.camera.scale, 30);
      this.pen.box(area, this.palette.card);
      this.pen.label(
        {...area, y: area.y + area.height - strip, height: strip}, card.title, this.palette.muted);
    }
  }

  /** @param {import('./layout.js').Bundle[]} bundles */
  paintBundles(bundles) {
    for (const bundle of bundles) {
      const area = this.camera.toScreen(bundle);
      const height = Math.min(area.height, bundle.card ? 12 * this.camera.scale : Infinity);
      this.pen.box(area, this.palette.card);
      this.pen.label(
        {...area, y: area.y + (area.height - height) / 2, height},
        counted(bundle.links.length, 'link'), this.palette.muted);
    }
  }

  /** @param {Link[]} links */
  paintPlainLinks(links) {
    const crowding = Math.sqrt(links.length / this.camera.scale);
    this.context.globalAlpha = Math.min(0.5, 3.2 / crowding);
    links.forEach((link) => this.cable(link, link, this.palette.link, 1));
    this.context.globalAlpha = 1;
  }

  /** All if they are few; or else those within the cards in view, if those are few. */
  paintLinks() {
    const {camera, scene: {fabric, layout}} = this;
    if (fabric.trunks.length <= MOST_PLAIN_LINKS) {
      this.paintPlainLinks(fabric.trunks);
      return;
    }
    const inView = layout.bundles.filter((bundle) => camera.shows(camera.toScreen(bundle)));
    const near = inView.flatMap(({card, links}) => (card ? [links] : []));
    const areFew = near.reduce((sum, {length}) => sum + length, 0) <= MOST_PLAIN_LINKS;
    this.paintPlainLinks(areFew ? near.flat() : []);
    this.paintBundles(inView.filter(({card}) => !card || !areFew));
  }

  paintBusyLinks() {
    /** @type {(link: Link) => number} */
    const loadOf = (link) => link.load || 0;
    this.scene.fabric.trunks
      .filter((link) => loadOf(link) >= BUSY_PERCENT)
      .sort((a, b) => loadOf(a) - loadOf(b))
      .slice(-MOST_BUSY_LINKS)
      .forEach((link) => this.cable(link, link, loadColour(loadOf(link)), 1.5));
  }

  /** @param {Box} box */
  paintBox(box) {
    const area = this.camera.toScreen(box);
    if (this.camera.shows(area)) {
      const colour = this.colourOf(box);
      this.pen.box(area, colour);
      if (area.width > 16) {
        this.pen.label(area, box.node.label, inkOn(colour));
      }
    }
  }

  paintTrouble() {
    const {fabric, layout} = this.scene;
    const trunks = fabric.trunks.filter(({tone}) => tone !== 'good').slice(0, MOST_PLAIN_LINKS);
    trunks.forEach((link) => this.cable(link, link, this.palette[link.tone], 2));
    this.context.setLineDash([6, 4]);
    fabric.gaps.forEach((gap) => this.cable(gap, null, this.palette[gap.tone], 2));
    this.context.setLineDash([]);
    for (const {a, b, tone} of [...trunks, ...fabric.gaps].slice(0, MOST_RINGS)) {
      for (const box of [a, b].flatMap((node) => boxOf(layout, node, null) || [])) {
        this.pen.ring(this.camera.toScreen(box), this.palette[tone]);
      }
    }
    const troubled = layout.boxes.filter((box) => this.toneOf(box) !== 'good');
    for (const box of troubled.slice(0, MOST_RINGS)) {
      this.paintBox(box);
      this.pen.ring(this.camera.toScreen(box), this.palette[this.toneOf(box)]);
    }
  }

  paintFocus() {
    const {focus, layout} = this.scene;
    const {accent, panel} = this.palette;
    const isOne = focus.nodes.length === 1 && !focus.path.length;
    const links = isOne ? [...focus.nodes[0].links.values()] : focus.path;
    /** @type {(link: Link) => Box[]} */
    const endsOf = (link) => [link.a, link.b].flatMap((node) => boxOf(layout, node, link) || []);
    const boxes = new Set(focus.path.length ?
      focus.path.flatMap(endsOf) :
      focus.nodes.flatMap((node) => layout.boxesOf.get(node) || []));

    links.filter(isTrunk).forEach((link) => this.cable(link, link, accent, isOne ? 1.2 : 3));
    boxes.forEach((box) => this.paintBox(box));
    if (boxes.size <= MOST_RINGS) {
      boxes.forEach((box) => this.pen.ring(this.camera.toScreen(box), accent));
    }
    /** @type {import('./layout.js').Area[]} */
    const tags = [];
    for (const box of isOne || focus.path.length ? boxes : []) {
      const area = this.camera.toScreen(box);
      if (area.width < NAMED_WIDTH && this.camera.shows(area)) {
        this.pen.tag(area, box.node.label, accent, panel, tags);
      }
    }
  }

  paint() {
    const {focus, layout, byLoad} = this.scene;
    this.paintCards();
    this.paintLinks();
    if (byLoad) {
      this.paintBusyLinks();
    }
    layout.boxes.forEach((box) => this.paintBox(box));
    if (focus.nodes.length) {
      const {width, height} = this.camera;
      this.context.globalAlpha = DIMMED;
      this.pen.box({x: 0, y: 0, width, height}, this.palette.panel);
      this.context.globalAlpha = 1;
    }
    if (!byLoad) {
      this.paintTrouble();
    }
    this.paintFocus();
  }
}

/**
 * @param {import('./camera.js').Camera} camera
 * @param {Scene} scene
 */
export function paint(camera, scene) {
  const {canvas} = camera;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  // Setting the size also clears it.
  canvas.width = Math.round(camera.width * devicePixelRatio);
  canvas.height = Math.round(camera.height * devicePixelRatio);
  context.scale(devicePixelRatio, devicePixelRatio);
  new Painter(context, camera, scene).paint();
}
