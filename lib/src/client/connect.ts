// The public functions, given what differs between Node and browsers.
import type { Core } from '../engine/core.js';
import type { Decoders } from '../fetch/codings.js';
import { engineArgument, functionArgument, signalArgument } from '../shared/arguments.js';
import { isBytes, wipe } from '../shared/bytes.js';
import { abortError, invalidArgument, McTinyError } from '../shared/errors.js';
import type { EngineName, Mode } from '../shared/types.js';
import type { StreamTransport } from '../stream/opener.js';
import { clientKeyArgument, SecretClientKey } from './client-key.js';
import type { Established, ExchangeInputs } from './exchange.js';
import { Pool } from './key-pool.js';
import { discard, type OrderKey } from './one-time-key.js';
import { makePlan, type Plan } from './plan.js';
import { inTurn } from './queue.js';
import type { Resumed, ResumptionInputs } from './resumption.js';
import { fingerprintArgument, LoadedKey, pinned } from './server-key.js';
import { OpenSession } from './session.js';
import type { ConnectOptions } from './types.js';

export interface Platform {
  loadCore(engine?: EngineName): Promise<Core>;
  orderKey: OrderKey;
  /** A hint that an exchange is likely soon. */
  expectExchange?(): void;
  establish(core: Core, inputs: ExchangeInputs, options: ConnectOptions): Promise<Established>;
  resume(
    core: Core,
    inputs: ResumptionInputs,
    options: ConnectOptions,
  ): Promise<Resumed | undefined>;
  /** In place of the web's `DecompressionStream`. */
  decoders?: Decoders;
  compileHttpParser(): Promise<WebAssembly.Module>;
  streamTransport(plan: Plan, options: ConnectOptions): StreamTransport;
}

export function serverKeyArgument(
  core: Core,
  value: unknown,
  mode: Mode,
  fingerprint: unknown,
): LoadedKey {
  const key = isBytes(value) ? new LoadedKey(core, value, 'serverKey') : value;
  if (!(key instanceof LoadedKey)) {
    throw invalidArgument(
      'serverKey must be the result of loadServerKey(), or the bytes of a key.',
    );
  }
  if (fingerprint !== undefined) pinned(key, 'serverKey', fingerprintArgument(core, fingerprint));
  if (mode === 'hybrid' && !key.hybrid) {
    throw new McTinyError(
      'KEY_NOT_HYBRID',
      "The server key has only a McEliece part: it was cut short, or made by the paper authors' " +
        "programs. Get the whole key, or pass mode: 'mceliece' to rely on McEliece alone.",
    );
  }
  return key;
}

export async function connectOn(
  platform: Platform,
  address: unknown,
  options: ConnectOptions | undefined,
  extras: Partial<Plan> = {},
): Promise<OpenSession> {
  if (!options) throw invalidArgument('connect() needs options with a serverKey.');
  const plan = { ...makePlan(address, options), ...extras };
  const key = clientKeyArgument(options.clientKey, plan.mode);
  const signal = signalArgument(options.signal);
  const onProgress = functionArgument('onProgress', options.onProgress);
  const core = await platform.loadCore(engineArgument(options.engine));
  if (plan.addresses.length > core.sizes.routes) {
    throw invalidArgument(`connect() takes at most ${core.sizes.routes} addresses.`);
  }
  if (signal?.aborted) throw abortError(signal);

  return inTurn(plan, signal, async () => {
    const loaded = serverKeyArgument(core, options.serverKey, plan.mode, options.fingerprint);
    const serverKey = LoadedKey.structOf(loaded);
    const clientKey = key && SecretClientKey.copyStruct(key);
    const keygen = new AbortController();
    const oneTimeKey = options.keyPool
      ? Pool.take(options.keyPool)
      : platform.orderKey(core, keygen.signal);
    try {
      const inputs = { plan: { ...plan, clientKey }, serverKey, oneTimeKey, signal, onProgress };
      const transport = platform.streamTransport(plan, options);
      return new OpenSession(core, await platform.establish(core, inputs, options), transport);
    } finally {
      if (clientKey) wipe(clientKey);
      keygen.abort();
      discard(oneTimeKey);
    }
  });
}
