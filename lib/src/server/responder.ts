// The core's responder with the keys of a state directory. It does no networking and reads no clock.
import { type Bytes, copyOf, toHex, wipe } from '../bytes.js';
import type { Core } from '../engine/core.js';
import type { Block } from '../engine/engine.js';
import type { McTinyError } from '../errors.js';
import { cString, stateError } from './state.js';

export interface ResponderSettings {
  stateDir: string;
  requireHybrid: boolean;
  rotate: boolean;
}

/** An authenticated request. Pass `state` to `answer`, or wipe it. */
export interface IncomingRequest {
  /** The same in every copy of one request. */
  id: string;
  payload: Bytes;
  peer: Bytes;
  state: Bytes;
}

export interface KeyStatus {
  /** With `usable`, the last good keys are still in use. */
  error: McTinyError | undefined;
  usable: boolean;
  cookieKeyAgeMs: number;
}

export class Responder {
  readonly #server: Block;
  readonly #directory: Bytes;
  readonly #reply: Bytes;
  readonly #request: Bytes;

  constructor(
    private readonly core: Core,
    private readonly settings: ResponderSettings,
  ) {
    this.#server = core.engine.allocate(core.sizes.server);
    this.#directory = cString(settings.stateDir);
    this.#reply = core.buffer('datagram');
    this.#request = core.buffer('request');
  }

  /** Rereads the keys and rotates them when due. `steadyMs` is a clock that never jumps. */
  refresh(wallMs: number, steadyMs: number): KeyStatus {
    const { core } = this;
    const text = core.buffer('text');
    const numbers = [
      wallMs,
      steadyMs,
      Number(this.settings.rotate),
      Number(this.settings.requireHybrid),
    ];
    const [failure, usable, cookieKeyAgeMs] = core.withSeed((ringSeed) =>
      core.withSeed((seed) =>
        core.call(
          'server_refresh',
          text,
          this.#directory,
          this.#server,
          ringSeed,
          seed,
          ...numbers,
        ),
      ),
    );
    return { error: failure ? stateError(text) : undefined, usable: usable !== 0, cookieKeyAgeMs };
  }

  /** Throws unless each secret key belongs to its public file. */
  check(): void {
    const text = this.core.buffer('text');
    const room = { scratch: this.core.sizes.keyCheck };
    if (this.core.call('server_check', text, this.#directory, this.#server, room)[0])
      throw stateError(text);
  }

  isFirstQuery(datagram: Uint8Array): boolean {
    return this.core.call('is_first_query', datagram)[0] !== 0;
  }

  /** Gives the reply, or a request to answer, or nothing. */
  respond(datagram: Uint8Array): Bytes | IncomingRequest | undefined {
    const { core } = this;
    const [length, isRequest] = core.call(
      'server_respond',
      this.#reply,
      this.#request,
      this.#server,
      datagram,
    );
    if (!isRequest) return length > 0 ? this.#reply.slice(0, length) : undefined;

    const [room, id, peer] = [core.buffer('payload'), core.buffer('key'), core.buffer('peer')];
    const [payloadLength] = core.call('describe_request', room, id, peer, this.#request);
    const payload = copyOf(room.subarray(0, payloadLength));
    const state = copyOf(this.#request);
    wipe(room, this.#request);
    return { id: toHex(id), payload, peer, state };
  }

  /** Without a payload, tells the client that the handler failed. Wipes `state`. */
  answer(state: Bytes, payload: Uint8Array | undefined): Bytes {
    const failed = Number(payload === undefined);
    const [length] = this.core.call(
      'answer_request',
      this.#reply,
      state,
      payload ?? new Uint8Array(),
      failed,
    );
    return this.#reply.slice(0, length);
  }

  close(): void {
    this.#server.free();
  }
}
