// The map on the page: keeps it painted, and tells which node the pointer is on.

import {Camera} from './camera.js';
import {find, part} from './dom.js';
import {boxOf, emptyLayout, layOut} from './layout.js';
import {buildFabric} from './model.js';
import {paint} from './paint.js';
import {LOAD_COLOURS} from './palette.js';
import {describeLink, describeNode} from './words.js';

/** @typedef {import('./model.js').FabricNode} FabricNode */

const ZOOM_STEP = 2;
const TOOLTIP_OFFSET = 14;
const SMALLEST_SIDE = 200;

export class FabricMap {
  /** @param {(node: FabricNode | undefined, isSecond: boolean) => void} onPick */
  constructor(onPick) {
    const canvas = find('map', HTMLCanvasElement);
    this.camera = new Camera(canvas, () => this.repaint());
    this.isPaintDue = false;
    /** @type {import('./paint.js').Scene} */
    this.scene = {
      fabric: buildFabric({sweep: 0, nodes: [], links: []}),
      layout: emptyLayout(),
      focus: {nodes: [], path: []},
      byLoad: false,
    };

    new ResizeObserver(() => this.show(this.scene.fabric)).observe(canvas);
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.repaint());
    canvas.addEventListener('pointermove', (event) => this.showTooltip(event));
    canvas.addEventListener('pointerleave', () => {
      part('tooltip').hidden = true;
    });
    canvas.addEventListener('click', (event) => {
      const box = this.boxAt(event);
      if (!this.camera.wasDragged) {
        onPick(box && box.node, event.shiftKey);
      }
    });
    this.connectButtons();
  }

  connectButtons() {
    part('zoom-in').addEventListener('click', () => this.camera.zoom(ZOOM_STEP));
    part('zoom-out').addEventListener('click', () => this.camera.zoom(1 / ZOOM_STEP));
    part('zoom-fit').addEventListener('click', () => this.camera.zoom(0));
    part('by-state').addEventListener('click', () => this.colourByLoad(false));
    part('by-load').addEventListener('click', () => this.colourByLoad(true));
    part('ramp').style.background = `linear-gradient(to right, ${LOAD_COLOURS.join(', ')})`;
  }

  /** @param {boolean} byLoad */
  colourByLoad(byLoad) {
    this.scene.byLoad = byLoad;
    part('by-load').setAttribute('aria-pressed', String(byLoad));
    part('by-state').setAttribute('aria-pressed', String(!byLoad));
    part('load-legend').hidden = !byLoad;
    part('state-legend').hidden = byLoad;
    this.repaint();
  }

  /** @param {import('./model.js').Fabric} fabric */
  show(fabric) {
    const {camera, scene} = this;
    camera.measure();
    scene.fabric = fabric;
    if (fabric.nodes.length) {
      scene.layout = layOut(
        fabric, Math.max(camera.width, SMALLEST_SIDE), Math.max(camera.height, SMALLEST_SIDE));
    } else {
      scene.layout = emptyLayout();
    }
    camera.moveTo(camera.left, camera.top);
  }

  /** @param {import('./paint.js').Focus} focus */
  focusOn(focus) {
    this.scene.focus = focus;
    this.repaint();
  }

  /** @param {FabricNode} node */
  bringIntoView(node) {
    const box = boxOf(this.scene.layout, node, null);
    if (box) {
      this.camera.bringIntoView(box);
    }
  }

  repaint() {
    if (this.isPaintDue) {
      return;
    }
    this.isPaintDue = true;
    requestAnimationFrame(() => {
      this.isPaintDue = false;
      paint(this.camera, this.scene);
    });
  }

  /**
   * @param {MouseEvent} event
   * @returns {import('./layout.js').Box | undefined}
   */
  boxAt({offsetX, offsetY}) {
    return this.scene.layout.boxes.find((box) => {
      const {x, y, width, height} = this.camera.toScreen(box);
      return offsetX >= x - 1 && offsetX <= x + width + 1 &&
          offsetY >= y - 1 && offsetY <= y + height + 1;
    });
  }

  /** @param {PointerEvent} event */
  showTooltip(event) {
    const tooltip = part('tooltip');
    const box = event.buttons ? undefined : this.boxAt(event);
    tooltip.hidden = !box;
    this.camera.canvas.style.cursor = box ? 'pointer' : '';
    if (!box) {
      return;
    }
    const lines = [box.node.name, describeNode(box.node), box.link && describeLink(box.link)];
    tooltip.textContent = lines.filter(Boolean).join('\n');
    const left = Math.min(event.offsetX + TOOLTIP_OFFSET, this.camera.width - tooltip.offsetWidth);
    const above = event.offsetY - tooltip.offsetHeight - TOOLTIP_OFFSET;
    tooltip.style.left = `${left}px`;
    tooltip.style.top = `${above < 0 ? event.offsetY + TOOLTIP_OFFSET : above}px`;
  }
}
