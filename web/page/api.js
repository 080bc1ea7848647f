// What the daemon answers. All of it but the map is what `fmctl --json` prints.

/**
 * @typedef {'notice' | 'warning' | 'fault'} Severity
 *
 * @typedef {object} Status
 * @property {string} state
 * @property {'healthy' | 'degraded' | 'starting' | 'down'} health
 * @property {boolean} observing
 * @property {number} hosts
 * @property {number} switches
 * @property {number} links
 * @property {number} active_links
 * @property {?string} routing
 * @property {?{name: string}} other_master
 * @property {?{number: number, seconds_ago: number, ms: number}} last_sweep
 *
 * @typedef {{name: string, guid: string, port: ?number}} End
 * @typedef {{severity: Severity, kind: string, text: string, advice: ?string, ends: End[]}} Finding
 * @typedef {{findings: Finding[], findings_not_listed: number}} Health
 * @typedef {{id: number, time: string, level: string, text: string}} FabricEvent
 *
 * @typedef {object} Hop
 * @property {string} from
 * @property {string} from_guid
 * @property {number} from_port
 * @property {string} to
 * @property {number} to_port
 *
 * @typedef {{delivered: boolean, obstacle: ?string, mtu: number, gbps: ?number, hops: Hop[]}} Path
 *
 * @typedef {[name: string, guid: string, level: number, lid: number, silent: boolean]} NodeRow
 * @typedef {[a: number, aPort: number, b: number, bPort: number, condition: string,
 *            gbps: ?number, loadPercent: ?number]} LinkRow
 * @typedef {{sweep: number, nodes: NodeRow[], links: LinkRow[]}} MapRows
 */

const PATIENCE_MS = 20000;

/** The daemon answered, but with an error. */
export class Refusal extends Error {}

/**
 * @param {string} question
 * @returns {Promise<any>}
 */
async function ask(question) {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), PATIENCE_MS);
  try {
    const response = await fetch(`api/${question}`, {signal: controller.signal});
    const answer = await response.json();
    if (answer.error) {
      throw new Refusal(answer.error);
    }
    return answer;
  } finally {
    clearTimeout(timer);
  }
}

/** @type {() => Promise<Status>} */
export const askStatus = () => ask('status');

/** @type {() => Promise<Health>} */
export const askHealth = () => ask('health');

/** @type {() => Promise<{events: FabricEvent[]}>} */
export const askEvents = () => ask('events');

/** @type {() => Promise<MapRows>} */
export const askMap = () => ask('map');

/** @type {(from: string, to: string) => Promise<Path>} */
export const askPath = (from, to) => ask(`path?${new URLSearchParams({from, to})}`);
