// A stream's carrier through a relay. See "Carriers" in docs/relay.md.
import { concatenate } from '../shared/bytes.js';
import { McTinyError, messageOf } from '../shared/errors.js';
import { unlessAborted } from '../shared/waiting.js';
import { dialRelay, type RelayOptions } from './relay-dialer.js';
import {
  CARRIER_HEADER,
  ERROR_FLAG,
  HEADER_BYTES,
  headerOf,
  parseError,
  type RelayError,
} from './relay-framing.js';
import { type Carrier, nameOf } from './route.js';

/** After these, another attempt may succeed. */
const PASSING_ERRORS = ['shutting-down', 'upstream-unreachable'];

/**
 * WebKit's WebTransport stalls for good after about 16 MiB (its bug 319818). Every browser on iOS is
 * WebKit, and Chromium only borrows the name.
 */
function isWebKit(): boolean {
  const { navigator } = globalThis as { navigator?: { userAgent?: string } };
  return /AppleWebKit\/(?!.*Chrom(e|ium)\/)/.test(navigator?.userAgent ?? '');
}

function refusal(address: URL, { code, message }: RelayError): McTinyError {
  return new McTinyError(
    PASSING_ERRORS.includes(code) ? 'RELAY_UNREACHABLE' : 'RELAY_REFUSED',
    `The relay at ${nameOf(address)} said: ${message} (${code}).`,
  );
}

export async function dialRelayCarrier(
  address: URL,
  options: RelayOptions,
  signal: AbortSignal,
): Promise<Carrier> {
  const only = options.only ?? (isWebKit() ? 'websocket' : undefined);
  const connection = await dialRelay(address, { ...options, only }, signal);
  connection.hold?.(true);
  let unread: Uint8Array = new Uint8Array();
  let deliver: ((chunk: Uint8Array) => void) | undefined;
  let closed: Promise<void>;

  const accepted = new Promise<void>((accept, fail) => {
    closed = new Promise<void>((onClose) => {
      connection.read((chunk) => {
        if (deliver) {
          deliver(chunk);
          return;
        }
        unread = concatenate([unread, chunk]);
        const header = headerOf(unread);
        const end = HEADER_BYTES + (header & ~ERROR_FLAG);
        if (unread.length < end) return;
        if (header === 0) accept();
        else fail(refusal(address, parseError(unread.subarray(HEADER_BYTES, end))));
      }, onClose);
    }).then(() => {
      fail(new Error('it closed the connection'));
    });
  });
  connection.write(Uint8Array.of(CARRIER_HEADER >> 8, CARRIER_HEADER & 0xff));
  try {
    await unlessAborted(accepted, signal, () => {
      connection.close();
    });
  } catch (cause) {
    if (cause instanceof McTinyError) throw cause;
    const message = `The relay at ${nameOf(address)} gave no carrier: ${messageOf(cause)}.`;
    throw new McTinyError('RELAY_UNREACHABLE', message, { cause });
  }

  return {
    ...connection,
    read(onChunk, onClose) {
      deliver = onChunk;
      if (unread.length > HEADER_BYTES) onChunk(unread.subarray(HEADER_BYTES));
      void closed.then(onClose);
    },
  };
}
