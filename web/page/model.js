// The fabric as linked objects, with what is wrong marked on them.

/**
 * @typedef {'good' | import('./api.js').Severity} Tone
 *
 * @typedef {object} FabricNode
 * @property {string} name
 * @property {string} label - the part of the name that people use, or the GUID if it is shared
 * @property {string} guid
 * @property {number} level - 0 for a host, 1 for a leaf switch
 * @property {number} lid
 * @property {Tone} tone
 * @property {Map<number, Link>} links - by port
 *
 * @typedef {object} Link
 * @property {FabricNode} a
 * @property {number} aPort
 * @property {FabricNode} b
 * @property {number} bPort
 * @property {string} condition - its state, or why it is held out
 * @property {number} strand - counts the cables between the same two nodes
 * @property {?number} gbps
 * @property {?number} load - in percent
 * @property {Tone} tone
 *
 * @typedef {object} Fabric
 * @property {FabricNode[]} nodes
 * @property {Link[]} trunks - the links that are drawn as lines
 * @property {{a: FabricNode, b: FabricNode, tone: Tone}[]} gaps - where a link should be
 * @property {Map<string, FabricNode>} byGuid
 */

/** @type {Tone[]} */
const TONES = ['good', 'notice', 'warning', 'fault'];
const MEANT_CONDITIONS = ['drained', 'disabled'];
const naturalOrder = new Intl.Collator('en', {numeric: true});

/** @type {(a: Tone, b: Tone) => Tone} */
export const worse = (a, b) => (TONES.indexOf(a) > TONES.indexOf(b) ? a : b);

/** @type {(a: FabricNode, b: FabricNode) => number} */
export const byName = (a, b) => naturalOrder.compare(a.name, b.name) || (a.guid < b.guid ? -1 : 1);

/** @type {(link: Link, node: FabricNode) => FabricNode} */
export const otherEnd = (link, node) => (link.a === node ? link.b : link.a);

/**
 * Whether it joins two switches, or two hosts back to back.
 * @type {(link: Link) => boolean}
 */
export const isTrunk = (link) => (link.a.level > 0) === (link.b.level > 0);

/**
 * Managed switches call themselves "MF0;name:model/U1", and hosts "name adapter".
 * @param {string} name
 * @returns {string}
 */
function labelOf(name) {
  const match = /^\w+;([^:]+):/.exec(name) || /^(\S+) \S+$/.exec(name);
  return match ? match[1] : name;
}

/**
 * @param {string} condition
 * @returns {Tone}
 */
function toneOf(condition) {
  if (condition.toLowerCase() === 'active') {
    return 'good';
  }
  return MEANT_CONDITIONS.includes(condition) ? 'notice' : 'warning';
}

/**
 * A finding is about a link, about a link that is gone, or else about nodes.
 * @param {Fabric} fabric
 * @param {import('./api.js').Finding} finding
 */
function mark(fabric, {ends, severity}) {
  const known = ends.flatMap(({guid, port}) => {
    const node = fabric.byGuid.get(guid);
    return node ? [{node, link: node.links.get(port || 0)}] : [];
  });
  if (known.length === 2 && known.every(({link}) => !link)) {
    fabric.gaps.push({a: known[0].node, b: known[1].node, tone: severity});
    return;
  }
  for (const {node, link} of known) {
    const subject = link || node;
    subject.tone = worse(subject.tone, severity);
  }
}

/**
 * @param {import('./api.js').MapRows} rows
 * @returns {Fabric}
 */
export function buildFabric(rows) {
  /** @type {Map<string, number>} */
  const uses = new Map();
  rows.nodes.forEach(([name]) => uses.set(name, (uses.get(name) || 0) + 1));
  /** @type {FabricNode[]} */
  const nodes = rows.nodes.map(([name, guid, level, lid, silent]) => {
    const label = uses.get(name) === 1 ? labelOf(name) : guid;
    return {name, guid, level, lid, label, tone: silent ? 'fault' : 'good', links: new Map()};
  });
  /** @type {Map<number, number>} */
  const strands = new Map();
  const links = rows.links.map(([a, aPort, b, bPort, condition, gbps, load]) => {
    const pair = a * nodes.length + b;
    const strand = strands.get(pair) || 0;
    const tone = toneOf(condition);
    strands.set(pair, strand + 1);
    return {a: nodes[a], aPort, b: nodes[b], bPort, strand, condition, gbps, load, tone};
  });
  for (const link of links) {
    link.a.links.set(link.aPort, link);
    link.b.links.set(link.bPort, link);
  }
  const byGuid = new Map(nodes.map((node) => [node.guid, node]));
  return {nodes, trunks: links.filter(isTrunk), gaps: [], byGuid};
}

/**
 * @param {Fabric} fabric
 * @param {import('./api.js').Finding[]} findings
 */
export function markFindings(fabric, findings) {
  findings.forEach((finding) => mark(fabric, finding));
}

/**
 * The nodes that the text names exactly, if there are any; otherwise all that contain it.
 * @param {Fabric} fabric
 * @param {string} text
 * @returns {FabricNode[]}
 */
export function search(fabric, text) {
  const wanted = text.trim().toLowerCase();
  if (!wanted) {
    return [];
  }
  const exact = fabric.nodes.filter(({name, label, guid, lid}) => (
    name.toLowerCase() === wanted || label.toLowerCase() === wanted || guid === wanted ||
    lid === Number(wanted)
  ));
  if (exact.length) {
    return exact;
  }
  const mayBeGuid = /^(0x)?[0-9a-f]{6,}$/.test(wanted);
  return fabric.nodes.filter(({name, guid}) => (
    name.toLowerCase().includes(wanted) || (mayBeGuid && guid.includes(wanted))
  ));
}
