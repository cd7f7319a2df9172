// The caller's side of worker.ts.
import type { Core } from '../engine/core.js';
import { nextTick } from '../node/surroundings.js';
import { startWorker } from '../node/workers.js';
import { type Bytes, copyOf, isBytes, wipe } from '../shared/bytes.js';
import { McTinyError } from '../shared/errors.js';
import {
  type Backend,
  type BackendEvents,
  type BackendSettings,
  Channels,
  figureBytes,
  statsFrom,
} from './backend.js';
import { Batch } from './batch.js';
import { steadyMs } from './time.js';
import type { CallerMethods, Outgoing, WorkerMethods } from './worker.js';

export async function startWasmBackend(
  core: Core,
  settings: BackendSettings,
  events: BackendEvents,
): Promise<Backend> {
  const figures = new Float64Array(new SharedArrayBuffer(figureBytes(core)));
  let view: Bytes = core.buffer('keyView');
  let closing: Promise<void> | undefined;

  const outgoing = new Batch<Outgoing>(nextTick, (items) => {
    rpc.notify('take', items);
  });
  const channels = new Channels((channel, datagram) => {
    if (!closing)
      outgoing.add({ channel, datagram: copyOf(datagram.subarray(0, core.sizes.datagram + 1)) });
  });
  const local: CallerMethods = {
    take(items) {
      for (const item of items) {
        if ('datagram' in item) channels.reply(item.channel, item.datagram);
        else
          events.request(item.request, (state, answer) => {
            const { origin } = item;
            if (closing) wipe(state);
            else outgoing.add({ origin, state, answer: isBytes(answer) ? copyOf(answer) : answer });
          });
      }
    },
    useView(newest) {
      wipe(view);
      view = newest;
    },
    warn(message) {
      events.warn(new McTinyError('STATE_DIRECTORY', message));
    },
  };
  const { worker, rpc } = startWorker<WorkerMethods>('server/worker.js', { local });

  async function stop(): Promise<void> {
    outgoing.flush();
    try {
      await rpc.call('stop');
    } finally {
      await worker.terminate();
      wipe(view);
    }
  }

  try {
    const address = await rpc.call('start', settings, figures);
    worker.on('error', (error) => {
      closing ??= Promise.resolve();
      wipe(view);
      events.fail(error);
    });
    return {
      address,
      openChannel: (onReply) => channels.open(onReply),
      withRing: (use) => use(view),
      async supplyIdentities(identities) {
        if (!closing) await rpc.call('supplyIdentities', copyOf(identities));
      },
      async supplySchedule(schedule, nowMs) {
        if (!closing) await rpc.call('supplySchedule', copyOf(schedule), nowMs, steadyMs());
      },
      stats: () => statsFrom(core, figures),
      close: () => (closing ??= stop()),
    };
  } catch (error) {
    await worker.terminate();
    wipe(view);
    throw error;
  }
}
