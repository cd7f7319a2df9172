// Datagrams on a connection to a relay: each follows its two-byte length. See docs/relay.md.
import { type Bytes, concatenate } from '../shared/bytes.js';

export const HEADER_BYTES = 2;
export const ERROR_FLAG = 0x8000;
/** As a client's first header, it asks for a stream's carrier in place of datagrams. */
export const CARRIER_HEADER = 0x4001;

export interface RelayError {
  code: string;
  message: string;
}

export function frame(datagrams: readonly Uint8Array[]): Bytes {
  const frames = new Uint8Array(
    datagrams.reduce((sum, { length }) => sum + HEADER_BYTES + length, 0),
  );
  let at = 0;
  for (const datagram of datagrams) {
    frames[at++] = datagram.length >> 8;
    frames[at++] = datagram.length;
    frames.set(datagram, at);
    at += datagram.length;
  }
  return frames;
}

/** The header at the front of `bytes`. */
export function headerOf(bytes: Uint8Array): number {
  return ((bytes[0] ?? 0) << 8) | (bytes[1] ?? 0);
}

export function parseError(body: Uint8Array): RelayError {
  try {
    const { code, message } = JSON.parse(new TextDecoder().decode(body)) as Record<string, unknown>;
    if (typeof code === 'string' && typeof message === 'string') {
      // The text comes from the network, and may end up in a terminal.
      const printable = (text: string): string => text.replace(/\p{C}/gu, ' ').slice(0, 300);
      return { code: printable(code), message: printable(message) };
    }
  } catch {
    // Falls through to the error below.
  }
  return { code: 'malformed', message: 'it sent something that is not a frame' };
}

/** Returns a function that takes the bytes in chunks of any size. */
export function frameReader(
  onDatagram: (datagram: Uint8Array) => void,
  onError: (error: RelayError) => void,
): (chunk: Uint8Array) => void {
  let rest: Uint8Array = new Uint8Array();
  return (chunk) => {
    rest = rest.length > 0 ? concatenate([rest, chunk]) : chunk;
    while (rest.length >= HEADER_BYTES) {
      const header = headerOf(rest);
      const end = HEADER_BYTES + (header & ~ERROR_FLAG);
      if (rest.length < end) return;
      const body = rest.subarray(HEADER_BYTES, end);
      rest = rest.subarray(end);
      if (header & ERROR_FLAG) onError(parseError(body));
      else if (body.length > 0) onDatagram(body);
    }
  };
}
