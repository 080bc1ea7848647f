// Which part of the layout the canvas shows, and the gestures that change that.

/** @typedef {import('./layout.js').Area} Area */

const DEEPEST_ZOOM = 40;
const ZOOM_PER_WHEEL_PIXEL = 0.002;
const PIXELS_PER_WHEEL_LINE = 30;
const SHORTEST_DRAG = 4;

export class Camera {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {() => void} onMove
   */
  constructor(canvas, onMove) {
    this.canvas = canvas;
    this.onMove = onMove;
    this.scale = 1;
    this.left = 0;
    this.top = 0;
    this.width = 0;
    this.height = 0;
    this.dragged = 0;
    canvas.addEventListener('wheel', (event) => this.onWheel(event), {passive: false});
    canvas.addEventListener('pointermove', (event) => this.onPointerMove(event));
    canvas.addEventListener('pointerdown', (event) => {
      this.dragged = 0;
      canvas.setPointerCapture(event.pointerId);
    });
  }

  /** Whether the last press of the button moved the map, and so was no click. */
  get wasDragged() {
    return this.dragged >= SHORTEST_DRAG;
  }

  /**
   * @param {Area} area
   * @returns {Area}
   */
  toScreen({x, y, width, height}) {
    const {scale, left, top} = this;
    return {x: x * scale + left, y: y * scale + top, width: width * scale, height: height * scale};
  }

  /**
   * @param {Area} area - on the screen
   * @returns {boolean}
   */
  shows({x, y, width, height}) {
    return x + width > 0 && y + height > 0 && x < this.width && y < this.height;
  }

  /** Reading these from the canvas for every box would be slow. */
  measure() {
    this.width = this.canvas.clientWidth;
    this.height = this.canvas.clientHeight;
  }

  /**
   * The map never leaves the window.
   * @param {number} left
   * @param {number} top
   */
  moveTo(left, top) {
    this.left = Math.min(0, Math.max(left, this.width * (1 - this.scale)));
    this.top = Math.min(0, Math.max(top, this.height * (1 - this.scale)));
    this.onMove();
  }

  /**
   * @param {number} factor
   * @param {number} x - this point of the screen stays where it is
   * @param {number} y
   */
  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const scale = Math.min(Math.max(this.scale * factor, 1), DEEPEST_ZOOM);
    const change = scale / this.scale;
    this.scale = scale;
    this.moveTo(x - (x - this.left) * change, y - (y - this.top) * change);
  }

  /** @param {Area} area */
  bringIntoView(area) {
    const {x, y} = this.toScreen(area);
    if (!this.shows(this.toScreen(area))) {
      this.moveTo(this.left + this.width / 2 - x, this.top + this.height / 2 - y);
    }
  }

  /** @param {WheelEvent} event */
  onWheel(event) {
    const pixels = event.deltaY * (event.deltaMode ? PIXELS_PER_WHEEL_LINE : 1);
    event.preventDefault();
    this.zoom(Math.exp(-pixels * ZOOM_PER_WHEEL_PIXEL), event.offsetX, event.offsetY);
  }

  /** @param {PointerEvent} event */
  onPointerMove({buttons, movementX, movementY}) {
    if (buttons) {
      this.dragged += Math.hypot(movementX, movementY);
      this.moveTo(this.left + movementX, this.top + movementY);
    }
  }
}
