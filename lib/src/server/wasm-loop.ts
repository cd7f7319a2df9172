// The caller's side of wasm-worker.ts.
import { KeyView } from '../engine/cookie-keys.js';
import type { Core } from '../engine/core.js';
import { Service, type ServiceSettings } from '../engine/service.js';
import { startWorker } from '../node/files.js';
import { nextTick } from '../node/surroundings.js';
import { copyOf, isBytes, wipe } from '../shared/bytes.js';
import { McTinyError } from '../shared/errors.js';
import { type Loop, type LoopEvents, type Reply, steadyMs } from './loop.js';
import type { CallerMethods, Outgoing, WorkerMethods } from './wasm-worker.js';

export async function startWasmLoop(
  core: Core,
  settings: ServiceSettings,
  events: LoopEvents,
): Promise<Loop> {
  const figures = new SharedArrayBuffer(core.sizes.figures);
  const outgoing: Outgoing[] = [];
  let view = new KeyView(core);
  let closing: Promise<void> | undefined;

  function flush(): void {
    if (outgoing.length > 0) rpc.notify('take', outgoing.splice(0));
  }

  function send(item: Outgoing): void {
    if (outgoing.push(item) === 1) nextTick(flush);
  }

  const reply: Reply = (state, answer) => {
    if (closing) wipe(state);
    else send({ state, answer: isBytes(answer) ? copyOf(answer) : answer });
  };
  const local: CallerMethods = {
    take(requests, replies) {
      for (const request of requests) events.request(request, reply);
      for (const { channel, datagram } of replies) events.reply(channel, datagram);
    },
    useView(newest) {
      wipe(view.bytes);
      view = new KeyView(core, newest);
    },
    warn(code, message) {
      events.warn(new McTinyError(code, message));
    },
  };
  const { worker, rpc } = startWorker<WorkerMethods>('server/wasm-worker.js', { local });

  async function end(): Promise<void> {
    await worker.terminate();
    wipe(view.bytes);
  }

  const address = await rpc.call('start', settings, figures).catch(async (error: unknown) => {
    await end();
    throw error;
  });
  worker.on('error', (error) => {
    closing ??= Promise.resolve();
    wipe(view.bytes);
    events.fail(error);
  });
  return {
    address,
    query(channel, datagram) {
      // One byte too many is enough for the core to refuse a long one.
      if (!closing)
        send({ channel, datagram: copyOf(datagram.subarray(0, core.sizes.datagram + 1)) });
    },
    withKeys: (use) => use(view),
    async supplyIdentities(identities) {
      if (!closing) await rpc.call('supplyIdentities', copyOf(identities));
    },
    async supplySchedule(schedule, nowMs) {
      if (!closing) await rpc.call('supplySchedule', copyOf(schedule), nowMs, steadyMs());
    },
    // A copy, since WASM writes every buffer back, and the worker may have newer figures by then.
    stats: () => Service.describe(core, new Uint8Array(figures).slice()),
    close() {
      flush();
      return (closing ??= rpc.call('stop').finally(end));
    },
  };
}
