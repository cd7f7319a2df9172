// What a page and its workers say to each other.
import type { Outcome, RequestTerms, Silence } from '../client/exchange.js';
import type { Plan } from '../client/plan.js';
import type { Resumed, ResumptionInputs } from '../client/resumption.js';
import type { Progress } from '../client/types.js';
import type { SessionDates } from '../engine/operations/session.js';
import type { Opening } from '../engine/operations/stream.js';
import type { WasmModules } from '../engine/wasm.js';
import type { Bytes } from '../shared/bytes.js';
import type { Port } from '../shared/rpc.js';
import type { KeyMethods, PublicHalf } from './kept-keys.js';

/** Each exchange and each request has an id of its own, by which `abort` finds it. */
export interface WorkerMethods extends KeyMethods {
  load(modules: WasmModules): Promise<void>;
  establish(id: number, plan: Plan, serverKey: Bytes, reportProgress: boolean): Promise<Outcome>;
  request(id: number, sessionId: number, payload: Bytes, terms: RequestTerms): Promise<Uint8Array>;
  /** A stream runs on the page, and needs its session only to open. */
  createOpening(sessionId: number): Promise<Opening>;
  renewAfterOpening(sessionId: number, renewal: Bytes): void;
  resume(id: number, inputs: ResumptionInputs): Promise<Omit<Resumed, 'requester'> | undefined>;
  ping(sessionId: number): void;
  abandon(sessionId: number): void;
  changeOfSilence(sessionId: number, known: boolean): Promise<Silence | undefined>;
  save(sessionId: number, serverFingerprint: Bytes, dates: SessionDates): Promise<Bytes>;
  abort(id: number): void;
  close(sessionId: number): void;
}

export interface PageMethods {
  publicKeyOf(id: number): Promise<PublicHalf>;
  decapsulateFor(id: number, ciphertext: Bytes): Promise<Bytes>;
  progress(id: number, progress: Progress): void;
}

export function portOf(end: Pick<Worker, 'postMessage' | 'addEventListener'>): Port {
  return {
    post(message, transfer) {
      end.postMessage(message, transfer);
    },
    listen(onMessage) {
      end.addEventListener('message', ({ data }: MessageEvent<unknown>) => {
        onMessage(data);
      });
    },
  };
}
