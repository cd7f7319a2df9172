// The two servers as they report themselves, and the things to try on them.
import { byId, html, setText } from '../../../web/src/dom.js';
import { formatBytes, formatCount } from '../../../web/src/format.js';
import {
  type ConventionalReading,
  CROWD_CLIENTS,
  type CrowdState,
  RING_SLOTS,
  type ServerReading,
  type ServerState,
} from '../shared/api.js';
import { CAP_BYTES, IDLE_SECONDS } from '../../../lib/src/demo/terms.js';
import { button, desktop, show } from './page.js';
import { ServerChart } from './server-chart.js';

const STATE_NAMES = { starting: 'Starting', running: 'Running', failed: 'Stopped' };

const formatGrowth = (bytes: number): string => `+${(bytes / 1e6).toFixed(1)} MB`;

export class ServerPanel {
  readonly #chart = new ServerChart(byId('server-chart', HTMLElement));
  readonly #slots = Array.from({ length: RING_SLOTS }, (_, slot) => html('li', {}, String(slot)));
  readonly #rotate = button('rotate', () => desktop.rotateKeys());
  readonly #crowd = button('crowd', () =>
    this.#crowdRunning ? desktop.stopCrowd() : desktop.startCrowd(),
  );
  #crowdRunning = false;
  #failed = false;

  constructor() {
    // A failure shows as the server's state.
    button('restart', () => desktop.restartServer().catch(() => undefined));
    button('replace-identity', () => desktop.replaceIdentity());
    byId('ring', HTMLElement).replaceChildren(...this.#slots);
    show('crowd-note', `A crowd is ${CROWD_CLIENTS} clients who never finish.`);
    show(
      'assumptions',
      `Assumes a server that needs each key whole, holds at most ${formatBytes(CAP_BYTES)} of them, and drops a client after ${IDLE_SECONDS} silent seconds.`,
    );
  }

  showState(server: ServerState): void {
    byId('server-panel', HTMLElement).dataset.state = server.state;
    show('server-state', STATE_NAMES[server.state]);
    this.#failed = server.state === 'failed';
    this.#rotate.disabled = this.#failed;
    this.#crowd.disabled = this.#failed && !this.#crowdRunning;
    byId('server-trouble', HTMLElement).hidden = !this.#failed;
    if (server.state === 'running') {
      show('server-detail', `${server.address} · process ${server.pid}`);
      return;
    }
    if (server.state === 'failed') show('server-complaint', server.message);
    show('server-detail', 'No process');
    for (const id of ['memory', 'growth', 'answered', 'dropped']) show(id, '–');
    this.#chart.mctiny.interrupt();
  }

  showReading({ residentBytes, answered, dropped, ring }: ServerReading): void {
    show('growth', formatGrowth(this.#chart.mctiny.add(residentBytes)));
    show('memory', formatBytes(residentBytes));
    show('answered', formatCount(answered));
    show('dropped', formatCount(dropped));
    this.#chart.draw();
    this.#slots.forEach((element, slot) => {
      const present = ring.present.includes(slot) ? 'kept' : 'empty';
      const newest = slot === ring.latest;
      element.dataset.key = newest ? 'newest' : present;
      element.title = newest ? `The newest, ${formatCount(ring.ageSeconds)} s old` : present;
    });
  }

  showConventional(reading: ConventionalReading | undefined): void {
    if (!reading) {
      for (const id of ['memory', 'growth', 'held', 'refused']) show(`conventional-${id}`, '–');
      this.#chart.conventional.interrupt();
      return;
    }
    const { residentBytes, clients, turnedAway } = reading;
    show('conventional-growth', formatGrowth(this.#chart.conventional.add(residentBytes)));
    show('conventional-memory', formatBytes(residentBytes));
    show('conventional-held', formatCount(clients));
    show('conventional-refused', formatCount(turnedAway));
    this.#chart.draw();
  }

  showCrowd({ running, clients, bytes }: CrowdState): void {
    this.#crowdRunning = running;
    this.#crowd.disabled = this.#failed && !running;
    setText(this.#crowd, running ? 'Stop crowd' : 'Start a crowd');
    show(
      'crowd-note',
      `${formatCount(clients)} clients sent ${formatBytes(bytes)} to each server.`,
    );
  }
}
