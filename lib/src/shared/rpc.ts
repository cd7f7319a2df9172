// Calls between a thread and its worker. Bytes are moved, not copied, so no secret stays behind.
import { isBytes } from './bytes.js';
import { McTinyError, messageOf } from './errors.js';

/** A worker, or its own end of the line: the web's kind or Node's. */
export type Port = { postMessage(message: unknown, transfer: ArrayBuffer[]): void } & (
  | { on(event: 'message', listener: (message: unknown) => void): unknown }
  | { addEventListener(event: 'message', listener: (event: MessageEvent) => void): void }
);

export type Methods<T> = { [Name in keyof T]: (...args: never[]) => unknown };

type Details = Partial<Pick<McTinyError, 'code' | 'reason'>>;

type Message =
  | { kind: 'call'; id?: number; method: string; args: unknown[] }
  | { kind: 'result'; id: number; value: unknown }
  | ({ kind: 'failure'; id: number; message: string } & Details);

/** The whole buffer of each byte array in a message goes with it, and is unusable once sent. */
function buffersIn(value: unknown): ArrayBuffer[] {
  if (isBytes(value)) return [value.buffer as ArrayBuffer];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(buffersIn) : [];
}

export class Rpc<Remote extends Methods<Remote>> {
  readonly #port: Port;
  readonly #pending = new Map<number, { resolve(value: unknown): void; reject(e: Error): void }>();
  #nextId = 0;
  #failure: Error | undefined;

  /** `setBusy` hears whether a call is pending, so that an idle worker need not keep Node alive. */
  constructor(
    port: Port | null,
    local: object = {},
    private readonly setBusy?: (busy: boolean) => void,
  ) {
    if (!port) throw new Error('mctiny: this module runs only as a worker');
    this.#port = port;
    const receive = (message: unknown): void => void this.#receive(message as Message, local);
    if ('on' in port) port.on('message', receive);
    else
      port.addEventListener('message', ({ data }) => {
        receive(data);
      });
    setBusy?.(false);
  }

  get failed(): boolean {
    return this.#failure !== undefined;
  }

  call<Name extends keyof Remote & string>(
    method: Name,
    ...args: Parameters<Remote[Name]>
  ): Promise<Awaited<ReturnType<Remote[Name]>>> {
    return new Promise((resolve, reject) => {
      if (this.#failure) throw this.#failure;
      const id = this.#nextId++;
      this.#post({ kind: 'call', id, method, args });
      this.#pending.set(id, { resolve, reject });
      this.setBusy?.(true);
    });
  }

  /** A call whose result nobody waits for. */
  notify<Name extends keyof Remote & string>(
    method: Name,
    ...args: Parameters<Remote[Name]>
  ): void {
    if (!this.#failure) this.#post({ kind: 'call', method, args });
  }

  /** The other side is gone: rejects every call, pending or future. */
  fail(error: Error): void {
    this.#failure ??= error;
    for (const call of this.#pending.values()) call.reject(this.#failure);
    this.#pending.clear();
  }

  #post(message: Message): void {
    this.#port.postMessage(message, [...new Set(buffersIn(message))]);
  }

  async #receive(message: Message, local: object): Promise<void> {
    const { id } = message;
    if (message.kind === 'call') {
      try {
        const method = Reflect.get(local, message.method) as (...args: unknown[]) => unknown;
        const value = await method.apply(local, message.args);
        if (id !== undefined) this.#post({ kind: 'result', id, value });
      } catch (error) {
        if (id === undefined) throw error;
        const { code, reason }: Details = error instanceof McTinyError ? error : {};
        this.#post({ kind: 'failure', id, code, reason, message: messageOf(error) });
      }
      return;
    }
    const call = this.#pending.get(message.id);
    this.#pending.delete(message.id);
    this.setBusy?.(this.#pending.size > 0);
    if (message.kind === 'result') call?.resolve(message.value);
    else if (message.code) call?.reject(new McTinyError(message.code, message.message, message));
    else call?.reject(new Error(message.message));
  }
}
