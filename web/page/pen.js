// The shapes that the map is made of, in the screen's coordinates.

/** @typedef {import('./layout.js').Area} Area */

const FONT = 'system-ui, sans-serif';
const SMALLEST_FONT = 8;
const LARGEST_FONT = 12;
const TAG_HEIGHT = 19;
const TAG_PADDING = 6;

/** @type {(area: Area) => number} */
const middle = ({x, width}) => x + width / 2;

export class Pen {
  /** @param {CanvasRenderingContext2D} context */
  constructor(context) {
    this.context = context;
    context.textAlign = 'center';
    context.textBaseline = 'middle';
  }

  /**
   * @param {Area} area
   * @param {number} radius
   */
  trace({x, y, width, height}, radius) {
    const {context} = this;
    context.beginPath();
    context.moveTo(x + radius, y);
    context.arcTo(x + width, y, x + width, y + height, radius);
    context.arcTo(x + width, y + height, x, y + height, radius);
    context.arcTo(x, y + height, x, y, radius);
    context.arcTo(x, y, x + width, y, radius);
  }

  /**
   * @param {Area} area
   * @param {string} colour
   */
  box(area, colour) {
    const radius = Math.min(area.width, area.height, 25) / 5;
    this.context.fillStyle = colour;
    if (radius < 2) {
      this.context.fillRect(area.x, area.y, area.width, area.height);
    } else {
      this.trace(area, radius);
      this.context.fill();
    }
  }

  /**
   * Makes a box stand out, however small it is.
   * @param {Area} area
   * @param {string} colour
   */
  ring({x, y, width, height}, colour) {
    const gap = Math.min(width, height) < 10 ? 4 : 2;
    this.trace({x: x - gap, y: y - gap, width: width + 2 * gap, height: height + 2 * gap}, gap + 2);
    this.context.strokeStyle = colour;
    this.context.lineWidth = 2;
    this.context.stroke();
  }

  /**
   * Joins the facing sides of two boxes; side by side, it arches over those between them.
   * @param {Area} a
   * @param {Area} b
   * @param {string} colour
   * @param {number} thickness
   */
  cable(a, b, colour, thickness) {
    const {context} = this;
    const [upper, lower] = a.y < b.y ? [a, b] : [b, a];
    context.beginPath();
    context.moveTo(middle(lower), lower.y);
    if (upper.y === lower.y) {
      const rise = Math.min(Math.abs(a.x - b.x) / 3, 1.8 * a.height);
      context.quadraticCurveTo((middle(a) + middle(b)) / 2, a.y - rise, middle(upper), upper.y);
    } else {
      context.lineTo(middle(upper), upper.y + upper.height);
    }
    context.strokeStyle = colour;
    context.lineWidth = thickness;
    context.stroke();
  }

  /**
   * Writes as much as fits. Names differ at their ends, so the beginning gives way.
   * @param {Area} area
   * @param {string} text
   * @param {string} colour
   */
  label(area, text, colour) {
    const largest = Math.min(area.height * 0.72, area.width / 2.4, LARGEST_FONT);
    if (largest < SMALLEST_FONT) {
      return;
    }
    const {context} = this;
    const room = area.width - 5;
    const tail = text.slice(-Math.floor(room / SMALLEST_FONT * 1.2));
    const number = (text.match(/\d+/g) || ['']).pop() || '';
    context.font = `${LARGEST_FONT}px ${FONT}`;
    for (const choice of [text, ...(tail.length > 5 ? [`…${tail}`] : []), number]) {
      const size = Math.min(largest, LARGEST_FONT * room / context.measureText(choice).width);
      if (size >= SMALLEST_FONT) {
        context.font = `${Math.floor(size)}px ${FONT}`;
        context.fillStyle = colour;
        context.fillText(choice, middle(area), area.y + area.height / 2 + 0.5);
        return;
      }
    }
  }

  /**
   * Names a box that is too small to hold its name.
   * @param {Area} area
   * @param {string} text
   * @param {string} colour
   * @param {string} ink
   * @param {Area[]} taken - where earlier tags are; this one is added
   */
  tag(area, text, colour, ink, taken) {
    const {context} = this;
    context.font = `600 11px ${FONT}`;
    const width = context.measureText(text).width + 2 * TAG_PADDING;
    const right = area.x + area.width + TAG_PADDING + 2;
    const x = right + width < context.canvas.clientWidth ? right : area.x - width - TAG_PADDING - 2;
    const y = Math.max(area.y + (area.height - TAG_HEIGHT) / 2, 0);
    const tag = {x, y, width, height: TAG_HEIGHT};
    /** @type {(other: Area) => boolean} */
    const covers = (other) => other.x < x + width && x < other.x + other.width &&
        Math.abs(other.y - tag.y) <= TAG_HEIGHT;
    while (taken.some(covers)) {
      tag.y += 2;
    }
    taken.push(tag);
    this.box(tag, colour);
    context.fillStyle = ink;
    context.fillText(text, middle(tag), tag.y + TAG_HEIGHT / 2 + 0.5);
  }
}
