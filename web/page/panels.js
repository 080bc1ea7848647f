// The header, and the lists of findings and events.

import {element, fill, grouped, part} from './dom.js';
import {describeAge, withFewGuids} from './words.js';

const MOST_FINDINGS = 100;
const HEALTH_TONES = {healthy: 'good', degraded: 'fault', starting: 'warning', down: 'fault'};

/**
 * @param {string} text
 * @param {string} tone
 */
function showState(text, tone) {
  if (part('state').textContent !== text) {
    part('state').textContent = text;
    part('state').className = `pill ${tone}`;
    document.title = `fm: ${text}`;
  }
}

/** @type {(text: string) => (HTMLElement | string)[]} */
const withCode = (text) => (
  text.split('`').map((piece, index) => (index % 2 ? element('code', '', piece) : piece))
);

export function showSilence() {
  showState('fm does not answer', 'fault');
  document.body.classList.add('stale');
}

/**
 * A fabric that works, but worse than it should, is not shown as healthy.
 * @param {import('./api.js').Status} status
 * @param {import('./api.js').Finding[]} findings - the gravest first
 * @returns {[words: string, tone: string]}
 */
function verdict({health}, [gravest]) {
  if (health === 'healthy' && gravest && gravest.severity !== 'notice') {
    return ['needs attention', gravest.severity];
  }
  return [health, HEALTH_TONES[health]];
}

/**
 * @param {import('./api.js').Status} status
 * @param {import('./api.js').Finding[]} findings
 */
export function showStatus(status, findings) {
  const [words, tone] = verdict(status, findings);
  const {last_sweep: sweep, other_master: master} = status;
  const role = status.observing ? 'observing' : status.state;
  const figures = [
    ['Hosts', grouped(status.hosts)],
    ['Switches', grouped(status.switches)],
    ['Active links', `${grouped(status.active_links)} of ${grouped(status.links)}`],
    ['Last sweep', sweep ? describeAge(sweep.seconds_ago) : '–'],
    master ? ['Master', master.name] : ['Routing', status.routing || '–'],
  ];
  document.body.classList.remove('stale');
  showState(`${role} · ${words}`, tone);
  fill('figures', figures.map(([name, value]) => {
    const figure = element('div', '', element('dt', '', name), element('dd', '', value));
    figure.title = value;
    return figure;
  }));
}

/**
 * @param {import('./api.js').Health} health
 * @param {import('./model.js').Fabric} fabric
 * @param {(guid: string) => void} onPick
 */
export function showHealth({findings, findings_not_listed: unlisted}, fabric, onPick) {
  const total = findings.length + unlisted;
  const items = findings.slice(0, MOST_FINDINGS).map(({severity, text, advice, ends}) => {
    const body = element(ends.length ? 'button' : 'div', '', withFewGuids(text, fabric));
    body.title = `${severity}: ${text}`;
    body.append(element('span', 'advice', ...withCode(advice || '')));
    if (ends.length) {
      body.addEventListener('click', () => onPick(ends[0].guid));
    }
    return element('li', severity, body);
  });
  if (total > items.length) {
    items.push(element('li', 'info', `and ${grouped(total - items.length)} more`));
  }
  part('health-count').textContent = total ? grouped(total) : '';
  fill('health', total ? items : [element('li', 'good', 'Nothing needs attention.')]);
}

/**
 * @param {import('./api.js').FabricEvent[]} events - oldest first
 * @param {import('./model.js').Fabric} fabric
 */
export function showEvents(events, fabric) {
  const items = events.map(({time, level, text}) => {
    const when = new Date(time).toLocaleString([], {dateStyle: 'medium', timeStyle: 'medium'});
    const item = element('li', level, element('time', '', when), withFewGuids(text, fabric));
    item.title = text;
    return item;
  });
  fill('events', items.reverse());
}
