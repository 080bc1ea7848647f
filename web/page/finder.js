// The two search fields, and the panel that describes the node or the path that they name.
// The address holds both, so that a view can be passed on as a link.

import {askPath} from './api.js';
import {element, fill, find, part} from './dom.js';
import {otherEnd, search} from './model.js';
import {counted, describeLink, describeNode} from './words.js';

/** @typedef {import('./model.js').FabricNode} FabricNode */

const MOST_SUGGESTIONS = 12;

/**
 * @param {string} heading
 * @param {string} summary
 * @param {HTMLElement[]} items
 */
function showPanel(heading, summary, items = []) {
  const list = element('ul', '', ...items);
  fill('focus', [element('h2', '', heading), element('p', '', summary), list]);
}

/** @type {(tone: string, text: string, detail: string) => HTMLElement} */
const row = (tone, text, detail) => (
  element('li', tone, element('span', '', text), element('span', 'hint', detail))
);

/** @param {FabricNode} node */
function showNode(node) {
  const ports = [...node.links.entries()].sort(([a], [b]) => a - b);
  showPanel(node.name, describeNode(node), ports.map(([port, link]) => (
    row(link.tone, `[${port}] ${otherEnd(link, node).label}`, describeLink(link))
  )));
}

/**
 * @param {string} text
 * @param {FabricNode[]} found
 */
function showMatches(text, found) {
  const summary = `matches ${found.length ? counted(found.length, 'node') : 'no node'}`;
  const first = found.slice(0, MOST_SUGGESTIONS);
  showPanel(text, summary, first.map(({tone, name, lid}) => row(tone, name, `LID ${lid}`)));
}

export class Finder {
  /** @param {import('./map.js').FabricMap} map */
  constructor(map) {
    this.map = map;
    this.from = find('from', HTMLInputElement);
    this.to = find('to', HTMLInputElement);
    this.turn = 0;
    this.from.addEventListener('input', () => this.onChange());
    this.to.addEventListener('input', () => this.onChange());
    addEventListener('hashchange', () => this.readAddress());
    this.readAddress();
  }

  readAddress() {
    const wanted = new URLSearchParams(location.hash.slice(1));
    this.from.value = wanted.get('from') || '';
    this.to.value = wanted.get('to') || '';
    this.update();
  }

  onChange() {
    const filled = [this.from, this.to].filter(({value}) => value);
    const wanted = new URLSearchParams(filled.map(({id, value}) => [id, value]));
    const found = search(this.map.scene.fabric, this.from.value);
    history.replaceState(null, '', `#${wanted}`);
    if (found.length === 1) {
      this.map.bringIntoView(found[0]);
    }
    this.update();
  }

  /**
   * Many nodes may share a factory description, and then only the GUID tells them apart.
   * @param {FabricNode} node
   * @returns {string}
   */
  nameFor(node) {
    /** @type {(text: string) => boolean} */
    const isUnique = (text) => search(this.map.scene.fabric, text).length === 1;
    return [node.label, node.name].find(isUnique) || node.guid;
  }

  /**
   * @param {FabricNode | undefined} node
   * @param {boolean} isSecond
   */
  pick(node, isSecond) {
    this.to.value = '';
    (isSecond && this.from.value ? this.to : this.from).value = node ? this.nameFor(node) : '';
    this.onChange();
  }

  /**
   * @param {HTMLInputElement} field
   * @returns {FabricNode[]}
   */
  lookUp(field) {
    const found = search(this.map.scene.fabric, field.value);
    const offers = found.length > 1 ? found.slice(0, MOST_SUGGESTIONS) : [];
    fill(`${field.id}-names`, offers.map((node) => element('option', '', this.nameFor(node))));
    return found;
  }

  /** Also to be called when the fabric has changed. */
  update() {
    const from = this.lookUp(this.from);
    const to = this.lookUp(this.to);
    this.turn++;
    part('focus').hidden = !this.from.value.trim();
    this.map.focusOn({nodes: [...from, ...to], path: []});
    if (from.length !== 1) {
      showMatches(this.from.value, from);
    } else if (!this.to.value.trim()) {
      showNode(from[0]);
    } else if (to.length !== 1) {
      showMatches(this.to.value, to);
    } else {
      this.showPath(from[0], to[0]);
    }
  }

  /**
   * @param {FabricNode} from
   * @param {FabricNode} to
   */
  async showPath(from, to) {
    const {turn} = this;
    const heading = `${from.label} → ${to.label}`;
    const path = await askPath(from.guid, to.guid).catch((/** @type {Error} */ error) => error);
    if (turn !== this.turn) {
      return;
    }
    if (path instanceof Error) {
      showPanel(heading, path.message);
      return;
    }
    const links = path.hops.flatMap((hop) => {
      const node = this.map.scene.fabric.byGuid.get(hop.from_guid);
      return (node && node.links.get(hop.from_port)) || [];
    });
    const rate = path.gbps ? ` · ${path.gbps} Gb/s` : '';
    const summary = path.delivered ?
      `${counted(path.hops.length, 'link')} · MTU ${path.mtu}${rate}` :
      `not delivered: ${path.obstacle}`;
    this.map.focusOn({nodes: [from, to], path: links});
    showPanel(heading, summary, path.hops.map((hop) => (
      element('li', '', `${hop.from} [${hop.from_port}] → [${hop.to_port}] ${hop.to}`)
    )));
  }
}
