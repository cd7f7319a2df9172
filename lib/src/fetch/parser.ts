// Reads HTTP/1.1 responses with llhttp, Node's own parser, as undici builds it for WASM.
import { McTinyError, timeoutError } from '../shared/errors.js';
import { unlessAborted, withDeadline } from '../shared/waiting.js';

const RESPONSES = 2;
const WINDOW_BYTES = 2 ** 16;
const MAX_HEAD_BYTES = 2 ** 16;
/** What a callback tells llhttp. */
const [GO_ON, SKIP_BODY, STOP] = [0, 1, -1];

interface Exports {
  memory: WebAssembly.Memory;
  malloc(length: number): number;
  llhttp_alloc(type: number): number;
  llhttp_free(state: number): void;
  llhttp_execute(state: number, data: number, length: number): number;
  llhttp_finish(state: number): number;
  llhttp_should_keep_alive(state: number): number;
  llhttp_get_error_reason(state: number): number;
}

export interface Head {
  status: number;
  statusText: string;
  headers: [name: string, value: string][];
}

/** What has been read of one response. */
export interface Message {
  head?: Head;
  /** Parts of the body, for the caller to take out. */
  readonly parts: Uint8Array[];
  complete: boolean;
  /** Whether another request may follow it. */
  keepAlive: boolean;
}

export interface ResponseParser {
  readonly message: Message;
  /** Takes the next bytes, or `null` at the stream's end. `parts` will point into `chunk`. */
  feed(chunk: Uint8Array | null): void;
  free(): void;
}

/** `bodiless` is for the response to HEAD. */
export type StartParser = (bodiless: boolean) => ResponseParser;

interface Reading extends Message {
  bodiless: boolean;
  draft: Head;
  inName: boolean;
  headBytes: number;
}

export function badResponse(problem: string): McTinyError {
  return new McTinyError('BAD_RESPONSE', `The server's HTTP response is unusable: ${problem}.`);
}

const emptyHead = (): Head => ({ status: 0, statusText: '', headers: [] });

async function instantiateParser(module: WebAssembly.Module): Promise<StartParser> {
  // llhttp calls back within `execute`, so these need not be looked up by its state.
  let reading: Reading;
  let input: Uint8Array;

  const span = (at: number, length: number): Uint8Array =>
    input.subarray(at - window, at - window + length);
  const onText =
    (add: (text: string, draft: Head) => void) => (_: number, at: number, length: number) => {
      if ((reading.headBytes += length) > MAX_HEAD_BYTES) return STOP;
      // Trailers have no place in a Response.
      if (!reading.head) add(String.fromCharCode(...span(at, length)), reading.draft);
      return GO_ON;
    };
  const onField = (inName: boolean) =>
    onText((text, { headers }) => {
      if (inName && !reading.inName) headers.push(['', '']);
      reading.inName = inName;
      const field = headers.at(-1);
      if (field) field[inName ? 0 : 1] += text;
    });

  const instance = await WebAssembly.instantiate(module, {
    env: {
      wasm_on_message_begin: () => (reading.complete ? STOP : GO_ON),
      wasm_on_url: () => GO_ON,
      wasm_on_status: onText((text, draft) => (draft.statusText += text)),
      wasm_on_header_field: onField(true),
      wasm_on_header_value: onField(false),
      wasm_on_headers_complete(_: number, status: number) {
        // An interim response, such as 103, is passed over.
        if (status >= 200) reading.head = { ...reading.draft, status };
        reading.draft = emptyHead();
        return reading.bodiless ? SKIP_BODY : GO_ON;
      },
      wasm_on_body(_: number, at: number, length: number) {
        if (length > 0) reading.parts.push(span(at, length));
        return GO_ON;
      },
      wasm_on_message_complete(state: number) {
        reading.complete = reading.head !== undefined;
        reading.keepAlive = llhttp.llhttp_should_keep_alive(state) !== 0;
        return GO_ON;
      },
    },
  });
  const llhttp = instance.exports as unknown as Exports;
  const window = llhttp.malloc(WINDOW_BYTES);

  function execute(state: number, bytes: Uint8Array): void {
    input = bytes;
    const memory = new Uint8Array(llhttp.memory.buffer);
    memory.set(bytes, window);
    const failed = llhttp.llhttp_execute(state, window, bytes.length);
    memory.fill(0, window, window + bytes.length);
    if (!failed) return;
    // Bytes after a whole response spoil only the stream.
    reading.keepAlive = false;
    if (reading.complete) return;
    if (reading.headBytes > MAX_HEAD_BYTES) {
      throw badResponse(`its headers exceed ${MAX_HEAD_BYTES} bytes`);
    }
    const reason = llhttp.llhttp_get_error_reason(state);
    throw badResponse(String.fromCharCode(...memory.subarray(reason, memory.indexOf(0, reason))));
  }

  return (bodiless) => {
    const state = llhttp.llhttp_alloc(RESPONSES);
    const message: Reading = {
      parts: [],
      complete: false,
      keepAlive: false,
      bodiless,
      draft: emptyHead(),
      inName: false,
      headBytes: 0,
    };
    return {
      message,
      feed(chunk) {
        reading = message;
        for (let at = 0; chunk && at < chunk.length; at += WINDOW_BYTES) {
          execute(state, chunk.subarray(at, at + WINDOW_BYTES));
        }
        if (chunk) return;
        llhttp.llhttp_finish(state);
        if (message.complete) return;
        const text = 'The server closed the stream before its HTTP response was complete.';
        throw new McTinyError('STREAM_RESET', text, { reason: 'INCOMPLETE_RESPONSE' });
      },
      free() {
        llhttp.llhttp_free(state);
      },
    };
  };
}

let loading: Promise<StartParser> | undefined;
let loaded: StartParser | undefined;

/** Every client shares the one parser. No failure is kept. */
export function parserLoader(
  compile: () => Promise<WebAssembly.Module>,
  timeoutMs: number,
): (signal: AbortSignal) => Promise<StartParser> {
  const load = async (stopped: AbortSignal): Promise<StartParser> => {
    try {
      loading ??= compile().then(instantiateParser);
      return await unlessAborted(loading, stopped, () => (loading = undefined));
    } catch (error) {
      const text = "The download of fetch's parser, mctiny-http.wasm, was still under way.";
      throw stopped.aborted ? timeoutError(timeoutMs, { text }) : error;
    }
  };
  return async (signal) => (loaded ??= await withDeadline(timeoutMs, [signal], load));
}
