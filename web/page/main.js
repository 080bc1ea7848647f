// Keeps the page up to date. The map is large, so it is fetched only when it may have changed.

import {askEvents, askHealth, askMap, askStatus, Refusal} from './api.js';
import {part} from './dom.js';
import {Finder} from './finder.js';
import {FabricMap} from './map.js';
import {buildFabric, markFindings} from './model.js';
import {showEvents, showHealth, showSilence, showStatus} from './panels.js';

const PERIOD_MS = 1500;
const LOAD_PERIOD_MS = 5000;
const NO_ROWS = {sweep: -1, nodes: [], links: []};

class Page {
  constructor() {
    /** @type {FabricMap} */
    this.map = new FabricMap((node, isSecond) => this.finder.pick(node, isSecond));
    /** @type {Finder} */
    this.finder = new Finder(this.map);
    /** @type {import('./api.js').MapRows} */
    this.rows = NO_ROWS;
    this.fetchedAt = -Infinity;
    this.marks = '';
  }

  /**
   * @param {import('./api.js').Status} status
   * @returns {boolean}
   */
  needsMap({last_sweep: sweep}) {
    const isLoadOld = this.map.scene.byLoad && performance.now() - this.fetchedAt > LOAD_PERIOD_MS;
    return !sweep || sweep.number !== this.rows.sweep || isLoadOld;
  }

  async fetchMap() {
    try {
      this.rows = await askMap();
      this.fetchedAt = performance.now();
      part('no-map').textContent = '';
    } catch (error) {
      if (!(error instanceof Refusal)) {
        throw error;
      }
      this.rows = NO_ROWS;
      part('no-map').textContent = error.message;
    }
  }

  async refresh() {
    const [status, health, {events}] = await Promise.all([askStatus(), askHealth(), askEvents()]);
    showStatus(status, health.findings);
    showHealth(health, this.map.scene.fabric, (guid) => (
      this.finder.pick(this.map.scene.fabric.byGuid.get(guid), false)
    ));
    showEvents(events, this.map.scene.fabric);

    const marks = JSON.stringify(health.findings.map(({severity, ends}) => [severity, ends]));
    if (this.needsMap(status)) {
      await this.fetchMap();
    } else if (marks === this.marks) {
      return;
    }
    const fabric = buildFabric(this.rows);
    markFindings(fabric, health.findings);
    this.marks = marks;
    this.map.show(fabric);
    this.finder.update();
  }

  async keepFresh() {
    for (;;) {
      try {
        await this.refresh();
      } catch (error) {
        console.warn(error);
        // A restarted daemon counts its sweeps anew.
        this.rows = {...this.rows, sweep: NO_ROWS.sweep};
        showSilence();
      }
      await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
      // This waits for as long as the tab is hidden.
      await new Promise(requestAnimationFrame);
    }
  }
}

new Page().keepFresh();
