// The bundled server as it reports itself, and the three things to try on it.
import { byId, html, setText } from '../../../web/src/dom.js';
import { formatBytes, formatCount } from '../../../web/src/format.js';
import {
  CROWD_CLIENTS,
  type CrowdState,
  RING_SLOTS,
  type ServerReading,
  type ServerState,
} from '../shared/api.js';
import { button, desktop } from './page.js';
import { ServerChart } from './server-chart.js';

const STATE_NAMES = { starting: 'Starting', running: 'Running', failed: 'Stopped' };

function show(id: string, text: string): void {
  setText(byId(id, HTMLElement), text);
}

export class ServerPanel {
  readonly #chart = new ServerChart(byId('server-chart', HTMLElement));
  readonly #slots = Array.from({ length: RING_SLOTS }, (_, slot) => html('li', {}, String(slot)));
  readonly #rotate = button('rotate', () => desktop.rotateKeys());
  readonly #crowd = button('crowd', () =>
    this.#crowdRunning ? desktop.stopCrowd() : desktop.startCrowd(),
  );
  #crowdRunning = false;
  #failed = false;
  #residentBytes = 0;
  #residentBeforeCrowd = 0;

  constructor() {
    // A failure shows as the server's state.
    button('restart', () => desktop.restartServer().catch(() => undefined));
    byId('ring', HTMLElement).replaceChildren(...this.#slots);
    show(
      'crowd-note',
      `${formatCount(CROWD_CLIENTS)} clients each send part of a key, then leave.`,
    );
  }

  showState(server: ServerState): void {
    byId('server-panel', HTMLElement).dataset.state = server.state;
    show('server-state', STATE_NAMES[server.state]);
    this.#failed = server.state === 'failed';
    this.#rotate.disabled = this.#failed;
    this.#crowd.disabled = this.#failed && !this.#crowdRunning;
    if (server.state === 'running') {
      show('server-detail', `${server.address} · process ${server.pid}`);
      return;
    }
    show('server-detail', server.state === 'failed' ? server.message : 'No process yet');
    for (const id of ['memory', 'answered', 'dropped']) show(id, '–');
    this.#chart.interrupt();
  }

  showReading(reading: ServerReading): void {
    const { residentBytes, answered, dropped, ring } = reading;
    this.#residentBytes = residentBytes;
    this.#chart.add(reading);
    show('memory', formatBytes(residentBytes));
    show('answered', formatCount(answered));
    show('dropped', formatCount(dropped));
    show('ring-age', `newest is ${formatCount(ring.ageSeconds)} s old`);
    this.#slots.forEach((element, slot) => {
      const present = ring.present.includes(slot) ? 'kept' : 'empty';
      const state = slot === ring.latest ? 'newest' : present;
      element.dataset.key = state;
      element.title = `Slot ${slot}: ${state}`;
    });
  }

  showCrowd({ running, clients, bytes }: CrowdState): void {
    if (!this.#crowdRunning) this.#residentBeforeCrowd = this.#residentBytes;
    this.#crowdRunning = running;
    this.#crowd.disabled = this.#failed && !running;
    setText(this.#crowd, running ? 'Stop crowd' : 'Start a crowd');
    const memory = [this.#residentBeforeCrowd, this.#residentBytes].map(formatBytes).join(' → ');
    show(
      'crowd-note',
      `${formatCount(clients)} clients sent ${formatBytes(bytes)}.\nMemory ${memory}`,
    );
  }
}
