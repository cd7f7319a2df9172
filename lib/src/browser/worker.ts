// A page's worker. It makes one-time keys, whose secret halves and seeds never leave it.
import { generateOneTimeKey, type OneTimeKey } from '../client/one-time-keys.js';
import type { Core } from '../engine/core.js';
import type { WasmModules } from '../engine/wasm.js';
import type { Bytes } from '../shared/bytes.js';
import { McTinyError } from '../shared/errors.js';
import { Rpc } from '../shared/rpc.js';
import { sleep } from '../shared/waiting.js';
import { instantiateCore } from './loading.js';

export interface WorkerMethods {
  load(modules: WasmModules): Promise<void>;
  makeKey(id: number): Promise<Pick<OneTimeKey, 'publicKey' | 'keygenMs'>>;
  decapsulate(id: number, ciphertext: Bytes): Promise<Bytes>;
  wipeKey(id: number): void;
  /** A worker's timers are punctual even when its page is hidden. */
  sleep(ms: number): Promise<unknown>;
}

const keys = new Map<number, OneTimeKey>();
let adopt: (core: Promise<Core>) => void;
/** Calls may come before `load`. */
const loading = new Promise<Core>((resolve) => (adopt = resolve));

const methods: WorkerMethods = {
  async load(modules) {
    adopt(instantiateCore(modules, `WebAssembly in the worker ${location.href}`));
    await loading;
  },
  async makeKey(id) {
    const key = await generateOneTimeKey(await loading);
    keys.set(id, key);
    return { publicKey: key.publicKey, keygenMs: key.keygenMs };
  },
  decapsulate(id, ciphertext) {
    const key = keys.get(id);
    if (!key) throw new McTinyError('CLOSED', 'The one-time key was wiped.');
    return key.decapsulate(ciphertext);
  },
  wipeKey(id) {
    keys.get(id)?.wipe();
    keys.delete(id);
  },
  sleep,
};

new Rpc(self as unknown as Worker, methods);
